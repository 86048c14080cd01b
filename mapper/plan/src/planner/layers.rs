//! Plans a layer: its sources are stored first, and it fills a buffer for each result.

use std::sync::Arc;

use ir::{Layer, Op, Range, Value};

use super::Planner;
use crate::nest::Buffer;
use crate::program::{LayerStep, Layout, Parameter, Step};

impl Planner<'_> {
    pub(super) fn layer(&mut self, dest: Value, layer: &Arc<Layer>, operands: &[Value]) {
        let (images, scalars) = operands.split_at(layer.sources());
        images.iter().for_each(|&image| _ = self.store(image));
        let sources = images.iter().map(|&image| self.in_memory(image)).collect();
        let weights = self.in_memory(scalars[0]);
        let parameter = |&value: &Value| match self.program.is_scalar(value) {
            true => Parameter::Shared(value),
            false => Parameter::Each(self.in_memory(value)),
        };
        let parameters = scalars[1..].iter().map(parameter).collect();
        let channels = self.facts.users(dest).flatten().filter_map(|site| match *site.op {
            Op::Channel { channel, .. } => Some((channel as usize, site.dest)),
            _ => None,
        });
        let mut channels: Vec<(usize, Value)> = channels.collect();
        channels.sort_unstable();
        let results = self.outputs_of_layer(layer, &channels).unwrap_or_else(|| {
            let ranges = channels.iter().map(|&(_, value)| self.program.ranges[value]);
            let range = ranges.reduce(Range::union).unwrap_or(Range::FULL);
            (0..layer.results()).map(|_| self.temporary(dest, range, Layout::Planar)).collect()
        });
        channels.into_iter().for_each(|(channel, value)| self.stored.insert(value, results[channel]));
        let (layer, origin) = (layer.clone(), self.at.origin);
        self.steps.push(Step::Layer(LayerStep { layer, sources, weights, parameters, results, origin }));
        self.defined.insert(dest);
    }

    /// The output whose channels are a layer's results, in their order.
    fn outputs_of_layer(&self, layer: &Layer, channels: &[(usize, Value)]) -> Option<Vec<Buffer>> {
        let buffers = self.channels_for(&Vec::from_iter(channels.iter().map(|&(_, value)| value)))?;
        let places = buffers.iter().map(|&buffer| self.program.buffers[buffer].layout.channel().0 as usize);
        (places.eq(0..layer.results()) && channels.iter().map(|it| it.0).eq(0..layer.results()))
            .then_some(buffers)
    }
}
