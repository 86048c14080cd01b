//! Runs a shader for its values, on a batch of groups at once.

use std::ops::Range;
use std::time::Instant;

use machine::assembly::Register;
use machine::simulation::{Fault, Stop};

use super::draw::Draw;
use super::image::store;
use super::masks::{Mask, Masks};
use super::texture::Request;
use super::trace::{PIXELS, Plane, Snapshot, Step, Trace};
use crate::code::{Control, Kind, Operation, ShaderWord, Source};
use crate::function::{Unit, saturate};

/// What a register holds before its first write.
const UNDEFINED: Plane = [0xDEAD_BEEF; PIXELS];
/// A batch whose trace grows longer than this is taken to hang, as a real GPU's watchdog would.
const MOST_TRACE_BYTES: usize = 256 << 20;
const STEPS_BETWEEN_CHECKS: usize = 1024;
const SIGN: u32 = 1 << 31;

/// The registers, the inputs and the outputs, with four planes for each.
struct Files {
    registers: Vec<Plane>,
    inputs: Vec<Plane>,
    outputs: Vec<Plane>,
}

pub struct Shading<'a> {
    draw: &'a Draw<'a>,
    memory: &'a mut [u8],
    files: Files,
    /// Those of one word, which reads all its sources before it writes.
    results: Vec<Plane>,
    scratch: Vec<Plane>,
    pixels: usize,
    keeps_snapshots: bool,
    deadline: Option<Instant>,
}

impl<'a> Shading<'a> {
    pub fn new(
        draw: &'a Draw,
        memory: &'a mut [u8],
        keeps_snapshots: bool,
        deadline: Option<Instant>,
    ) -> Self {
        let shader = draw.shader;
        let outputs = shader.targets.last().map_or(0, |last| 4 * last + 4);
        let widest = shader.words.iter().map(|word| word.operations.len()).max().unwrap_or(0);
        let one = 1.0_f32.to_bits();
        let files = Files {
            registers: vec![UNDEFINED; 4 * shader.registers as usize],
            inputs: [0, 0, 0, 1, 0, 0, 0, one, 0, 0, 0, one].map(|bits| [bits; PIXELS]).into(),
            outputs: vec![UNDEFINED; outputs],
        };
        let (results, scratch) = (vec![UNDEFINED; 4 * widest], vec![UNDEFINED; 3]);
        Self { draw, memory, files, results, scratch, pixels: 0, keeps_snapshots, deadline }
    }

    /// `now` is the cycle that a timeout reports.
    pub fn run(&mut self, groups: Range<usize>, now: u64) -> Result<Trace, Stop> {
        let mut trace = Trace { groups: groups.len(), ..Trace::default() };
        let launched = self.launch(groups);
        let (words, mut masks, mut place) = (&self.draw.shader.words, Masks::new(launched), 0);
        let (mut issuing, mut enabled) = (launched.groups(), None);
        while let Some(word) = words.get(place) {
            if trace.steps.len().is_multiple_of(STEPS_BETWEEN_CHECKS) {
                self.watch(&trace, word, now)?;
            }
            let mut step =
                Step { word: place as u32, first_access: trace.accesses.len() as u32, groups: issuing };
            let before = self.keeps_snapshots.then(|| self.snapshot(word));
            let holds = self.condition(word);
            for (position, operation) in word.operations.iter().enumerate() {
                self.compute(operation, 4 * position, masks.active, &mut trace);
            }
            self.write(word, enabled.as_ref());
            trace.snapshots.extend(before.map(|before| [before, self.snapshot(word)]));
            place += 1;
            if let Some(control) = &word.control {
                let back = masks.apply(control, holds);
                place = back.unwrap_or(if masks.active.is_empty() { word.closer } else { place });
                (issuing, enabled) =
                    (masks.active.groups(), (masks.active != launched).then(|| masks.active.spread()));
                step.groups |= issuing;
            }
            trace.steps.push(step);
        }
        self.retire(masks.active, &mut trace);
        Ok(trace)
    }

