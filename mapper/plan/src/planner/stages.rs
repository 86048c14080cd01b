//! Makes pending stages, and first puts their operands where a nest can read them.

use ir::{Axis, Border, Pass, Value};
use rustc_hash::FxHashMap;

use super::Planner;
use crate::access::Accesses;
use crate::nest::{Expr, Index, Source};
use crate::program::{Home, Layout, Margins};
use crate::space::Reach;
use crate::target::Placement;

/// A longer chain of stages is cut by a store, which bounds the size of a nest's body and the recursion over it.
const LONGEST_CHAIN: u32 = 160;

/// A stage that no nest has stored.
#[derive(Clone)]
pub(super) struct Pending {
    pub expr: Expr,
    pub origin: ir::Origin,
    /// The point of its definition.
    pub point: u32,
    /// The longest chain of element-wise stages that ends in it.
    chain: u32,
    /// How many rows beyond its own it needs of what is in memory.
    halo_rows: u32,
}

/// How far the whole program reads each image under each border rule.
pub(super) struct Halos {
    reaches: FxHashMap<(Value, Border), Reach>,
    first_border: FxHashMap<Value, Border>,
}

impl Halos {
    pub fn of(accesses: &Accesses) -> Self {
        let mut halos = Self { reaches: FxHashMap::default(), first_border: FxHashMap::default() };
        let sites = accesses.facts.sites().iter().filter(|site| accesses.rectangle(site.op).is_none());
        let reads = sites.filter_map(|site| accesses.read(site.op)?.neighbours());
        for (Source { value, border, .. }, reach) in reads {
            let known = halos.reaches.entry((value, border)).or_default();
            *known = known.union(reach);
            halos.first_border.entry(value).or_insert(border);
        }
        halos
    }

    /// The margins for the first reader of an image's neighbours, and the scalar that fills them.
    pub fn margins(&self, image: Value) -> Option<(Margins, Option<Value>)> {
        let &border = self.first_border.get(&image)?;
        Some((
            Margins { reach: self.reaches[&(image, border)], wraps: border == Border::Wrap },
            border.constant(),
        ))
    }
}

