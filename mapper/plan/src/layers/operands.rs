//! Makes a layer of a candidate: finds its weights in one table, and the steps that all its channels share.

use std::sync::Arc;

use ir::{Elem, Formula, Kind, Layer, Level, Literal, Op, Operand, Product, Range, Type, Value};
use smallvec::SmallVec;

use super::editor::Editor;
use super::grouping::Candidate;

/// Weights that lie in no table are copied into one by code for each, so there may be only so many.
const MOST_LISTED_WEIGHTS: usize = 1024;
const LONGEST_FORMULA: usize = 48;

struct Maker<'e, 'm> {
    editor: &'e mut Editor<'m>,
    run: u32,
    depth: u32,
    parameters: Vec<Value>,
}

/// Replaces the candidate's results by the channels of a layer, if it can.
pub fn make_layer(editor: &mut Editor, candidate: &Candidate) -> Option<()> {
    let (Candidate { groups, sums, reads, border, .. }, first) = (candidate, &candidate.sums[0]);
    let entry = editor.entries[first.value].clone();
    let mut maker = Maker { editor, run: entry.run, depth: entry.depth, parameters: Vec::new() };
    let outputs = sums.len() / *groups as usize;
    let (weights, places, [output_step, group_step]) = maker.weights(candidate, outputs)?;
    let terms = reads.iter().zip(places).map(|(&(input, dx, dy), weight)| Product { input, dx, dy, weight });
    let level =
        |(level, &(count, _)): (usize, &(u32, _))| Level { count, start: maker.start(candidate, level) };
    let levels = first.levels.iter().enumerate().map(level).collect();
    let factors =
        maker.editor.range_of(&Vec::from_iter(candidate.sources.iter().copied().chain(border.constant())));
    let border = border.map(|fill| maker.parameter(&[fill]));
    let (before, sources) = maker.before(&candidate.sources);
    let values = Vec::from_iter(sums.iter().map(|sum| sum.value));
    let has_rest = sums.iter().any(|sum| !sum.rest.is_empty());
    let (after, results) = if has_rest { (Formula::default(), values) } else { maker.after(&values) };

    let (groups, inputs, outputs) = (*groups, sources.len() as u32 / groups, outputs as u32);
    let terms = terms.collect();
    let layer = Layer {
        groups,
        inputs,
        outputs,
        terms,
        output_step,
        group_step,
        levels,
        border,
        before,
        after,
        factors,
    };
    let operands = [&sources[..], &[weights], &maker.parameters].concat();
    let ty = editor.ty(results[0]).clone();
    let whole = Type { shape: [sums.len() as u32][..].into(), ..ty };
    let layer = editor.add(Op::Layer { layer: Arc::new(layer), operands }, whole, Range::FULL);
    editor.entries[layer].origin = entry.origin;
    for ((sum, &result), channel) in sums.iter().zip(&results).zip(0..) {
        let without = |range, &(sign, rest): &(Elem, Value)| {
            (if sign == Elem::Add { Elem::Sub } else { Elem::Add }).range(&[range, editor.ranges[rest]])
        };
        let mut op =
            Op::Channel { layer, channel, range: sum.rest.iter().fold(editor.ranges[result], without) };
        for &(sign, rest) in &sum.rest {
            op = Op::Elem(sign, [editor.add(op, ty.clone(), Range::FULL), rest][..].into());
        }
        editor.entries[result].op = Some(op);
    }
    Some(())
}

