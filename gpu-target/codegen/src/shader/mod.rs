//! Turns the scalar program of one pixel into a shader.
//!
//! ```text
//! r = a.x * k; g = a.y * k; b = a.z * k; s = a.w + 1    =>    fmad r1, r0, (k, k, k, 1), (-0, -0, -0, 1)
//! ```
//!
//! | Step | Module |
//! |---|---|
//! | Takes over the selected operations, and makes modifiers of those that are free | `import`, `simplify` |
//! | Joins operations into instructions, and decides which values share a register | `pack`, `spell`, `bundles` |
//! | Orders the instructions, merges those that are short, and fills the words | `order`, `schedule` |
//! | Gives each value a component of a register, and checks the result | `allocate`, `check` |
//! | Lays out the constants, and prints | `print` |

mod allocate;
mod bundles;
mod check;
mod code;
mod import;
mod order;
mod pack;
mod print;
mod schedule;
mod simplify;
mod spell;

use codegen::mir::File;
use codegen::select::Selector;
use codegen::{Error, Resource};
use cranelift_entity::PrimaryMap;
use ir::{Origin, Pass, SourceLine};
use machine::GpuMachine;

use self::code::Kind;
pub use self::import::Intrinsic;
use self::pack::Seeds;
pub use self::print::ShaderText;
use self::schedule::{Policy, Schedule};
use crate::isa::Isa;

/// The policies that are tried, the one with the fewest registers first.
const POLICIES: [Policy; 8] = [
    Policy { window: 1, merging: 0, is_patient: false },
    Policy { window: 12, merging: 32, is_patient: true },
    Policy { window: 4, merging: 12, is_patient: false },
    Policy { window: 2, merging: 4, is_patient: false },
    Policy { window: 32, merging: 32, is_patient: true },
    Policy { window: 12, merging: 32, is_patient: false },
    Policy { window: 1, merging: 12, is_patient: false },
    Policy { window: 32, merging: 64, is_patient: false },
];
/// How many operations the policies after the first two may schedule together.
const WORK: usize = 4000;
/// What a register and an instruction are worth in a group's cycles, even where they cost none.
const REGISTER_CYCLES: f64 = 0.55;
const INSTRUCTION_CYCLES: f64 = 0.6;

pub struct Shader {
    pub text: ShaderText,
    pub instructions: usize,
    pub registers: u32,
    /// The cycles that a group is expected to take of its core, and those from its start to its end.
    pub cycles: f64,
    pub latency: f64,
    /// What `--emit mir` prints.
    pub scalar_code: Option<String>,
}

pub struct Compiler<'a> {
    pub machine: &'a GpuMachine,
    pub isa: &'a Isa,
    pub selector: Selector<'a>,
    pub origins: &'a PrimaryMap<Origin, SourceLine>,
    pub keeps_scalar_code: bool,
}

impl Compiler<'_> {
    /// A group cannot take fewer than `memory_cycles`, so a shorter schedule is not worth more registers.
    pub fn compile(
        &self,
        function: &lir::Function,
        intrinsics: &[Intrinsic],
        memory_cycles: f64,
    ) -> Result<Shader, Error> {
        let (machine, passes) = (self.machine, self.selector.passes);
        let mut code =
            import::import(&self.selector.select(self.selector.legalise(function))?, self.isa, intrinsics);
        simplify::simplify(&mut code, &passes);
        let scalar_code = self.keeps_scalar_code.then(|| code.to_string());
        let (limit, size) = (machine.limits().registers('r'), code.ops.len().max(1));
        let has_vectors = code.ops.iter().any(|op| matches!(op.kind, Kind::Read { channel: 1.., .. }));
        let seeds = [Seeds::Results, Seeds::Reads].into_iter();
        let seeds =
            seeds.take(1 + usize::from(has_vectors && size <= WORK && passes.enabled(Pass::KeepVectors)));
        let policies =
            &POLICIES[..if passes.enabled(Pass::Schedule) { POLICIES.len().min(2 + WORK / size) } else { 1 }];
        let candidates = seeds.flat_map(|seeds| {
            let mut code = code.clone();
            let (packs, bundles) = pack::pack(&mut code, &passes, seeds);
            let blocks = order::order(&code, packs, machine);
            policies.iter().map(move |&policy| {
                let policy = Policy {
                    merging: if passes.enabled(Pass::KeepVectors) { policy.merging } else { 0 },
                    ..policy
                };
                Schedule::of(&code, &blocks, bundles.clone(), machine, policy)
            })
        });
        let candidates = candidates.map(|schedule| {
            let apart = (!passes.enabled(Pass::KeepVectors)).then(|| allocate::allocate(&schedule, false));
            let allocation = apart.filter(|it| u64::from(it.registers) <= limit.size);
            let allocation = allocation.unwrap_or_else(|| allocate::allocate(&schedule, true));
            // Fewer groups fit a core if each needs more registers, and then they hide less of each other's latency.
            let groups = machine.groups_with(allocation.registers).max(1);
            (
                schedule.issues.max(schedule.latency / f64::from(groups)).max(memory_cycles),
                schedule,
                allocation,
            )
        });
        let best = candidates.min_by_key(|(cycles, schedule, allocation)| {
            let extras = REGISTER_CYCLES * f64::from(allocation.registers)
                + INSTRUCTION_CYCLES * schedule.instructions() as f64;
            (
                u64::from(allocation.registers).saturating_sub(limit.size),
                (16.0 * (cycles + extras)) as u64,
                schedule.latency as u64,
            )
        });
        let (cycles, schedule, allocation) = best.expect("there is a policy");
        Error::check(Resource::Registers(File::numbered(1)), allocation.registers.into(), limit)?;
        if cfg!(debug_assertions) {
            check::check(&schedule, &allocation).map_err(Error::Internal)?;
        }
        let text = print::print(&schedule, &allocation, self.origins);
        Error::check(
            Resource::Registers(File::numbered(2)),
            text.constants,
            machine.limits().registers('c'),
        )?;
        let (instructions, registers) = (schedule.instructions(), allocation.registers);
        Ok(Shader { text, instructions, registers, cycles, latency: schedule.latency, scalar_code })
    }
}
