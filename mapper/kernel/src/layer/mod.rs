//! The parts of a layer that every target shares. A target brings its sources into planes with margins, and these
//! multiply a few pixels by the weights of a few results at a time, with all their sums in registers.
//!
//! | Step | Module |
//! |---|---|
//! | Address channels, and copy them through the layer's first steps | `planes` |
//! | Sort interleaved channels into planes, and back | `interleave` |
//! | Choose how many pixels, results and terms the innermost loop has | `blocking` |
//! | Write the loops | `products` |

mod blocking;
mod interleave;
mod planes;
mod products;

use ir::{Elem, Formula, Kind, Layer, Operand, Range, Storage};
use lir::{Builder, Val};
use plan::{Point, Reach};

pub use self::blocking::Blocking;
pub use self::interleave::Channels;
pub use self::planes::{Planes, stepping};
pub use self::products::Products;
use crate::graph::{Addressing, Grid, KernelBuilder, View};

/// A layer whose operands are in memory.
pub struct LayerCall<'c> {
    pub layer: &'c Layer,
    pub grid: Grid,
    /// They have one storage.
    pub sources: Vec<View>,
    pub weights: Table,
    pub parameters: Vec<Parameter>,
    /// The storage of the results.
    pub storage: Storage,
    /// The first channel of the output that they are, if they are one.
    pub output: Option<View>,
}

#[derive(Clone, Copy)]
pub struct Table {
    pub layout: Addressing,
    pub storage: Storage,
    pub range: Range,
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Shared(Val),
    Each(Table),
}

impl Table {
    /// The element that lies `place` elements past a byte offset.
    fn load(self, lir: &mut Builder, bytes: Val, place: i32) -> Val {
        let element = lir.load(self.layout.place(Point::new(place, 0), Some(bytes)), self.storage);
        lir.assume(element, self.range)
    }
}

impl LayerCall<'_> {
    /// The offsets at which the sources are read, with the pixel's own.
    pub fn reach(&self) -> Reach {
        Reach::around(self.layer.terms.iter().map(|term| Point::new(term.dx, term.dy)))
            .union(Reach::default())
    }

    /// What lies outside the sources, if that is a constant.
    pub fn border(&self) -> ir::Border<Val> {
        self.layer.border.map(|fill| match self.parameters[fill as usize] {
            Parameter::Shared(fill) => fill,
            Parameter::Each(_) => unreachable!("the sources have one border"),
        })
    }

    /// The storage of what the weights multiply. In vectors, a product widens its operands once for nothing.
    pub fn factor_storage(&self, builder: &KernelBuilder) -> Storage {
        let (kind, factors) = (self.kind(), self.layer.factors);
        let narrowest = Storage::holding(kind, factors);
        match builder.costs.vector_bytes {
            Some(_) if kind == Kind::Int && Storage::I16.holds(factors.union(self.weights.range)) => {
                Storage::I16
            }
            Some(_) if kind == Kind::Int && Storage::I32.holds(factors) => Storage::I32,
            _ => narrowest,
        }
    }

    fn kind(&self) -> Kind {
        self.weights.storage.kind()
    }

    fn product_range(&self) -> Range {
        Elem::Mul.range_of_kind(self.kind(), &[self.layer.factors, self.weights.range])
    }

    /// Holds every partial sum, and the parameter that is only added at the end because it would make them wider.
    fn sum_range(&self, lir: &Builder) -> (Range, Option<u32>) {
        let products = self.product_range().sum_of(0, self.layer.terms.len() as u64);
        let Some(start) = self.layer.levels[0].start.filter(|_| self.kind() == Kind::Int) else {
            return (products, None);
        };
        let all = match self.parameters[start as usize] {
            Parameter::Shared(start) => Elem::Add.range(&[lir.range(start), products]),
            Parameter::Each(table) => Elem::Add.range(&[table.range, products]),
        };
        if all.storage().bytes() > products.storage().bytes() { (products, Some(start)) } else { (all, None) }
    }

    /// A parameter's value for the channel that comes `further` after `channel`.
    fn parameter(&self, lir: &mut Builder, number: u32, channel: Val, further: i32) -> Val {
        match self.parameters[number as usize] {
            Parameter::Shared(value) => value,
            Parameter::Each(table) => {
                let bytes = lir.mul(channel, i64::from(table.layout.strides.x));
                table.load(lir, bytes, further)
            }
        }
    }

    /// The value of each parameter that a formula reads.
    fn arguments(
        &self,
        lir: &mut Builder,
        formula: &Formula,
        channel: Val,
        further: i32,
    ) -> Vec<Option<Val>> {
        let argument = |number: u32| {
            let is_read = formula.0.iter().any(|step| step.1.contains(&Operand::Parameter(number)));
            is_read.then(|| self.parameter(lir, number, channel, further))
        };
        (0..self.parameters.len() as u32).map(argument).collect()
    }
}

fn apply(lir: &mut Builder, Formula(steps): &Formula, arguments: &[Option<Val>], channel: Val) -> Val {
    let mut values = vec![channel];
    for (elem, operands) in steps {
        let operand = |operand: &Operand| match *operand {
            Operand::After(steps) => values[steps as usize],
            Operand::Parameter(number) => arguments[number as usize].expect("the formula reads it"),
        };
        let operands: Vec<Val> = operands.iter().map(operand).collect();
        values.push(lir.elem(*elem, &operands));
    }
    values[steps.len()]
}
