//! Kernels: the loops along a few rows that compute some images from others.
//!
//! | Step | Module |
//! |---|---|
//! | Stages to the shared kernel builder, which chooses the stencils' algorithms | `build` |
//! | Where an operand of another size is read, and which gathers share their loads | `sampling`, `gathers` |
//! | The description and the rules for its widths, selector and allocator | `isa`, `rules`, `logic`, `fused` |
//! | The choice of lanes and rows | `search` |
//! | The allocated operations | `code` |
//! | Those as machine code, by an encoder | `native`, and `x86` or `neon` |
//! | Those as calls of precompiled routines | `portable` |

mod build;
mod code;
mod fused;
mod gathers;
mod isa;
mod logic;
mod native;
mod neon;
mod portable;
mod rules;
mod sampling;
mod search;
#[cfg(all(feature = "jit", target_arch = "x86_64"))]
mod x86;

use std::sync::atomic::AtomicBool;

use ir::{Border, Module, Storage, Value};
use machine::host::Isa;
use plan::{Buffer, BufferInfo, Domain, Reach};

pub use self::build::{KernelSpec, Place};
use self::code::RowCode;
pub use self::isa::VectorUnit;
use self::native::{AllocatedKernel, Encoder, Native};
pub use self::sampling::{AxisMap, Sampling};
pub use self::search::{RowCompiler, Texts};
use crate::Error;

/// The nominal stride between rows. Each row really has its own pointer, which an offset's multiple of this selects.
const ROW_STRIDE: i32 = 1 << 22;

/// A table's memory is a multiple of this, so that a short one can be loaded into registers whole.
pub const TABLE_PADDING: usize = 256;

const WIDEST_REGISTER: usize = 64;
/// The scratch memory for gathered words that wait for their turn.
const GATHER_BYTES: usize = 16 * WIDEST_REGISTER;

/// The columns of each pixel. In long rows each channel has one.
pub fn cells(domain: Domain) -> usize {
    if let Domain::Image(size) = domain { size.channels() as usize } else { 1 }
}

/// The columns and the rows of a domain.
pub fn sides(program: &plan::Program, domain: Domain) -> [usize; 2] {
    let extent = program.extent(domain);
    [extent.x as usize * cells(domain), extent.y as usize]
}

/// What a kernel reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowSet {
    Image(Buffer),
    /// The rows of an image, once they have been resampled into one of the pass's caches.
    Cached(Buffer),
    /// One of the pass's rolling line buffers.
    Line(usize),
    /// One of the images that the pass writes.
    Target(usize),
    /// Of a recurrence: one of its sources, and one of its results a step earlier.
    Here(usize),
    Before(usize),
    X,
    Y,
    Uniform(Value),
    Table(Buffer),
    /// An image that is gathered from.
    Whole(Buffer),
}

impl RowSet {
    /// Whether its pointer changes from row to row.
    pub fn moves(self) -> bool {
        !matches!(self, Self::X | Self::Uniform(_) | Self::Table(_) | Self::Whole(_))
    }

    /// Whether its rows have no room at their ends.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Image(_) | Self::Target(_) | Self::Here(_) | Self::Before(_))
    }

    /// Whether its address changes from column to column.
    pub fn is_walked(self) -> bool {
        !matches!(self, Self::Y | Self::Uniform(_) | Self::Table(_) | Self::Whole(_))
    }
}

/// Where one element of each pixel lies in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    pub storage: Storage,
    pub channel: usize,
    pub channels: usize,
}

impl Channel {
    pub fn of(buffer: &BufferInfo) -> Self {
        let (channel, channels) = buffer.layout.channel();
        Self { storage: buffer.storage, channel: channel as usize, channels: channels as usize }
    }

    pub fn planar(storage: Storage) -> Self {
        Self { storage, channel: 0, channels: 1 }
    }

    pub fn element_bytes(self) -> usize {
        self.storage.bytes() as usize
    }

