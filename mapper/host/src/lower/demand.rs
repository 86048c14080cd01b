//! Finds the scans of which only a few lines are ever read. That is how the sums of rows, and of large cells, arrive.

use std::collections::BTreeSet;

use ir::{Axis, Value};
use plan::{Buffer, Expr, Nest, Program, Step};

use crate::rows::AxisMap;

/// With shorter distances between the lines, a whole scan is as fast.
const LEAST_DISTANCE: usize = 8;

/// The columns or the rows of an image that are read, in ascending order, if they are few.
pub fn sparse_lines(program: &Program, image: Buffer, axis: Axis) -> Option<Vec<usize>> {
    let info = Some(program.buffers[image]).filter(|info| info.is_temporary() && !info.is_variable)?;
    let length = program.extent(info.domain)[axis] as usize;
    let (mut lines, mut is_known) = (BTreeSet::new(), true);
    for step in &program.body {
        step.walk(&mut |step| {
            let Step::Nest(nest) = step else { return };
            let loads =
                nest.stages.iter().filter(|stage| matches!(stage.expr, Expr::Load(it) if it == image));
            for load in loads {
                is_known =
                    is_known && add_lines(program, nest, load.value, (axis, length), &mut lines).is_some();
            }
        });
    }
    is_known.then(|| lines.into_iter().collect())
}

fn add_lines(
    program: &Program,
    nest: &Nest,
    load: Value,
    (axis, length): (Axis, usize),
    lines: &mut BTreeSet<usize>,
) -> Option<()> {
    for stage in nest.stages.iter().filter(|stage| stage.expr.operands().contains(&load)) {
        let Expr::Resample(source, map) = stage.expr else { return None };
        let (line, positions) =
            (AxisMap::new(map[axis], length), 0..program.extent(nest.domain)[map[axis].axis]);
        for read in positions.filter_map(|position| line.source(source.border, position)) {
            lines.insert(read);
            (lines.len() * LEAST_DISTANCE <= length).then_some(())?;
        }
    }
    nest.sinks.iter().all(|sink| !sink.values().contains(&load)).then_some(())
}