impl Maker<'_, '_> {
    /// The table, the places of the first sum's weights in it, and the steps to the next output and the next group.
    fn weights(&mut self, candidate: &Candidate, outputs: usize) -> Option<(Value, Vec<i32>, [i32; 2])> {
        let all = Vec::from_iter(candidate.sums.iter().flat_map(|sum| &sum.terms).map(|term| term.weight));
        let count = candidate.reads.len();
        let evenly_spaced = |(table, places): (Value, Vec<i32>)| {
            let step = |sums: usize| places.get(sums * count).map_or(0, |place| place - places[0]);
            let steps = [if outputs > 1 { step(1) } else { 0 }, step(outputs)];
            let follows = |(sum, own): (usize, &[i32])| {
                let distance = (sum % outputs) as i32 * steps[0] + (sum / outputs) as i32 * steps[1];
                own.iter().zip(&places).all(|(&place, &first)| place == first + distance)
            };
            places.chunks(count).enumerate().all(follows).then(|| (table, places[..count].to_vec(), steps))
        };
        self.in_table(&all).and_then(evenly_spaced).or_else(|| {
            let is_shared = all.chunks(count * outputs).all(|group| *group == all[..group.len()]);
            let listed = if is_shared { &all[..count * outputs] } else { &all[..] };
            let is_constant = listed.iter().all(|&weight| self.editor.literal(weight).is_some());
            let table =
                (is_constant || listed.len() <= MOST_LISTED_WEIGHTS).then(|| self.editor.table(listed))?;
            evenly_spaced((table, (0..all.len()).map(|place| (place % listed.len()) as i32).collect()))
        })
    }

    /// A table that holds some scalars, and their places. A function of elements becomes a function of their table.
    fn in_table(&mut self, scalars: &[Value]) -> Option<(Value, Vec<i32>)> {
        if let &Op::Index { array: table, .. } = self.editor.op(scalars[0])? {
            let last = self.editor.ty(table).elements() as i64 - 1;
            let place = |&scalar: &Value| match *self.editor.op(scalar)? {
                Op::Index { array, index } if array == table => {
                    Some(self.editor.integer(index)?.clamp(0, last) as i32)
                }
                _ => None,
            };
            return Some((table, scalars.iter().map(place).collect::<Option<_>>()?));
        }
        let (elem, columns) = self.alike(scalars)?;
        let (mut operands, mut places) = (Vec::new(), None::<(usize, Vec<i32>)>);
        for column in columns {
            if column.iter().all(|&it| it == column[0]) {
                operands.push(column[0]);
                continue;
            }
            let (table, own) = self.in_table(&column)?;
            let own = (self.editor.ty(table).elements(), own);
            operands.push((*places.get_or_insert_with(|| own.clone()) == own).then_some(table)?);
        }
        places.map(|(_, places)| (self.editor.compute(self.run, elem, &operands), places))
    }

    /// If one element-wise operation gives each of some values: that, and each operand of them all.
    fn alike(&self, values: &[Value]) -> Option<(Elem, Vec<Vec<Value>>)> {
        let (elem, first) = self.editor.elem(values[0])?;
        let column = |place: usize| {
            let operand = |&value: &Value| {
                let operand = self.editor.elem(value).filter(|own| own.0 == elem)?.1[place];
                (self.editor.ty(operand) == self.editor.ty(first[place])).then_some(operand)
            };
            values.iter().map(operand).collect()
        };
        Some((elem, (0..first.len()).map(column).collect::<Option<_>>()?))
    }

    /// The parameter that has one of these scalars for each channel.
    fn parameter(&mut self, scalars: &[Value]) -> u32 {
        let is_shared = scalars.iter().all(|&scalar| scalar == scalars[0]);
        let value = if is_shared { scalars[0] } else { self.editor.table(scalars) };
        self.parameters.push(value);
        self.parameters.len() as u32 - 1
    }

    fn start(&mut self, candidate: &Candidate, level: usize) -> Option<u32> {
        let starts = || candidate.sums.iter().map(|sum| sum.levels[level].1);
        let is_float = self.editor.ty(starts().flatten().next()?).kind == Kind::Float;
        // Adding to -0 changes nothing, not even the sign of a zero.
        let nothing =
            self.editor.constant(self.run, if is_float { Literal::float(-0.0) } else { Literal::Int(0) });
        Some(self.parameter(&Vec::from_iter(starts().map(|start| start.unwrap_or(nothing)))))
    }

