//! Arrays as lists of elements or as flat tables, and the array operations on either.

use std::rc::Rc;

use crate::build::Builder;
use crate::{Affine, Axis, Border, Elem, Kind, Literal, Op, Range, Size, Type, Value};

/// Scalar arrays with more elements than this are tables, on which the code does not grow with the length.
const MOST_SPLIT_SCALARS: usize = 16;
/// A table with more elements than this is rearranged as an image, and not by the scalar unit.
const MOST_REARRANGED: usize = 1024;

/// The elements of a value in reading order.
#[derive(Clone)]
pub(super) enum Parts {
    /// Each is a scalar or an image, whatever the whole was.
    Elements(Rc<[Value]>),
    Table(Value),
}

impl FromIterator<Value> for Parts {
    fn from_iter<T: IntoIterator<Item = Value>>(elements: T) -> Self {
        Self::Elements(elements.into_iter().collect())
    }
}

pub(super) fn is_table(ty: &Type) -> bool {
    !ty.is_image() && ty.elements() > MOST_SPLIT_SCALARS
}

impl Builder {
    fn length(&self, parts: &Parts) -> usize {
        match parts {
            Parts::Elements(elements) => elements.len(),
            Parts::Table(table) => self.ty(*table).elements(),
        }
    }

    /// One element. A single element stands for all.
    pub(super) fn element(&mut self, parts: &Parts, position: usize) -> Value {
        match *parts {
            Parts::Elements(ref elements) => elements[position % elements.len()],
            Parts::Table(table) => match self.graph.op(table) {
                Some(Op::Const(literals)) => self.literal(literals[position]),
                _ => {
                    let index = self.int(position as i64);
                    self.index(table, index)
                }
            },
        }
    }

    /// The table of all the elements, which are scalars.
    pub(super) fn table(&mut self, parts: &Parts) -> Value {
        match parts {
            Parts::Table(table) => *table,
            Parts::Elements(elements) => {
                let ty = Type::table(self.graph.kind(elements[0]), elements.len());
                self.typed(Op::Array(elements.to_vec()), &ty)
            }
        }
    }

    fn insert(&mut self, array: Value, index: Value, item: Value) -> Value {
        self.typed(Op::Insert { array, index, item }, &self.ty(array).clone())
    }

    fn zeros(&mut self, ty: &Type) -> Value {
        let zero = self.literal(Literal::zero(ty.kind));
        self.spread(zero, &Type::table(ty.kind, ty.elements()))
    }

    /// A table that a loop fills.
    pub(super) fn tabulate(&mut self, ty: &Type, element: impl FnOnce(&mut Self, Value) -> Value) -> Parts {
        let zeros = self.zeros(ty);
        Parts::Table(self.fold(0..ty.elements(), (zeros, Range::FULL), |builder, table, index| {
            let item = element(builder, index);
            builder.insert(table, index, item)
        }))
    }

    /// The table with `parts` written from `start` on, as far as they fall inside it.
    pub(super) fn write(&mut self, table: Value, start: Value, parts: &Parts) -> Value {
        match *parts {
            Parts::Elements(ref elements) => {
                elements.iter().zip(0..).fold(table, |table, (&item, offset)| {
                    let index = self.with_int(Elem::Add, start, offset);
                    self.insert(table, index, item)
                })
            }
            Parts::Table(source) => {
                self.fold(0..self.length(parts), (table, Range::FULL), |builder, table, offset| {
                    let (index, item) =
                        (builder.binary(Elem::Add, start, offset), builder.index(source, offset));
                    builder.insert(table, index, item)
                })
            }
        }
    }

    /// The array of type `ty` with these items.
    pub(super) fn concatenate(&mut self, items: &[Parts], ty: &Type) -> Parts {
        let stride = ty.item().elements();
        if !is_table(ty) || !is_table(&ty.item()) {
            let elements =
                (0..ty.elements()).map(|at| self.element(&items[at / stride], at % stride)).collect();
            return if is_table(ty) { Parts::Table(self.table(&elements)) } else { elements };
        }
        let zeros = self.zeros(ty);
        Parts::Table(items.iter().enumerate().fold(zeros, |table, (position, item)| {
            let start = self.int((position * stride) as i64);
            self.write(table, start, item)
        }))
    }

