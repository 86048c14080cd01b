//! Runs a legalised module in the plainest way, and checks each value against the range that the analysis gives it.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use mlang::program::{SizeId, Sizes};
use mmap_ir::*;

/// An image's pixels or a table's elements in reading order, or one element.
type Cells = Rc<[Literal]>;

enum Stop {
    Break(Vec<Cells>),
    Fault(String),
}

/// More instructions than any test needs: a loop that a pass has made endless fails and does not hang.
const MOST_STEPS: u32 = 2_000_000;

struct Evaluator<'a> {
    module: &'a Module,
    sizes: &'a Sizes,
    ranges: Ranges,
    inputs: &'a [Vec<Literal>],
    params: &'a [Vec<Literal>],
    values: SecondaryMap<Value, Cells>,
    steps: u32,
}

/// Each output's elements in reading order.
pub fn run(
    module: &Module,
    sizes: &Sizes,
    passes: &Passes,
    inputs: &[Vec<Literal>],
    params: &[Vec<Literal>],
) -> Result<Vec<Vec<Literal>>, String> {
    let ranges = Ranges::of(module, passes);
    let mut evaluator =
        Evaluator { module, sizes, ranges, inputs, params, values: SecondaryMap::new(), steps: 0 };
    let mut yields = match evaluator.block(&module.body) {
        Ok(yields) => yields.into_iter(),
        Err(Stop::Fault(fault)) => return Err(fault),
        Err(Stop::Break(_)) => unreachable!("the module has been verified"),
    };
    let interleaved = |port: &Port| {
        let planes: Vec<_> =
            yields.by_ref().take(if port.ty.is_image() { port.ty.elements() } else { 1 }).collect();
        (0..planes[0].len()).flat_map(|cell| planes.iter().map(move |plane| plane[cell])).collect()
    };
    Ok(module.outputs.iter().map(interleaved).collect())
}

/// The position inside `0..length` that stands for `position`, unless a constant does.
fn fold_back(position: i128, length: i128, border: Border) -> Option<i128> {
    let turned =
        |period: i128, turn: i128| position.rem_euclid(period).min(turn - position.rem_euclid(period));
    match border {
        Border::Nearest => Some(position.clamp(0, length - 1)),
        Border::Wrap => Some(position.rem_euclid(length)),
        Border::Reflect => Some(turned(2 * length, 2 * length - 1)),
        Border::Mirror => Some(turned((2 * length - 2).max(1), 2 * length - 2)),
        Border::Constant(_) => (0..length).contains(&position).then_some(position),
    }
}

fn combined(combine: Combine, terms: impl Iterator<Item = Literal>) -> Literal {
    terms.reduce(|a, b| combine.elem(a.kind()).fold(&[a, b])).unwrap()
}

