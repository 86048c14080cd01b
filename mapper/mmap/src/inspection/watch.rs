//! The named values of a run of the reference interpreter. A machine never holds most of them, as its code is fused.

use std::collections::HashMap;

use mlang::program::{Block, Statement, StatementKind, VariableId};
use mlang::{Data, Holder, Live, Observer};

use super::Name;
use super::films::{Camera, Film, Growth};
use super::preview::{self, Preview, sampling_step};
use crate::{Arguments, Array, Error, Number, Program, Run, Sizes, interpreter};

const MOST_LOCALS: usize = 96;
/// For the previews of all of them together, and of any one.
const MOST_ELEMENTS: [usize; 2] = [8 << 20, 2 << 20];

/// A `let` or a `var`, as it last was.
pub struct Local {
    pub name: Name,
    pub preview: Preview,
    /// The least and greatest of its elements, over the whole image and each time that a `let` was computed.
    pub range: [Number; 2],
    /// The bits that an integer or a bool in this range takes.
    pub bits: Option<u32>,
}

pub struct Watched {
    pub run: Run,
    /// For each group of names that was asked for: the one that was computed last, and its whole value.
    pub wholes: Vec<Option<(usize, Array)>>,
    pub locals: Vec<Local>,
    /// How many more there are.
    pub omitted: usize,
    pub films: Vec<Film>,
    pub growths: Vec<Growth>,
}

/// Interprets `program`, whose [`names`](super::names) are given, and keeps one value for each group of their indices.
/// Without `previews`, there are no locals, films or growths.
pub fn watch(
    program: &Program,
    sizes: &Sizes,
    arguments: &Arguments,
    names: &[Name],
    groups: &[Vec<usize>],
    previews: bool,
) -> Result<Watched, Error> {
    arguments.check(program.interface(), sizes)?;
    let typed = &*program.typed;
    let mut locals: Vec<usize> =
        (0..names.len()).filter(|&name| previews && typed.names[name].is_local).collect();
    let omitted = locals.drain(locals.len().min(MOST_LOCALS)..).count();
    let images = locals.iter().filter(|&&name| names[name].port.is_image).count();
    let most_elements = (MOST_ELEMENTS[0] / images.max(1)).min(MOST_ELEMENTS[1]);
    let step =
        |Name { port, size, .. }: &Name| size.map_or(1, |size| sampling_step(port, size, most_elements));
    let previewed = |&name: &usize| (name, step(&names[name]), None);
    let mut watcher = Watcher {
        wanted: HashMap::new(),
        wholes: vec![None; groups.len()],
        previews: locals.iter().map(previewed).collect(),
        camera: previews.then(|| Camera::new(typed, names)),
    };
    let wholes = groups
        .iter()
        .enumerate()
        .flat_map(|(at, group)| group.iter().map(move |&name| (name, Use::Whole(at))));
    for (name, purpose) in wholes.chain(locals.iter().enumerate().map(|(at, &name)| (name, Use::Preview(at))))
    {
        match &typed.names[name].holder {
            Holder::Constant(data) => watcher.keep(name, purpose, data),
            Holder::Value(id) => watcher.wanted.entry(Key::Value(id.0)).or_default().push((name, purpose)),
            Holder::Variable(id) => {
                watcher.wanted.entry(Key::Variable(id.0)).or_default().push((name, purpose))
            }
        }
    }
    let run = interpreter::run(typed, sizes.main(), arguments, &mut watcher)?;

    let whole = |(name, data): (usize, Data)| Ok((name, Array::narrow(&data, names[name].port.element)?));
    let local = |(name, step, seen): Previewed| {
        let ((data, range), name) = (seen?, names[name].clone());
        let bits = (!matches!(data, Data::F32(_)))
            .then(|| ir::Range::new(range[0].to_i64(), range[1].to_i64()).bits());
        Some(Preview::new(&data, &name, step).map(|preview| Local { name, preview, range, bits }))
    };
    let (films, growths) = watcher.camera.map(Camera::develop).transpose()?.unwrap_or_default();
    Ok(Watched {
        run,
        wholes: watcher
            .wholes
            .into_iter()
            .map(|kept| kept.map(whole).transpose())
            .collect::<Result<_, Error>>()?,
        locals: watcher.previews.into_iter().filter_map(local).collect::<Result<_, _>>()?,
        omitted,
        films,
        growths,
    })
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Value(u32),
    Variable(u32),
}

/// An index into the watcher's `wholes` or `previews`.
#[derive(Clone, Copy)]
enum Use {
    Whole(usize),
    Preview(usize),
}

/// A name, its sampling step, and its latest pixels with its range so far.
type Previewed = (usize, usize, Option<(Data, [Number; 2])>);

struct Watcher<'a> {
    wanted: HashMap<Key, Vec<(usize, Use)>>,
    wholes: Vec<Option<(usize, Data)>>,
    previews: Vec<Previewed>,
    camera: Option<Camera<'a>>,
}

impl Watcher<'_> {
    fn see(&mut self, key: Key, data: &Data) {
        for (name, purpose) in self.wanted.get(&key).cloned().unwrap_or_default() {
            self.keep(name, purpose, data);
        }
    }

    fn keep(&mut self, name: usize, purpose: Use, data: &Data) {
        match purpose {
            Use::Whole(at) => self.wholes[at] = Some((name, data.clone())),
            Use::Preview(at) => {
                let (_, step, seen) = &mut self.previews[at];
                *seen = Some((
                    preview::sample(data, *step),
                    range_of(data, seen.as_ref().map(|(_, range)| *range)),
                ));
            }
        }
    }
}

impl Observer for Watcher<'_> {
    fn round(&mut self, body: &Block, live: Live) {
        self.camera.iter_mut().for_each(|camera| camera.round(body, live));
    }

    fn executed(&mut self, statement: &Statement, live: Live) {
        self.camera.iter_mut().for_each(|camera| camera.executed(statement, live));
        // A loop's index has no statement of its own, and a `let` may stand for it.
        if let StatementKind::Define { result: id, .. } | StatementKind::For { index: id, .. } =
            statement.kind
            && let Some(data) = &live.values[id.index()]
        {
            self.see(Key::Value(id.0), data);
        }
    }

    fn ended(&mut self, variable: VariableId, data: Data) {
        self.see(Key::Variable(variable.0), &data);
    }
}

/// The range of `data` together with an `earlier` one. It leaves out NaN, unless there is nothing else.
fn range_of(data: &Data, earlier: Option<[Number; 2]>) -> [Number; 2] {
    fn widen<T: Copy>(
        array: &mlang::Array<T>,
        earlier: Option<[T; 2]>,
        least: impl Fn(T, T) -> T,
        most: impl Fn(T, T) -> T,
    ) -> [T; 2] {
        let first = *array.first().expect("no axis has the length 0");
        array
            .fold(earlier.unwrap_or([first; 2]), |[low, high], &value| [least(low, value), most(high, value)])
    }
    match data {
        Data::Bool(array) => {
            widen(array, earlier.map(|ends| ends.map(|end| end.to_i64() != 0)), bool::min, bool::max)
                .map(Number::Bool)
        }
        Data::Int(array) => widen(array, earlier.map(|ends| ends.map(Number::to_i64)), i64::min, i64::max)
            .map(Number::Integer),
        Data::F32(array) => {
            widen(array, earlier.map(|ends| ends.map(|end| end.to_f64() as f32)), f32::min, f32::max)
                .map(|end| Number::Float(end.into()))
        }
    }
}
