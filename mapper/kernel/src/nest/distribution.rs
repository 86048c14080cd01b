//! Undoes a fusion that makes a nest too long to be written out, where its parts are faster by themselves.

use ir::Axis;
use rustc_hash::FxHashSet;

use super::survey::Outside;
use super::tiling::LARGEST_UNROLLED_BLOCK;
use super::{Expr, Nest, Nests, Node, Point, Sink};
use crate::Work;

impl Nests<'_> {
    /// Nests that can each be written out, if together they beat the strips of the whole.
    pub(super) fn distributed(&mut self, nest: &Nest) -> Option<Vec<Nest>> {
        if nest.sinks.len() < 2 || nest.domain.extent.area() > LARGEST_UNROLLED_BLOCK {
            return None;
        }
        let parts = Some(self.unrelated_parts(nest)?).filter(|parts| parts.len() > 1)?;
        let cycles = parts.iter().map(|part| self.written_out_cycles(part)).sum::<Option<f64>>()?;
        let fits = cycles <= self.room_to_write_out();
        (fits && cycles < self.strip_cycles(nest) + self.halo_cycles(nest)).then_some(parts)
    }

    /// The sinks in groups that share no computed node. There are none if the order of the stores matters.
    fn unrelated_parts(&self, nest: &Nest) -> Option<Vec<Nest>> {
        let written: Vec<_> = nest.sinks.iter().filter_map(Sink::plane).collect();
        let mut groups: Vec<(Vec<Sink>, FxHashSet<Node>)> = Vec::new();
        for &sink in &nest.sinks {
            let cone = self.cone(sink.reads().iter().map(|read| read.node), |_| true);
            let mut read = cone.iter().filter_map(|&node| self.graph[node].expr.plane());
            let writers = written.iter().filter(|&&plane| sink.plane() == Some(plane)).count();
            if writers > 1 || read.any(|plane| written.contains(&plane)) {
                return None;
            }
            let mut nodes: FxHashSet<Node> = cone.into_iter().filter(|&node| self.is_costly(node)).collect();
            let related: Vec<_> = groups.extract_if(.., |group| !group.1.is_disjoint(&nodes)).collect();
            let mut sinks = Vec::new();
            for (their_sinks, their_nodes) in related {
                sinks.extend(their_sinks);
                nodes.extend(their_nodes);
            }
            sinks.push(sink);
            groups.push((sinks, nodes));
        }
        Some(groups.into_iter().map(|(sinks, _)| Nest { sinks, ..*nest }).collect())
    }

    /// Strips read margins, each cell of which is loaded, sent and stored first.
    fn halo_cycles(&self, nest: &Nest) -> f64 {
        let (survey, block) = (self.survey(nest, Outside::Loaded(&[])), nest.grid.extent);
        let margins = survey.uses.iter().filter_map(|used| match self.graph[used.node].expr {
            Expr::Pad(padding, _) if padding.axis == Axis::Y => Some(used.reach.growth()),
            _ => None,
        });
        let cycles = |growth: Point| {
            let cells = ((block + growth).area() - block.area()) as f64;
            self.costs.cycles((Work::memory(2.0) + Work::links(1.0)) * cells) + 2.0 * self.costs.loop_overhead
        };
        margins.map(cycles).sum()
    }
}
