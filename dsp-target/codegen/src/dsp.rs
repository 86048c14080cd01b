//! One DSP and one image size: what every part of the mapping needs to know.

use codegen::target::DmaInfo;
use kernel::CostModel;
use kernel::graph::Grid;
use lir::Unit;
use machine::DspMachine;
use machine::dsp::Latency;
use plan::Point;

use crate::costs;

/// The whole image is one block, in external memory.
#[derive(Clone, Copy)]
pub struct Dsp {
    pub size: Point,
    pub costs: CostModel,
    pub dma: DmaInfo,
    pub latency: Latency,
    pub scalar_memory: u64,
    pub banks: u32,
}

impl Dsp {
    pub fn new(machine: &DspMachine, [width, height]: [u32; 2]) -> Self {
        Self {
            size: Point::new(width as i32, height as i32),
            costs: costs::model(machine),
            dma: dsp_isa::dma(machine),
            latency: machine.latency,
            banks: machine.banks,
            scalar_memory: machine.scalar.memory.into(),
        }
    }

    /// The same machine, working on an image of another size.
    pub fn sized(self, size: Point) -> Self {
        Self { size, ..self }
    }

    pub fn grid(self) -> Grid {
        Grid { unit: Unit::External, ..Grid::pixels(self.size) }
    }
}