    /// The item at the clamped `index` of an array of type `ty`.
    pub(super) fn item(&mut self, array: &Parts, ty: &Type, index: Value) -> Parts {
        let (last, stride) = (i64::from(ty.shape[0]) - 1, ty.item().elements());
        let is_row = is_table(&ty.item()) && !self.ty(index).is_image();
        if let Some(position) = self.graph.integer(index).filter(|_| !is_row) {
            let start = position.clamp(0, last) as usize * stride;
            return (start..start + stride).map(|position| self.element(array, position)).collect();
        }
        if let Parts::Elements(elements) = array
            && elements.iter().any(|&element| self.ty(element).is_image())
        {
            return self.choose_item(elements, stride, index);
        }
        let table = self.table(array);
        if stride == 1 {
            return Parts::from_iter([self.index(table, index)]);
        }
        let clamped = self.clamp(index, Range::new(0, last));
        let start = self.with_int(Elem::Mul, clamped, stride as i64);
        if is_row {
            return Parts::Table(self.typed(Op::Slice { table, start }, &Type::table(ty.kind, stride)));
        }
        let element = |offset| {
            let index = self.with_int(Elem::Add, start, offset);
            self.index(table, index)
        };
        (0..stride as i64).map(element).collect()
    }

    /// Images are not in a table, so an index chooses among them.
    fn choose_item(&mut self, elements: &[Value], stride: usize, index: Value) -> Parts {
        let mut chosen = elements[..stride].to_vec();
        for (item, position) in elements.chunks(stride).zip(0..).skip(1) {
            let position = self.int(position);
            let reached = self.binary(Elem::Le, position, index);
            chosen
                .iter_mut()
                .zip(item)
                .for_each(|(chosen, &element)| *chosen = self.select(reached, element, *chosen));
        }
        chosen.into_iter().collect()
    }

    /// An array of type `ty` that is not a table, with the item at `index` replaced.
    pub(super) fn replace_item(&mut self, array: &Parts, ty: &Type, index: Value, item: &Parts) -> Parts {
        let (stride, known) = (ty.item().elements(), self.graph.integer(index));
        let element = |position: usize| {
            let (old, new) = (self.element(array, position), self.element(item, position % stride));
            let holder = (position / stride) as i64;
            match known {
                Some(index) => {
                    if index == holder {
                        new
                    } else {
                        old
                    }
                }
                None => {
                    let here = self.with_int(Elem::Eq, index, holder);
                    self.select(here, new, old)
                }
            }
        };
        (0..ty.elements()).map(element).collect()
    }

    /// The transpose, whose type is `ty`.
    pub(super) fn transpose(&mut self, matrix: &Parts, ty: &Type) -> Parts {
        let (rows, columns) = (ty.shape[0] as usize, ty.shape[1] as usize);
        match *matrix {
            Parts::Table(table) if ty.elements() > MOST_REARRANGED => {
                let position = self.pixel_number(Size::of_table(ty.elements()));
                let (row, column) = self.row_and_column(position, columns);
                let turned = self.entry(table, column, rows, row);
                let turned = self.image(turned, Size::of_table(ty.elements()));
                self.table_of(turned, ty)
            }
            Parts::Table(table) if is_table(ty) => self.tabulate(ty, |builder, position| {
                let (row, column) = builder.row_and_column(position, columns);
                builder.entry(table, column, rows, row)
            }),
            _ => (0..rows * columns)
                .map(|at| self.element(matrix, at % columns * rows + at / columns))
                .collect(),
        }
    }