    pub fn pixel_bytes(self) -> usize {
        self.channels * self.element_bytes()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RowOperand {
    pub rows: RowSet,
    pub layout: Channel,
    /// The offsets at which it is read, including zero.
    pub reach: Reach,
    pub border: Border,
    pub sampling: Sampling,
    pub is_written: bool,
    /// The index of its first pointer. It has one for each row that is accessed, from the top down.
    pub first_pointer: usize,
}

impl RowOperand {
    pub fn pointers(&self, rows: usize) -> std::ops::Range<usize> {
        let count = if self.rows.moves() { rows + self.reach.y.growth() as usize } else { 1 };
        self.first_pointer..self.first_pointer + count
    }
}

pub struct RowKernel {
    pub operands: Vec<RowOperand>,
    /// How many rows one call computes.
    pub rows: usize,
    /// An estimate, for a core that never waits for memory.
    pub cycles_per_pixel: f64,
    /// Whether its nest has a loop of the program, which might never end on pixels that are undefined.
    pub has_loop: bool,
    code: RowCode,
    native: Option<Native>,
}

/// The part of a row that a call computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowPart {
    /// A few vectors, which may lie in a copy of the row.
    End,
    Middle,
    /// Every written row starts at a multiple of 64 bytes, so the stores may bypass the caches.
    AlignedMiddle,
}

/// What one call works on.
pub struct RowCall<'a> {
    pub pointers: &'a [*mut u8],
    pub vectors: usize,
    /// Aligned to 64 bytes, with room for [`RowKernel::scratch_bytes`].
    pub scratch: *mut u8,
    pub part: RowPart,
    /// Once it is set, a loop of the program ends the call.
    pub stop: &'a AtomicBool,
}

/// The encoder of a path, if it generates code and this build has it.
fn encoder(isa: Isa) -> Option<&'static dyn Encoder> {
    match isa {
        #[cfg(all(feature = "jit", target_arch = "x86_64"))]
        Isa::Avx512 | Isa::Avx2 => Some(&x86::X86),
        Isa::Neon if cfg!(feature = "jit") => Some(&neon::Neon),
        _ => None,
    }
}

/// What this processor, or this build, lacks to run a path.
pub fn lack(isa: Isa) -> Option<String> {
    match encoder(isa) {
        Some(encoder) => encoder.lack(isa),
        None => (isa != Isa::Portable).then(|| "this build of mmap generates no such code".into()),
    }
}

/// Whether a path can be compiled and listed on a processor that cannot run it.
pub fn compiles_anywhere(isa: Isa) -> bool {
    isa == Isa::Neon && encoder(isa).is_some()
}

/// Waits for this thread's streaming stores, which no lock orders.
pub fn finish_streaming() {
    #[cfg(all(feature = "jit", target_arch = "x86_64"))]
    x86::fence();
}

impl RowKernel {
    fn new(
        code: RowCode,
        operands: Vec<RowOperand>,
        (rows, cycles_per_pixel): (usize, f64),
        unit: &VectorUnit,
        task: &KernelSpec,
    ) -> Result<Self, Error> {
        let kernel = AllocatedKernel { code: &code, operands: &operands, rows, unit, task };
        let native = encoder(unit.isa).map(|encoder| Native::new(encoder, &kernel)).transpose()?;
        Ok(Self { operands, rows, cycles_per_pixel, has_loop: task.has_loop(), code, native })
    }

    pub fn lanes(&self) -> usize {
        self.code.lanes
    }

    /// How many prefetches it makes for another kernel, with each vector.
    pub fn prefetches(&self) -> usize {
        self.code.prefetches().count()
    }

    /// The memory for spilled values, followed by the portable path's registers or an encoder's waiting values.
    pub fn scratch_bytes(&self) -> usize {
        self.code.spill_bytes.next_multiple_of(WIDEST_REGISTER) + portable::REGISTER_FILE_BYTES + GATHER_BYTES
    }

    /// # Safety
    ///
    /// Each pointer must be valid for the call's vectors and its operand's reach, that of a uniform for its padded
    /// table, and that of a whole image for all of it and two words more. Nothing else may touch what is written.
    #[allow(unsafe_code)]
    pub unsafe fn call(&self, call: &RowCall) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.native {
                Some(native) => native.call(call),
                None => portable::run(&self.code, call),
            }
        }
    }

    /// The instructions, under the source lines that they come from.
    pub fn listing(&self, module: &Module) -> String {
        let lines = self.native.as_ref().map_or_else(|| portable::listing(&self.code), Native::listing);
        let (mut text, mut quoted) = (String::new(), None);
        for (origin, line) in lines {
            if let Some(source) = origin.and_then(|origin| module.origins.get(origin))
                && quoted.replace((&source.file, source.line)) != Some((&source.file, source.line))
            {
                let quote = format!("{}:{}: {}", source.file, source.line, source.text.trim());
                text += &format!("    {}\n", machine::assembly::comment(&quote));
            }
            text += &format!("{}{line}\n", if line.ends_with(':') { "" } else { "    " });
        }
        text
    }
}
