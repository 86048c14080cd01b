//! The values that a program names, with what the compiler proves of them.

use mlang::{Holder, Kind, Named};

use super::Place;
use crate::{Element, Error, Passes, Port, Program, Size, Sizes, Target, sizes};

/// An `input`, `param`, `output`, `const`, `let` or `var`. One in a function has an entry for each call.
#[derive(Clone)]
pub struct Name {
    /// An integer `let` has the narrowest element that holds its range.
    pub port: Port,
    /// If it is an image.
    pub size: Option<Size>,
    pub place: Place,
    /// The least and greatest integer that a `let` can hold for any input, and the bits that this takes.
    pub proved: Option<([i64; 2], u32)>,
}

/// In the order of the source, with functions inlined.
pub fn names(program: &Program, sizes: &Sizes) -> Result<Vec<Name>, Error> {
    let typed = &*program.typed;
    let sizes = sizes::resolve(typed, &sizes.options(Target::reference(), &program.interface().inputs))?;
    let (module, values) = ir::lower_values(typed, &sizes);
    let ranges = ir::Ranges::of(&module, &Passes::all().0);
    let name = |Named { name, span, holder, .. }: &Named| {
        let of_kind = |kind, range: Option<ir::Range>| match kind {
            Kind::Int => (range.unwrap_or(ir::Range::FULL).storage().to_string(), range),
            _ => (mlang::Storage::widest(kind).name().into(), None),
        };
        let ((element, range), shape, size) = match holder {
            Holder::Constant(data) => {
                (of_kind(data.kind(), super::preview::integer_range(data)), data.axes(), None)
            }
            Holder::Value(id) => {
                let (ty, range) = (&typed.value(*id).ty, values[id.index()].map(|value| ranges[value]));
                (of_kind(ty.kind, range), &ty.shape[..], typed.value(*id).size)
            }
            Holder::Variable(id) => {
                let ty = &typed.variable(*id).ty;
                ((ty.storage.name().into(), None), &ty.shape[..], typed.variable(*id).size)
            }
        };
        Name {
            port: Port::new(name, Element::named(&element), shape, size.is_some()),
            size: size.map(|id| Size::of(sizes[id])),
            place: Place::of(typed, *span),
            proved: range.map(|range| ([range.min, range.max], range.bits())),
        }
    };
    Ok(typed.names.iter().map(name).collect())
}

/// The name and the text of each file, the main one first.
pub fn source_files(program: &Program) -> impl Iterator<Item = (&str, &str)> {
    program.typed.sources.files().iter().map(|file| (file.name.as_str(), file.text.as_str()))
}
