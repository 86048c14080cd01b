//! The buffers of ports and temporaries, and copies of values in other layouts.

use ir::{Module, Op, Port, Range, Storage, Type, Value};
use rustc_hash::FxHashMap;

use super::Planner;
use crate::nest::{Buffer, Domain};
use crate::program::{BufferInfo, Home, Layout, Program, ScalarStep};

/// The outputs that are still to be written.
pub(super) struct Outputs {
    /// For each port, the value and the buffer of each channel.
    ports: Vec<Vec<(Value, Buffer)>>,
    by_value: FxHashMap<Value, Vec<usize>>,
}

impl Outputs {
    /// For the first `count` of the module's outputs.
    pub fn declare(program: &mut Program, module: &Module, count: usize) -> Self {
        let (mut yields, mut by_value) =
            (module.body.yields.iter().peekable(), FxHashMap::<_, Vec<_>>::default());
        let mut ports = Vec::new();
        for (position, port) in module.outputs[..count].iter().enumerate() {
            let port = &as_seen_by(port, &module.values[**yields.peek().expect("it has a value")].ty);
            let channels = (0..channel_count(port)).zip(yields.by_ref()).map(|(channel, &value)| {
                by_value.entry(value).or_default().push(position);
                (value, program.port_buffer(port, Home::Output(position), channel))
            });
            ports.push(channels.collect());
        }
        Self { ports, by_value }
    }

    /// Whether an output waits for a value, or for the other channels beside it.
    pub fn wants(&self, value: Value) -> bool {
        self.of(value).next().is_some()
    }

    fn of(&self, value: Value) -> impl Iterator<Item = usize> {
        self.by_value.get(&value).into_iter().flatten().copied().filter(|&port| !self.ports[port].is_empty())
    }
}

/// A port that a value with long rows reads or fills is one buffer.
fn as_seen_by(port: &Port, value: &Type) -> Port {
    let is_long = value.size().is_some_and(|size| size.channels() > 1);
    Port { ty: if is_long { value } else { &port.ty }.clone(), ..port.clone() }
}

pub(super) fn channel_count(port: &Port) -> u32 {
    if port.ty.is_image() { port.ty.elements() as u32 } else { 1 }
}

impl Program {
    fn port_buffer(&mut self, port: &Port, home: Home, channel: u32) -> Buffer {
        let (domain, storage, channels) = (Domain::of(&port.ty), port.storage, channel_count(port));
        let layout = if channels > 1 { Layout::Interleaved { channel, channels } } else { Layout::Planar };
        self.buffers
            .push(BufferInfo { home, ..BufferInfo::temporary(domain, storage, Range::of(storage), layout) })
    }
}