impl Evaluator<'_> {
    fn length(&self, side: Side) -> usize {
        let given = || self.sizes[SizeId(side.number() / 2)][side.number() as usize % 2].into();
        side.length().unwrap_or_else(given) as usize
    }

    /// The width and the height of an image, or of a table as one row.
    fn extent(&self, ty: &Type) -> [usize; 2] {
        ty.size().map_or([ty.elements(), 1], |size| size.0.map(|side| self.length(side)))
    }

    fn extent_of(&self, value: Value) -> [usize; 2] {
        self.extent(&self.module.values[value].ty)
    }

    fn get_all(&self, values: &[Value]) -> Vec<Cells> {
        values.iter().map(|&value| self.values[value].clone()).collect()
    }

    fn set(&mut self, values: impl IntoIterator<Item = Value>, cells: Vec<Cells>) -> Result<(), Stop> {
        for (value, cells) in values.into_iter().zip(cells) {
            let range = self.ranges[value];
            if let Some(cell) = cells.iter().find(|&&cell| !range.contains(Range::of_literal(cell))) {
                return Err(Stop::Fault(format!("a value holds {cell}, outside its range {range}")));
            }
            self.values[value] = cells;
        }
        Ok(())
    }

    /// A single element stands for every cell.
    fn cell(&self, value: Value, cell: usize) -> Literal {
        self.values[value][cell % self.values[value].len()]
    }

    fn integer(&self, value: Value, cell: usize) -> i64 {
        self.cell(value, cell).integer().unwrap()
    }

    fn block(&mut self, block: &Block) -> Result<Vec<Cells>, Stop> {
        self.steps += 1 + block.insts.len() as u32;
        if self.steps > MOST_STEPS {
            return Err(Stop::Fault("a loop does not end".into()));
        }
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    self.set([*dest], vec![self.op(op, &self.module.values[*dest].ty)])?
                }
                InstKind::If { condition, then, otherwise, results } => {
                    let yields =
                        self.block(if self.integer(*condition, 0) == 1 { then } else { otherwise })?;
                    self.set(results.iter().copied(), yields)?;
                }
                InstKind::Loop(looped @ Loop { kind: LoopKind::Recurrence { axis, backward }, .. }) => {
                    self.recurrence(looped, *axis, *backward)?
                }
                InstKind::Loop(looped) => self.looped(looped)?,
                InstKind::Break { condition, values } if self.integer(*condition, 0) == 1 => {
                    return Err(Stop::Break(self.get_all(values)));
                }
                InstKind::Break { .. } => {}
                InstKind::Where { .. } => unreachable!("the module is legal"),
            }
        }
        Ok(self.get_all(&block.yields))
    }

    fn looped(&mut self, Loop { kind, carried, body }: &Loop) -> Result<(), Stop> {
        let mut state: Vec<_> = carried.iter().map(|carried| self.values[carried.init].clone()).collect();
        let (index, trips) = match *kind {
            LoopKind::Counted { index, start, end } => {
                (Some(index), self.integer(start, 0)..self.integer(end, 0))
            }
            _ => (None, 0..i64::MAX),
        };
        for trip in trips {
            self.set(index, vec![[Literal::Int(trip)].into()])?;
            self.set(carried.iter().map(|carried| carried.current), state)?;
            state = match self.block(body) {
                Err(Stop::Break(given)) => {
                    return self.set(carried.iter().map(|carried| carried.result), given);
                }
                next => next?,
            };
        }
        self.set(carried.iter().map(|carried| carried.result), state)
    }

    /// Settles one column or row at a time. The body runs on whole images, whose other pixels keep their first values.
    fn recurrence(
        &mut self,
        Loop { carried, body, .. }: &Loop,
        axis: Axis,
        backward: bool,
    ) -> Result<(), Stop> {
        let firsts = Vec::from_iter(carried.iter().map(|carried| self.values[carried.init].to_vec()));
        let ([width, height], mut results) = (self.extent_of(carried[0].init), firsts.clone());
        let (length, stride) = if axis == Axis::X { (width, 1) } else { (height, width) };
        for count in 1..length {
            let place = if backward { length - 1 - count } else { count };
            let line = || (0..width * height).filter(|cell| cell / stride % length == place);
            let mut previous = firsts.clone();
            for (previous, results) in previous.iter_mut().zip(&results) {
                line().for_each(|cell| {
                    previous[cell] = results[if backward { cell + stride } else { cell - stride }]
                });
            }
            self.set(
                carried.iter().map(|carried| carried.current),
                previous.into_iter().map(Cells::from).collect(),
            )?;
            for (results, next) in results.iter_mut().zip(self.block(body)?) {
                line().for_each(|cell| results[cell] = next[cell]);
            }
        }
        self.set(carried.iter().map(|carried| carried.result), results.into_iter().map(Cells::from).collect())
    }

    fn op(&self, op: &Op, ty: &Type) -> Cells {
        let [width, height] = self.extent(ty);
        let cells = 0..width * height;
        match *op {
            Op::Grow { seed, allowed, diagonal } => {
                let labels = self.labels(allowed, diagonal);
                let seeded: Vec<_> =
                    cells.filter(|&cell| self.integer(seed, cell) == 1).map(|cell| labels[cell]).collect();
                labels.iter().map(|label| Literal::Bool(*label != 0 && seeded.contains(label))).collect()
            }
            Op::Label { mask, diagonal } => {
                self.labels(mask, diagonal).into_iter().map(Literal::Int).collect()
            }
            Op::Scatter { combine, value, x, y } => {
                self.bins(combine, Some(value), x, cells.len(), |pixel| {
                    let [x, y] = [x, y].map(|position| self.integer(position, pixel));
                    assert!(
                        (0..width as i64).contains(&x) && (0..height as i64).contains(&y),
                        "a scatter is confined"
                    );
                    y * width as i64 + x
                })
            }
            Op::Histogram { combine, source, weight, .. } => {
                self.bins(combine, weight, source, cells.len(), |pixel| self.integer(source, pixel))
            }
            _ => cells.map(|cell| self.element(op, ty, cell)).collect(),
        }
    }

    /// Sorts the terms of an image like `model` into bins that start from 0.
    fn bins(
        &self,
        combine: Combine,
        terms: Option<Value>,
        model: Value,
        count: usize,
        bin: impl Fn(usize) -> i64,
    ) -> Cells {
        let mut bins = vec![Literal::Int(0); count];
        for pixel in 0..self.values[model].len() {
            if let Some(bin) = usize::try_from(bin(pixel)).ok().and_then(|bin| bins.get_mut(bin)) {
                let term = terms.map_or(Literal::Int(1), |terms| self.cell(terms, pixel));
                *bin = combined(combine, [*bin, term].into_iter());
            }
        }
        bins.into()
    }

    fn element(&self, op: &Op, ty: &Type, cell: usize) -> Literal {
        let [width, _] = self.extent(ty);
        let clamped = |index, length: usize| self.integer(index, cell).clamp(0, length as i64 - 1) as usize;
        match *op {
            Op::Const(ref literals) => literals[cell],
            Op::Input { index, element: None } => self.inputs[index][cell],
            Op::Input { index, element: Some(element) } => {
                self.inputs[index][cell * self.module.inputs[index].ty.elements() + element as usize]
            }
            Op::Param { index } => self.params[index][cell],
            Op::Side(side) => Literal::Int(self.length(side) as i64),
            Op::Coordinate(axis) => Literal::Int([cell % width, cell / width][axis as usize] as i64),
            Op::Elem(elem, ref operands) => {
                let operand = |position: usize| self.cell(operands[position.min(operands.len() - 1)], cell);
                elem.fold(&[0, 1, 2].map(operand)[..operands.len()])
            }
            Op::Splat(value) => self.cell(value, cell),
            Op::Array(ref items) => self.cell(items[cell], 0),
            Op::Index { array, index } => self.values[array][clamped(index, self.values[array].len())],
            Op::Insert { array, index, item } => {
                self.cell(if self.integer(index, 0) == cell as i64 { item } else { array }, cell)
            }
            Op::Reshape(source) => self.values[source][cell],
            Op::Slice { table, start } => self.values[table][self.integer(start, 0) as usize + cell],
            Op::Shift { source, dx, dy, border } => {
                self.neighbour(source, cell, [dx, dy].map(|offset| self.integer(offset, 0)), border)
            }
            Op::Template { filter, source, ref taps, border } => {
                let pixel = |tap: &Tap| self.neighbour(source, cell, [tap.dx, tap.dy].map(i64::from), border);
                let under = taps.iter().map(pixel);
                match filter {
                    Filter::Linear => taps::sum_order(taps).fold(
                        &mut (),
                        &|_, tap| Elem::Mul.fold(&[pixel(tap), tap.weight]),
                        &|_, a, b| Elem::Add.fold(&[a, b]),
                    ),
                    Filter::Min => combined(Combine::Min, under),
                    Filter::Max => combined(Combine::Max, under),
                    Filter::Median => {
                        let mut sorted: Vec<_> = under.collect();
                        sorted.sort_by_key(|pixel| pixel.integer());
                        sorted[sorted.len() / 2]
                    }
                }
            }
            Op::At { source, x, y, border } => {
                self.neighbour(source, 0, [x, y].map(|it| self.integer(it, cell)), border)
            }
            Op::Sample { .. } => unreachable!("M has no filtered reads"),
            Op::Reduce { combine, source } => combined(combine, self.values[source].iter().copied()),
            Op::Scan { combine, source, axis, backward } => {
                let (row, all) = (width, &self.values[source]);
                let line = |cell: usize| if axis == Axis::X { cell / row } else { cell % row };
                let passed = if backward { cell..all.len() } else { 0..cell + 1 };
                combined(combine, passed.filter(|&other| line(other) == line(cell)).map(|other| all[other]))
            }
            _ => unreachable!("`{op}` is not legal"),
        }
    }

    fn neighbour(&self, source: Value, cell: usize, [dx, dy]: [i64; 2], border: Border) -> Literal {
        let [width, height] = self.extent_of(source).map(|side| side as i128);
        let x = fold_back(cell as i128 % width + i128::from(dx), width, border);
        let y = fold_back(cell as i128 / width + i128::from(dy), height, border);
        match x.zip(y) {
            Some((x, y)) => self.cell(source, (y * width + x) as usize),
            None => self.cell(border.constant().unwrap(), 0),
        }
    }

    fn labels(&self, mask: Value, diagonal: bool) -> Vec<i64> {
        let (width, mut count) = (self.extent_of(mask)[0], 0);
        let mut labels = vec![0; self.values[mask].len()];
        let touch = |a: usize, b: usize| {
            let (across, down) = ((a % width).abs_diff(b % width), (a / width).abs_diff(b / width));
            (if diagonal { across.max(down) } else { across + down }) == 1
        };
        for first in 0..labels.len() {
            let mut pending = vec![first];
            while let Some(cell) = pending.pop() {
                if labels[cell] == 0 && self.integer(mask, cell) == 1 {
                    count += i64::from(cell == first);
                    labels[cell] = count;
                    pending.extend((0..labels.len()).filter(|&other| touch(cell, other)));
                }
            }
        }
        labels
    }
}
