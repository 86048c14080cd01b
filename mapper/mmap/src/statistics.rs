//! What the simulators count, in one form.

use machine::assembly::KernelUnit;
use machine::simulation::KernelTime;
use machine::{GpuMachine, MeshMachine};

/// What a simulated machine counted in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// From the raw pixels lying in the machine to the results lying there.
    pub cycles: u64,
    /// The cycles spent waiting, as for an operand or a divider.
    pub stall_cycles: u64,
    /// The same, by cause.
    pub stalls: Vec<(String, u64)>,
    /// The part of those that held the run up. Of two loosely coupled units, only the one that waits less for the other
    /// counts, here and in `bound_cycles`.
    pub critical_stalls: Vec<(String, u64)>,
    /// For moving the images into and out of a mesh. Not part of `cycles`.
    pub io_cycles: u64,
    /// The cycles of work in this code's busiest slot, or in its DMA. Better code may need fewer.
    pub bound_cycles: u64,
    /// Which that is: `dma`, `memory`, or the name of a kind of slot, or those of two joined by `and`.
    pub bottleneck: String,
    /// The registers that the code uses, by register file.
    pub registers: Vec<(String, u64)>,
    /// The operations issued, by kind of slot.
    pub issued: Vec<(String, u64)>,
    /// By kind of slot: the operations issued, of those that the run had room for.
    pub slot_use: Vec<(String, Share)>,
    /// What only a DSP counts.
    pub dsp: Option<DspStatistics>,
    /// What only a GPU counts.
    pub gpu: Option<GpuStatistics>,
    /// Each call of a `kernel`, in the order of the program.
    pub kernels: Vec<KernelStatistics>,
}

/// Where and when one call of a `kernel` ran. Calls that are fused share their cycles.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStatistics {
    pub name: String,
    pub unit: Unit,
    /// The mode of most of its cycles.
    pub mode: Mode,
    /// Its first cycle, unless none of its code ran.
    pub start: Option<u64>,
    /// The cycles in which one of its instruction words issued or waited to, those of the kernels that it calls included.
    pub cycles: u64,
}

/// The part of a machine that a kernel needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Only a DSP's scalar unit, or a mesh's controller.
    Scalar,
    /// A DSP's vector unit, or a mesh's PEs.
    Vector,
}

/// How a machine's two units are coupled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// One stream of instruction words drives both.
    Tight,
    /// Each follows a stream of its own.
    Loose,
}

impl Unit {
    pub fn name(self) -> &'static str {
        ["scalar", "vector"][self as usize]
    }
}

impl Mode {
    pub fn name(self) -> &'static str {
        ["tight", "loose"][self as usize]
    }
}

/// What a simulated DSP counted besides.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DspStatistics {
    /// The bytes that all transfers moved.
    pub dma_bytes: u64,
    /// [`Statistics::stall_cycles`], by cause.
    pub stalls: Vec<(String, u64)>,
    /// The same as [`Statistics::slot_use`].
    pub slot_use: Vec<(String, Share)>,
    /// The lanes that were enabled, of those of all vector operations issued. Both count bytes.
    pub lane_use: Share,
}

/// What a simulated GPU counted besides.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuStatistics {
    pub draws: u64,
    /// The bytes that all draws moved to and from external memory.
    pub traffic_bytes: u64,
    /// The lines that reads found in the texture caches, of those that they looked for.
    pub cache_hits: Share,
}

/// A part of a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub part: u64,
    pub whole: u64,
}

impl Share {
    /// From 0 to 1; 0 for a share of nothing.
    pub fn fraction(self) -> f64 {
        self.part as f64 / self.whole.max(1) as f64
    }
}

