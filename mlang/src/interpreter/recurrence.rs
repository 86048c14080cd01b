//! `scan`: the step runs on one line of pixels at a time, across the direction of travel.

use ndarray::{Axis, Slice};

use super::tensor::{Element, by_kind};
use super::{Interpreter, RunError};
use crate::Data;
use crate::program::{Direction, Recurrence};

impl Interpreter<'_> {
    pub(super) fn recurrence(&mut self, recurrence: &Recurrence) -> Result<(), RunError> {
        fn run<T: Element>(interpreter: &mut Interpreter, recurrence: &Recurrence) -> Result<Data, RunError> {
            let Recurrence { source, direction, previous, ref body, next, .. } = *recurrence;
            let along = Axis(usize::from(matches!(direction, Direction::East | Direction::West)));
            let mut result = T::array(interpreter.value(source).data).to_owned();
            let mut places: Vec<Slice> = (0..result.len_of(along)).map(|at| Slice::from(at..=at)).collect();
            if matches!(direction, Direction::West | Direction::North) {
                places.reverse();
            }
            for pair in places.windows(2) {
                for (value, place) in [(previous, pair[0]), (source, pair[1])] {
                    let line = result.slice_axis(along, place).as_standard_layout().into_owned();
                    interpreter.line = Some([line.shape()[1] as u32, line.shape()[0] as u32]);
                    interpreter.values[value.index()] = Some(T::wrap(line.into_shared()));
                }
                interpreter.block(body, None)?;
                result.slice_axis_mut(along, pair[1]).assign(T::array(interpreter.value(next).data));
            }
            Ok(T::wrap(result.into_shared()))
        }
        let (source, kind) = (recurrence.source.index(), self.value(recurrence.source).ty.kind);
        self.grid(recurrence.result).check_room(&self.program.value(recurrence.result).ty)?;
        let whole = self.values[source].clone();
        self.values[recurrence.result.index()] = Some(by_kind!(kind, run(self, recurrence))?);
        (self.values[source], self.line) = (whole, None);
        Ok(())
    }
}
