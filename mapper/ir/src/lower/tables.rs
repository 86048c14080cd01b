//! Large constants are lowered once, ahead of the code, however often the program names them.

use mlang::Data;
use mlang::program::{Block, Op as Source, StatementKind};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::operations::literals;
use crate::{Op, Value};

/// Copying a constant of this many elements at each use costs little.
const MOST_COPIED: usize = 256;

/// The uses of a constant share their memory, so a place and a layout tell it from others without reading it.
type Identity = (usize, Vec<usize>, Vec<isize>);

#[derive(Default)]
pub(super) struct TableCache(FxHashMap<Identity, Value>);

fn identity(data: &Data) -> Option<Identity> {
    let (address, shape, strides) = match data {
        Data::Bool(array) => (array.as_ptr().addr(), array.shape(), array.strides()),
        Data::Int(array) => (array.as_ptr().addr(), array.shape(), array.strides()),
        Data::F32(array) => (array.as_ptr().addr(), array.shape(), array.strides()),
    };
    (shape.iter().product::<usize>() > MOST_COPIED).then(|| (address, shape.into(), strides.into()))
}

impl TableCache {
    pub fn get(&self, data: &Data) -> Option<Value> {
        self.0.get(&identity(data)?).copied()
    }
}

impl Lowering<'_> {
    pub(super) fn large_constants(&mut self, block: &Block) {
        for statement in block {
            match &statement.kind {
                StatementKind::Define { result, op: Source::Constant(data) } => {
                    let Some(key) = identity(data).filter(|key| !self.tables.0.contains_key(key)) else {
                        continue;
                    };
                    self.builder.origin = self.origin(statement.span, None);
                    let ty = self.ty(*result);
                    self.tables.0.insert(key, self.builder.typed(Op::Const(literals(data).into()), &ty));
                }
                StatementKind::If { then: first, otherwise: second, .. }
                | StatementKind::Where { then: first, otherwise: second, .. }
                | StatementKind::While { head: first, body: second, .. } => {
                    self.large_constants(first);
                    self.large_constants(second);
                }
                StatementKind::For { body, .. } | StatementKind::Call { body, .. } => {
                    self.large_constants(body)
                }
                StatementKind::Recurrence(recurrence) => self.large_constants(&recurrence.body),
                _ => {}
            }
        }
    }
}