fn named<T>(items: impl IntoIterator<Item = (&'static str, T)>) -> Vec<(String, T)> {
    items.into_iter().map(|(name, item)| (name.into(), item)).collect()
}

fn kernel(time: &KernelTime) -> KernelStatistics {
    KernelStatistics {
        name: time.kernel.name.clone(),
        unit: if time.kernel.unit == KernelUnit::Scalar { Unit::Scalar } else { Unit::Vector },
        mode: if time.loose_cycles > time.cycles / 2 { Mode::Loose } else { Mode::Tight },
        start: time.start,
        cycles: time.cycles,
    }
}

impl Statistics {
    pub(crate) fn of_mesh(run: &array_sim::Run, mesh: &MeshMachine) -> Statistics {
        let (counted, slots) = (&run.statistics, run.statistics.issued.against(&mesh.slots));
        let stalls = named([
            ("operand", counted.stall_cycles - counted.divider_stalls),
            ("divider", counted.divider_stalls),
        ]);
        Statistics {
            cycles: counted.cycles,
            stall_cycles: counted.stall_cycles,
            critical_stalls: stalls.clone(),
            stalls,
            io_cycles: counted.io_cycles,
            bound_cycles: counted.bound_cycles,
            bottleneck: counted.bottleneck.into(),
            registers: named([
                ("pe", counted.registers as u64),
                ("predicate", counted.predicates as u64),
                ("controller", counted.controller_registers as u64),
            ]),
            issued: named(slots.map(|(name, issued, _)| (name, issued))),
            slot_use: named(
                slots.map(|(name, issued, slots)| {
                    (name, Share { part: issued, whole: slots * counted.cycles })
                }),
            ),
            dsp: None,
            gpu: None,
            kernels: run.kernels.iter().map(kernel).collect(),
        }
    }

    pub(crate) fn of_gpu(run: &gpu_sim::Run, gpu: &GpuMachine) -> Statistics {
        let (counted, slots) = (&run.statistics, gpu.slots);
        let room = [slots.vector, slots.special, slots.texture, slots.control].map(|slots| slots * gpu.cores);
        let in_cores = (0..room.len()).map(|slot| (gpu_sim::SLOTS[slot], counted.issued[slot], room[slot]));
        let slots = || in_cores.clone().chain([("controller", counted.controller_issued, 1)]);
        let share = |part, room| Share { part, whole: u64::from(room) * counted.cycles };
        Statistics {
            cycles: counted.cycles,
            stall_cycles: counted.stalls.total(),
            stalls: named(counted.stalls.by_cause()),
            critical_stalls: named(counted.stalls.by_cause()),
            io_cycles: 0,
            bound_cycles: counted.bound_cycles,
            bottleneck: counted.bottleneck.into(),
            registers: named([
                ("unified", counted.registers.into()),
                ("controller", counted.controller_registers.into()),
            ]),
            issued: named(slots().map(|(name, issued, _)| (name, issued))),
            slot_use: named(slots().map(|(name, issued, room)| (name, share(issued, room)))),
            dsp: None,
            gpu: Some(GpuStatistics {
                draws: counted.draws,
                traffic_bytes: counted.traffic_bytes,
                cache_hits: Share {
                    part: counted.cache_reads - counted.cache_misses,
                    whole: counted.cache_reads,
                },
            }),
            kernels: run.kernels.iter().map(kernel).collect(),
        }
    }

    pub(crate) fn of_dsp(run: &dsp_sim::Run) -> Statistics {
        let counted = &run.statistics;
        let share = |slot: &dsp_sim::SlotUse| Share { part: slot.issued, whole: slot.slots * counted.cycles };
        let slot_use = named(counted.slots.iter().map(|slot| (slot.name, share(slot))));
        Statistics {
            cycles: counted.cycles,
            stall_cycles: counted.stalls.total(),
            stalls: named(counted.stalls.by_cause()),
            critical_stalls: named(counted.critical_stalls.by_cause()),
            io_cycles: 0,
            bound_cycles: counted.bound_cycles,
            bottleneck: counted.bottleneck.clone(),
            registers: named(counted.registers),
            issued: named(counted.slots.iter().map(|slot| (slot.name, slot.issued))),
            slot_use: slot_use.clone(),
            gpu: None,
            dsp: Some(DspStatistics {
                dma_bytes: counted.dma_bytes,
                stalls: named(counted.stalls.by_cause()),
                slot_use,
                lane_use: Share { part: counted.enabled_lane_bytes, whole: counted.lane_bytes },
            }),
            kernels: run.kernels.iter().map(kernel).collect(),
        }
    }
}
