//! Lowers a program for inputs whose sizes are only known at run time.

use mlang::Program;
use mlang::program::{Op as Source, SizeCheck, SizeId, SizeSource};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::build::Builder;
use crate::{Costs, Kind, Module, Op, Origin, Passes, Port, Range, Side, Size, SourceLine, Storage, Type};

/// The sizes of a program's images, as functions of those of its inputs.
pub struct OpenSizes {
    /// By [`SizeId`]. The sides of the `n`th have the numbers `2n` and `2n + 1`, unless they are sure to equal others.
    pub sizes: Vec<Size>,
    /// A program without images, which reads the inputs' sides. Its outputs are the width and the height of each size,
    /// which may be past the limits, and then the condition of each [`SizeCheck::Holds`].
    pub formulas: Module,
}

/// The program for inputs whose sizes lie between two.
pub fn lower_for_sizes(program: &Program, least: [u32; 2], greatest: [u32; 2]) -> Module {
    OpenSizes::of(program, least, greatest).lower(program)
}

impl OpenSizes {
    pub fn of(program: &Program, least: [u32; 2], greatest: [u32; 2]) -> Self {
        let given =
            |id: SizeId| Size([0, 1].map(|it| Side::open(2 * id.0 + it as u32, least[it], greatest[it])));
        let mut lowering = Lowering::new(program, &given, Costs::default());
        // Folding finds the sides that are constant, and value numbering those that are equal.
        lowering.builder = Builder::new(&lowering.module, &Passes::all());
        let side = |lowering: &mut Lowering, id: SizeId, axis: usize| match program.size_source(id) {
            SizeSource::Formula { width, height } => lowering.value([width, height][axis]),
            _ => lowering.builder.side(given(id).0[axis], 1, 0),
        };
        for (result, op) in program.size_steps() {
            let ty = lowering.ty(*result);
            let value = match *op {
                Source::Side(id, axis) => side(&mut lowering, id, axis as usize),
                _ => lowering.operation(op, &ty),
            };
            let value = lowering.builder.spread(value, &ty);
            lowering.define(*result, value);
        }

        let (mut yields, mut sizes, mut named) = (Vec::new(), Vec::new(), FxHashMap::default());
        for id in program.size_ids() {
            sizes.push(Size([0, 1].map(|axis| {
                let value = side(&mut lowering, id, axis);
                yields.push(value);
                if let Some(&Op::Side(side)) = lowering.builder.graph.op(value) {
                    return side;
                }
                let allowed = Range::new(1, mlang::limits::IMAGE_SIDE as i64);
                let Range { min, max } = lowering.builder.ranges[value].intersect(allowed);
                *named.entry(value).or_insert(Side::open(2 * id.0 + axis as u32, min as u32, max as u32))
            })));
        }
        yields.extend(program.size_checks().filter_map(|(check, _)| match check {
            SizeCheck::Holds(condition) => Some(lowering.value(condition)),
            _ => None,
        }));

        let Lowering { module: mut formulas, builder, .. } = lowering;
        let origin: Origin =
            formulas.origins.push(SourceLine { file: "".into(), line: 0, text: "".into(), task: None });
        for place in 0..yields.len() {
            let kind = if place < 2 * sizes.len() { Kind::Int } else { Kind::Bool };
            formulas.outputs.push(Port {
                name: format!("formula{place}"),
                ty: Type::scalar(kind),
                storage: Storage::holding(kind, Range::FULL),
                default: Vec::new(),
                origin,
            });
        }
        builder.finish(&mut formulas, yields);
        Self { sizes, formulas }
    }

    /// The program itself, with nothing optimised.
    pub fn lower(&self, program: &Program) -> Module {
        super::lower_with(program, &|id| self.sizes[id.index()], Costs::default()).0
    }
}