    /// The steps that lead to the sources from images that are in memory anyway, and those images.
    fn before(&mut self, sources: &[Value]) -> (Formula, Vec<Value>) {
        let (mut steps, mut images) = (Vec::new(), sources.to_vec());
        while let Some((elem, columns)) = self.alike(&images).filter(|_| steps.len() < LONGEST_FORMULA)
            && let Some(place) =
                self.editor.only_image(&Vec::from_iter(columns.iter().map(|column| column[0])))
        {
            images.clone_from(&columns[place]);
            steps.push((elem, columns, place));
        }
        let is_stored =
            |&image: &Value| matches!(self.editor.op(image), Some(Op::Input { .. } | Op::Channel { .. }));
        if !images.iter().all(is_stored) || self.editor.ty(images[0]).kind == Kind::Bool {
            return (Formula::default(), sources.to_vec());
        }
        let step = |((elem, columns, image), done): ((Elem, Vec<Vec<Value>>, usize), u32)| {
            let operand = |(place, column): (usize, &Vec<Value>)| {
                if place == image { Operand::After(done) } else { Operand::Parameter(self.parameter(column)) }
            };
            (elem, columns.iter().enumerate().map(operand).collect())
        };
        (Formula(steps.into_iter().rev().zip(0..).map(step).collect()), images)
    }

    /// The longest run of steps that every sum goes through, of which nothing else needs any but the last.
    fn after(&mut self, sums: &[Value]) -> (Formula, Vec<Value>) {
        let chains: Vec<Vec<Value>> = sums.iter().map(|&sum| self.followers(sum)).collect();
        let values =
            |step: usize| chains.iter().map(|chain| chain.get(step).copied()).collect::<Option<Vec<_>>>();
        let (mut steps, mut length) = (Vec::new(), 0);
        while let Some((elem, columns)) = values(steps.len() + 1).and_then(|values| self.alike(&values)) {
            let earlier =
                |column: &Vec<Value>| (0..=steps.len()).find(|&step| values(step).as_ref() == Some(column));
            let operands: SmallVec<[_; 3]> =
                columns.into_iter().map(|column| (earlier(&column), column)).collect();
            if operands.iter().any(|(step, column)| step.is_none() && self.editor.is_image(column[0])) {
                break;
            }
            steps.push((elem, operands));
            let reads =
                |step| steps.iter().flat_map(|it| &it.1).filter(|it| it.0 == Some(step)).count() as u32;
            let is_private =
                |step: usize| chains.iter().all(|chain| self.editor.entries[chain[step]].uses == reads(step));
            if (0..steps.len()).all(is_private) && self.editor.ty(chains[0][steps.len()]).kind != Kind::Bool {
                length = steps.len();
            }
        }
        let mut operand = |(step, column): (Option<usize>, Vec<Value>)| {
            step.map_or_else(
                || Operand::Parameter(self.parameter(&column)),
                |step| Operand::After(step as u32),
            )
        };
        let steps = steps
            .into_iter()
            .take(length)
            .map(|(elem, all)| (elem, all.into_iter().map(&mut operand).collect()));
        (Formula(steps.collect()), chains.iter().map(|chain| chain[length]).collect())
    }

    /// A sum, and in program order what is computed from it and from scalars that are known before it.
    fn followers(&self, sum: Value) -> Vec<Value> {
        let (mut chain, entries) = (vec![sum], &self.editor.entries);
        while chain.len() <= LONGEST_FORMULA {
            let is_known = |operand: &Value| {
                chain.contains(operand)
                    || !self.editor.is_image(*operand) && entries[*operand].depth < self.depth
            };
            let follows = |reader: &Value| {
                let is_free =
                    entries[*reader].run == self.run && !entries[*reader].is_term && !chain.contains(reader);
                // Large angles are reduced by a branch for the whole image.
                let is_plain = |(elem, operands): (Elem, &[Value])| {
                    elem != Elem::ReduceAngle && operands.iter().all(is_known)
                };
                is_free && self.editor.elem(*reader).is_some_and(is_plain)
            };
            let Some(next) = chain.iter().flat_map(|&it| &entries[it].readers).copied().filter(follows).min()
            else {
                break;
            };
            chain.push(next);
        }
        chain
    }
}