    /// The matrix of type `ty` that has these columns.
    pub(super) fn side_by_side(&mut self, columns: &[Parts], ty: &Type) -> Parts {
        let (rows, count) = (ty.shape[0], columns.len());
        if !is_table(ty) || count > MOST_SPLIT_SCALARS {
            let matrix = |shape: [u32; 2]| Type { shape: shape.into(), ..*ty };
            let turned = self.concatenate(columns, &matrix([count as u32, rows]));
            return self.transpose(&turned, &matrix([rows, count as u32]));
        }
        let columns = Vec::from_iter(columns.iter().map(|column| self.table(column)));
        // Logic on bools could spread the undefined pixels past a table's end.
        if ty.elements() > MOST_REARRANGED && ty.kind != Kind::Bool {
            let image = Type::image(ty.kind, Size::of_table(rows as usize));
            let images =
                Vec::from_iter(columns.iter().map(|&column| self.typed(Op::Reshape(column), &image)));
            let whole = self.interleave(&images);
            return self.table_of(whole, ty);
        }
        let zeros = self.zeros(ty);
        Parts::Table(self.fold(0..rows as usize, (zeros, Range::FULL), |builder, table, row| {
            let elements = columns.iter().map(|&column| builder.index(column, row)).collect();
            let start = builder.with_int(Elem::Mul, row, count as i64);
            builder.write(table, start, &elements)
        }))
    }

    /// The first pixels of an image, as an array of type `ty`.
    pub(super) fn table_of(&mut self, image: Value, ty: &Type) -> Parts {
        Parts::Table(self.typed(Op::Reshape(image), &Type::table(ty.kind, ty.elements())))
    }

    /// One image whose rows hold the pixels of all these in turn.
    pub(super) fn interleave(&mut self, channels: &[Value]) -> Value {
        let ([width, height], count) = (self.size(channels[0]).greatest(), channels.len() as u32);
        let size = Size::known([width * count, height]);
        let map =
            [Affine { divisor: count as i32, ..Affine::shifted(Axis::X, 0) }, Affine::shifted(Axis::Y, 0)];
        let (column, mut whole) = (self.coordinate(Axis::X, size), None);
        let own = self.with_int(Elem::Rem, column, count.into());
        for (&channel, number) in channels.iter().zip(0..) {
            let (wide, is_own) =
                (self.resample(channel, size, map, Border::Nearest), self.with_int(Elem::Eq, own, number));
            whole = Some(whole.map_or(wide, |others| self.select(is_own, wide, others)));
        }
        self.image(whole.expect("a pixel has an element"), size)
    }

    fn row_and_column(&mut self, position: Value, columns: usize) -> (Value, Value) {
        (
            self.with_int(Elem::Div, position, columns as i64),
            self.with_int(Elem::Rem, position, columns as i64),
        )
    }

    fn entry(&mut self, matrix: Value, row: Value, columns: usize, column: Value) -> Value {
        let start = self.with_int(Elem::Mul, row, columns as i64);
        let index = self.binary(Elem::Add, start, column);
        self.index(matrix, index)
    }

    /// The product, whose type is `ty` and whose elements are each a sum of `terms` products.
    pub(super) fn matmul(&mut self, left: &Parts, right: &Parts, terms: usize, ty: &Type) -> Parts {
        let columns = self.length(right) / terms;
        if ty.is_image() || self.length(left).max(self.length(right)).max(ty.elements()) <= MOST_SPLIT_SCALARS
        {
            let element = |position: usize| {
                let (row, column) = (position / columns, position % columns);
                let product = |builder: &mut Self, term: usize| {
                    let factors = [
                        builder.element(left, row * terms + term),
                        builder.element(right, term * columns + column),
                    ];
                    builder.elem(Elem::Mul, &factors)
                };
                (1..terms).fold(product(self, 0), |sum, term| {
                    let product = product(self, term);
                    self.binary(Elem::Add, sum, product)
                })
            };
            return (0..ty.elements()).map(element).collect();
        }
        let (left, right) = (self.table(left), self.table(right));
        self.tabulate(ty, |builder, position| {
            let (row, column) = builder.row_and_column(position, columns);
            // Adding to -0 changes nothing, not even the sign of a zero.
            let nothing = if ty.kind == Kind::Float { builder.float(-0.0) } else { builder.int(0) };
            builder.fold(0..terms, (nothing, Range::FULL), |builder, sum, term| {
                let factors =
                    [builder.entry(left, row, terms, term), builder.entry(right, term, columns, column)];
                let product = builder.elem(Elem::Mul, &factors);
                builder.binary(Elem::Add, sum, product)
            })
        })
    }
}