    fn watch(&self, trace: &Trace, word: &ShaderWord, now: u64) -> Result<(), Stop> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Stop::Deadline { cycles: now });
        }
        if trace.bytes() > MOST_TRACE_BYTES {
            return Err(Stop::Fault(Fault {
                origin: word.origin,
                message: format!(
                    "the watchdog stopped a shader that had not ended after {} words",
                    trace.steps.len()
                ),
            }));
        }
        Ok(())
    }

    /// Sets the inputs, and gives the pixels that lie inside the draw.
    fn launch(&mut self, groups: Range<usize>) -> Mask {
        let (draw, inputs) = (self.draw, &mut self.files.inputs);
        self.pixels = 4 * groups.len();
        for (group, [left, top]) in draw.corners(groups).enumerate() {
            let (x, y) = (left as u32, top as u32);
            inputs[0][4 * group..][..4].copy_from_slice(&[x, x + 1, x, x + 1]);
            inputs[1][4 * group..][..4].copy_from_slice(&[y, y, y + 1, y + 1]);
        }
        let [positions, centres, coordinates] = inputs.as_chunks_mut::<4>().0 else {
            unreachable!("there are three")
        };
        for (axis, side) in [draw.width, draw.height].into_iter().enumerate() {
            for pixel in 0..self.pixels {
                let centre = positions[axis][pixel] as f32 + 0.5;
                centres[axis][pixel] = centre.to_bits();
                coordinates[axis][pixel] = (centre * (1.0 / side as f32)).to_bits();
            }
        }
        Mask::from_fn(self.pixels, |pixel| {
            (positions[0][pixel] as usize) < draw.width && (positions[1][pixel] as usize) < draw.height
        })
    }

    fn condition(&mut self, word: &ShaderWord) -> Mask {
        let Some(Control::If { condition, negated }) = &word.control else { return Mask::default() };
        let values = self.files.read(condition, 0, self.draw.constants(), &mut self.scratch[0]);
        Mask::from_fn(self.pixels, |pixel| (values[pixel] != 0) != *negated)
    }

    /// Leaves each component's values in `results`, from `first` on.
    fn compute(&mut self, operation: &Operation, first: usize, active: Mask, trace: &mut Trace) {
        let (pixels, sources) = (self.pixels, &operation.sources);
        let results = &mut self.results[first..][..operation.mask.len()];
        let (files, constants) = (&self.files, self.draw.constants());
        let [a, b, c] = &mut self.scratch[..] else { unreachable!("there are three") };
        let mut distinct = results.len();
        match operation.kind {
            Kind::Compute(function) => {
                distinct = if function.unit == Unit::Special { 1 } else { distinct };
                for (place, result) in results[..distinct].iter_mut().enumerate() {
                    let a = files.read(&sources[0], place, constants, a);
                    let b = sources.get(1).map_or(a, |source| files.read(source, place, constants, b));
                    let c = sources.get(2).map_or(a, |source| files.read(source, place, constants, c));
                    (function.kernel)(&mut result[..pixels], [a, b, c]);
                }
            }
            Kind::Dot => {
                distinct = 1;
                // Adding to -0 changes nothing.
                results[0].fill(SIGN);
                for place in 0..sources[0].components.len() {
                    let (a, b) = (
                        files.read(&sources[0], place, constants, a),
                        files.read(&sources[1], place, constants, b),
                    );
                    for ((sum, &a), &b) in results[0][..pixels].iter_mut().zip(a).zip(b) {
                        *sum = (f32::from_bits(*sum) + f32::from_bits(a) * f32::from_bits(b)).to_bits();
                    }
                }
            }
            Kind::LoadConstant => {
                let (base, indices) =
                    (sources[0].register.map_or(0, |it| it.index), files.read(&sources[1], 0, constants, a));
                for (result, &component) in results.iter_mut().zip(&sources[0].components) {
                    for (result, &index) in result[..pixels].iter_mut().zip(indices) {
                        let register = (i64::from(base) + i64::from(index as i32))
                            .clamp(0, constants.len() as i64 / 4 - 1);
                        *result = constants[4 * register as usize + component as usize];
                    }
                }
            }
            Kind::Read { filters, wraps } => {
                let mut coordinates =
                    [files.read(&sources[1], 0, constants, a), files.read(&sources[1], 1, constants, b)];
                let projected: [Plane; 2];
                if sources[1].components.len() == 3 {
                    let divisors = files.read(&sources[1], 2, constants, c);
                    let divided = |plane: &Plane, pixel: usize| {
                        (f32::from_bits(plane[pixel]) / f32::from_bits(divisors[pixel])).to_bits()
                    };
                    projected = coordinates.map(|plane| std::array::from_fn(|pixel| divided(plane, pixel)));
                    coordinates = projected.each_ref();
                }
                let image = self.draw.texture(sources[0].register.map_or(0, |it| it.index as usize));
                let read = if filters { Request::sample } else { Request::fetch };
                read(
                    &Request { image, pixels, active, coordinates },
                    self.memory,
                    wraps,
                    &sources[0].components,
                    results,
                    trace,
                );
            }
            Kind::Scatter(combine) => {
                for (place, values) in results.iter_mut().enumerate() {
                    *values = *files.read(&sources[1], place, constants, c);
                }
                let coordinates =
                    [files.read(&sources[0], 0, constants, a), files.read(&sources[0], 1, constants, b)];
                let image = self.draw.target(operation.dest.index as usize);
                Request { image, pixels, active, coordinates }.scatter(
                    self.memory,
                    combine,
                    &operation.mask,
                    results,
                    trace,
                );
            }
        }
        if operation.saturates {
            let values = results[..distinct].iter_mut().flat_map(|plane| &mut plane[..pixels]);
            values.for_each(|bits| *bits = saturate(f32::from_bits(*bits)).to_bits());
        }
        (distinct..results.len()).for_each(|place| results[place] = results[0]);
    }

    /// `enabled` has the pixels that are active, unless all are.
    fn write(&mut self, word: &ShaderWord, enabled: Option<&Plane>) {
        for (operation, results) in word.operations.iter().zip(self.results.chunks(4)) {
            let file = match (operation.kind, operation.dest.file) {
                (Kind::Scatter(_), _) => continue,
                (_, 'r') => &mut self.files.registers,
                _ => &mut self.files.outputs,
            };
            for (component, result) in operation.mask.iter().zip(results) {
                let plane = &mut file[4 * operation.dest.index as usize + component][..self.pixels];
                match enabled {
                    None => plane.copy_from_slice(&result[..self.pixels]),
                    Some(enabled) => plane
                        .iter_mut()
                        .zip(result)
                        .zip(enabled)
                        .for_each(|((old, new), on)| *old = new & on | *old & !on),
                }
            }
        }
    }

    /// Writes the outputs of the pixels that have not been discarded.
    fn retire(&mut self, kept: Mask, trace: &mut Trace) {
        trace.written = vec![0; trace.groups];
        for &unit in &self.draw.shader.targets {
            let (image, planes) = (self.draw.target(unit), &self.files.outputs[4 * unit..]);
            for pixel in (0..self.pixels).filter(|&pixel| kept.has(pixel)) {
                let texel =
                    image.at(self.files.inputs[0][pixel] as usize, self.files.inputs[1][pixel] as usize);
                for (channel, plane) in planes[..image.channels].iter().enumerate() {
                    store(self.memory, texel + channel * image.format.bytes(), image.format, plane[pixel]);
                }
                trace.written[pixel / 4] += image.texel_bytes() as u32;
            }
        }
    }

    fn snapshot(&self, word: &ShaderWord) -> Snapshot {
        let planes = |&register: &Register| {
            let first = 4 * register.index as usize;
            Some(match register.file {
                'c' => (
                    register,
                    std::array::from_fn(|component| [self.draw.constants()[first + component]; PIXELS]),
                ),
                file => (register, *self.files.named(file)?.get(first..)?.first_chunk()?),
            })
        };
        word.named.iter().filter_map(planes).collect()
    }
}

impl Files {
    fn named(&self, file: char) -> Option<&[Plane]> {
        match file {
            'r' => Some(&self.registers),
            'v' => Some(&self.inputs),
            'o' => Some(&self.outputs),
            _ => None,
        }
    }

    /// The component of a source at `place`. It is made in `scratch` unless it lies in a file as it is.
    fn read<'p>(
        &'p self,
        source: &Source,
        place: usize,
        constants: &[u32],
        scratch: &'p mut Plane,
    ) -> &'p Plane {
        let (kept, flipped) =
            (if source.absolute { !SIGN } else { !0 }, if source.negated { SIGN } else { 0 });
        let Some(register) = source.register else {
            scratch.fill(source.components[place]);
            return scratch;
        };
        let index = (4 * register.index + source.components[place]) as usize;
        match self.named(register.file) {
            None => scratch.fill(constants[index] & kept ^ flipped),
            Some(file) if !source.absolute && !source.negated => return &file[index],
            Some(file) => {
                scratch.iter_mut().zip(&file[index]).for_each(|(new, old)| *new = old & kept ^ flipped)
            }
        }
        scratch
    }
}