impl Planner<'_> {
    /// Makes a stage that is about to be stored, and whose operands are readable.
    pub(super) fn add_last_stage(&mut self, dest: Value, expr: Expr) {
        self.pending[dest] =
            Some(Pending { expr, origin: self.at.origin, point: self.at.now, chain: 0, halo_rows: 0 });
    }

    pub(super) fn add_stage(&mut self, dest: Value, expr: Expr) {
        let expr = self.with_readable_operands(dest, expr);
        let neighbours = expr.neighbours().map(|(source, reach)| (source.value, rows(reach)));
        let (mut chain, mut halo_rows, mut awaited) = (0, 0, 0);
        for operand in expr.operands().into_iter().filter(|&operand| !self.program.is_scalar(operand)) {
            self.readers[operand].push(dest);
            awaited = awaited.max(self.awaited[operand]);
            let Some(pending) = self.pending(operand) else { continue };
            // A target computes the source of a stencil in an earlier loop, so the chain starts again there.
            chain = chain.max(if neighbours.is_some_and(|(source, _)| source == operand) {
                0
            } else {
                pending.chain + 1
            });
            halo_rows = halo_rows.max(pending.halo_rows);
        }
        if let Some((source, rows)) = neighbours {
            if self.is_in_batch(source) {
                (awaited, halo_rows) = (self.open_batch(source), 0);
            }
            halo_rows += rows;
        }
        if expr.distant().is_some_and(|source| self.is_in_batch(source) && self.is_stored_first(dest, &expr))
        {
            (awaited, halo_rows) = (self.open_batch(dest), 0);
        }
        let is_gather = expr.gathered().is_some() && self.capabilities.gathers == Placement::Stored;
        self.pending[dest] =
            Some(Pending { expr, origin: self.at.origin, point: self.at.now, chain, halo_rows });
        (self.awaited[dest], self.at.has_read_operands) = (awaited, true);
        if is_gather && self.target.shares_gathers() {
            self.store(dest);
            self.awaited[dest] = self.open_batch(dest);
        } else if is_gather || chain > LONGEST_CHAIN {
            self.store(dest);
            self.flush_for(dest);
        }
    }

    /// The stage of a value that is not in memory.
    pub(super) fn pending(&self, value: Value) -> Option<&Pending> {
        self.pending[value].as_ref().filter(|_| !self.stored.contains_key(&value))
    }

    /// Whether a value is pending, and takes any work.
    pub(super) fn is_costed(&self, value: Value) -> bool {
        self.pending(value).is_some_and(|pending| pending.expr.operations() > 0)
    }

    /// The same stage, reading each operand in the layout that it needs.
    pub(super) fn with_readable_operands(&mut self, dest: Value, mut expr: Expr) -> Expr {
        let (layout, is_near, is_gather) =
            (self.layout(dest), expr.neighbours().is_some(), expr.gathered().is_some());
        let is_stored_first = self.is_stored_first(dest, &expr);
        match &mut expr {
            Expr::Load(_) | Expr::Coordinate(_) | Expr::Loop(_) => {}
            Expr::Splat(source) => *source = self.in_layout(*source, layout),
            Expr::Elem(_, operands) => {
                operands.iter_mut().for_each(|operand| *operand = self.in_layout(*operand, layout))
            }
            Expr::Lookup { table, .. } => *table = self.in_layout(*table, Layout::Indexed),
            Expr::Slice { table, .. } => _ = self.in_memory(*table),
            Expr::Read(source, _) | Expr::Stencil(source, ..) if is_near => {
                *source = self.with_halo(*source, layout)
            }
            Expr::Read(source, _) | Expr::Resample(source, _) | Expr::Stencil(source, ..) => {
                source.value = self.in_layout(source.value, layout);
                if is_gather && self.capabilities.gathers == Placement::Fused {
                    source.value = self.gatherable(source.value);
                } else if is_stored_first {
                    source.value = self.stored_for_now(source.value);
                }
            }
        }
        expr
    }

    /// Whether a stage reads an image that its own nest cannot compute.
    pub(super) fn is_stored_first(&self, dest: Value, expr: &Expr) -> bool {
        expr.mapped().is_some() || expr.gathered().is_some_and(|it| self.domain(it) != self.domain(dest))
    }

    /// Stores an image for the nests that come next. Where those are chained, a cheap image gets a copy that only they
    /// read, which then never exists as a whole. Its later readers compute it again.
    fn stored_for_now(&mut self, image: Value) -> Value {
        let is_cheap = self.target.chains_nests()
            && self.passes.enabled(Pass::Fuse)
            && self.pending(image).is_some()
            && self.buffer_of(image).is_none()
            && !self.is_worth_storing(image, self.costs.reload);
        if is_cheap {
            return self.copy_in_layout(image, Layout::Planar);
        }
        self.store(image);
        image
    }

    /// Stores the source of a stencil, unless each tile of the nest that reads it can compute its own halo.
    fn with_halo(&mut self, source: Source, layout: Layout) -> Source {
        let halo = self.halos.reaches[&(source.value, source.border)];
        let value = self.in_layout(source.value, layout);
        if let Some(pending) = self.pending(value) {
            let most_rows = self.costs.fused_halo_rows.filter(|_| self.passes.enabled(Pass::Fuse));
            // No tile has the opposite edge at hand.
            let wraps = source.border == Border::Wrap && halo[Axis::Y] != Default::default();
            if wraps || most_rows.is_none_or(|most| pending.halo_rows > most) {
                self.store(value);
            }
        }
        Source { value, halo: Some(halo), ..source }
    }

    /// A planar temporary serves as an indexed one: the target has allocated it, and so can have left room after it.
    fn gatherable(&mut self, image: Value) -> Value {
        let buffer = self.in_memory(image);
        let info = self.program.buffers[buffer];
        let suits = info.home == Home::Temporary && info.layout == Layout::Planar;
        if suits || self.target.gathers_from_ports() { image } else { self.in_layout(image, Layout::Indexed) }
    }
}

/// The rows that a read adds to a tile. Halos are the same on both sides, and each stage costs at least one.
fn rows(reach: Reach) -> u32 {
    (2 * reach.y.furthest()).max(1) as u32
}

/// Whether a read's offsets are only known at run time.
pub(super) fn is_displaced(expr: &Expr) -> bool {
    let varies = |index: &Index| matches!(index, Index::Displaced(..) | Index::Near(..));
    matches!(expr, Expr::Read(_, at) if varies(&at.x) || varies(&at.y))
}