impl Planner<'_> {
    pub(super) fn read_port(&mut self, dest: Value, op: &Op) {
        let module = self.facts.module;
        let buffer = match *op {
            _ if let Some(state) = self.states.read_by(op, module) => state,
            Op::Input { index, element } => {
                let port = as_seen_by(&module.inputs[index], &module.values[dest].ty);
                self.program.port_buffer(&port, Home::Input(index), element.unwrap_or(0))
            }
            Op::Param { index } => self.program.port_buffer(&module.params[index], Home::Param(index), 0),
            _ => unreachable!("`{op}` reads no port"),
        };
        self.find_in(dest, buffer);
    }

    /// Defines a value as what a buffer holds now.
    pub(super) fn find_in(&mut self, dest: Value, buffer: Buffer) {
        if matches!(self.program.buffers[buffer].home, Home::State(_)) {
            self.states.holders.insert(buffer, dest);
        }
        match self.program.buffers[buffer].domain {
            Domain::Scalar => self.push_scalar(ScalarStep::Get { dest, buffer }),
            _ => self.stored.insert(dest, buffer),
        }
    }

    /// Outputs are written as soon as they are known, so that they share the nests of their other users. The channels
    /// of a pixel are written together.
    pub(super) fn deliver(&mut self, value: Value) {
        for port in self.outputs.of(value).collect::<Vec<_>>() {
            let channels = self.outputs.ports[port].clone();
            match channels[..] {
                _ if channels.iter().any(|&(channel, _)| !self.defined.contains(channel)) => continue,
                [(_, buffer)] if self.program.is_scalar(value) => {
                    self.push_scalar(ScalarStep::Set { buffer, value })
                }
                _ => {
                    let is_missing =
                        |(channel, buffer): &(Value, Buffer)| self.stored.get(channel) != Some(buffer);
                    self.submit_all(&Vec::from_iter(channels.into_iter().filter(is_missing)))
                }
            }
            self.outputs.ports[port].clear();
        }
    }

    /// The output that is all of a value, if it can hold `range`.
    pub(super) fn output_for(&self, value: Value, range: Range) -> Option<Buffer> {
        let whole = self.outputs.of(value).filter_map(|port| match self.outputs.ports[port][..] {
            [(_, buffer)] => Some(buffer),
            _ => None,
        });
        let is_planar = self.layout(value) == Layout::Planar;
        whole.filter(|_| is_planar).find(|&buffer| self.program.buffers[buffer].storage.holds(range))
    }

    /// A channel of an output that is a value, if it can hold `range`.
    pub(super) fn channel_for(&self, value: Value, range: Range) -> Option<Buffer> {
        let mut channels = self.outputs.of(value).flat_map(|port| &self.outputs.ports[port]);
        let suits = |&&(own, buffer): &&(Value, Buffer)| {
            own == value && self.program.buffers[buffer].storage.holds(range)
        };
        channels.find(suits).filter(|_| self.layout(value) == Layout::Planar).map(|&(_, buffer)| buffer)
    }

    /// The buffer of each of some values, if they are the channels of an output that can hold them.
    pub(super) fn channels_for(&self, values: &[Value]) -> Option<Vec<Buffer>> {
        self.outputs.of(*values.first()?).find_map(|port| {
            let channels =
                Some(&self.outputs.ports[port]).filter(|channels| channels.len() == values.len())?;
            let buffer = |&value: &Value| {
                let &(_, buffer) = channels.iter().find(|channel| channel.0 == value)?;
                self.program.buffers[buffer].storage.holds(self.program.ranges[value]).then_some(buffer)
            };
            values.iter().map(buffer).collect()
        })
    }

    /// A new buffer for a value that lies in `range`.
    pub(super) fn temporary(&mut self, value: Value, range: Range, layout: Layout) -> Buffer {
        let (domain, storage) = (self.domain(value), Storage::holding(self.program.kind(value), range));
        self.program.buffers.push(BufferInfo::temporary(domain, storage, range, layout))
    }

    /// A new buffer for a value, with room for the halo in which it is first read.
    pub(super) fn temporary_with_margins(&mut self, value: Value) -> Buffer {
        let (margins, fill) = self.halos.margins(value).unzip();
        let range = self.program.ranges[value].union(self.program.ranges[fill.flatten().unwrap_or(value)]);
        let buffer = self.temporary(value, range, self.layout(value));
        self.program.buffers[buffer].margins = margins;
        buffer
    }

    /// The layout in which nests compute a value.
    pub(super) fn layout(&self, value: Value) -> Layout {
        if self.bit_planes.contains(&value) { Layout::Bits } else { Layout::Planar }
    }

    /// A value that stands for another in a given layout. It is in memory once the open batch has run.
    pub(super) fn in_layout(&mut self, value: Value, layout: Layout) -> Value {
        if self.program.is_scalar(value) || self.layout(value) == layout {
            return value;
        }
        self.copy_in_layout(value, layout)
    }

    /// The same, but never the value itself.
    pub(super) fn copy_in_layout(&mut self, value: Value, layout: Layout) -> Value {
        if let Some(&converted) = self.conversions.get(&(value, layout)) {
            return converted;
        }
        let buffer = self.temporary(value, self.program.ranges[value], layout);
        self.submit_copy(value, buffer);
        self.conversions[&(value, layout)]
    }

    /// Records that a store in the open batch gives a value another layout.
    pub(super) fn add_conversion(&mut self, value: Value, buffer: Buffer, layout: Layout) {
        let converted =
            self.program.add_value(self.program.module.values[value].ty.clone(), self.program.ranges[value]);
        self.bit_planes.extend((layout == Layout::Bits).then_some(converted));
        self.awaited[converted] = self.open_batch(value);
        self.stored.insert(converted, buffer);
        self.conversions.insert((value, layout), converted);
    }
}
