//! What one pixel of a draw computes, as a scalar function of the low-level IR.
//!
//! | Part | Module |
//! |---|---|
//! | Inputs, uniforms, reads and writes | This one |
//! | The stages of a nest, at any position | `stages`, `borders`, `stencils` |
//! | What an approximate program may simplify | `algebra` |
//! | Loops whose state stays in registers | `loops` |

mod algebra;
mod borders;
mod loops;
mod stages;
mod stencils;

use ir::{Axis, Elem, Kind, Literal, Passes, Range, Storage};
use lir::{Builder, Op, Type, Unit, Val, to_args};
use plan::{PerAxis, Point};
use rustc_hash::FxHashMap;

pub use self::stages::{Scope, Stages};
use crate::shader::Intrinsic;
use crate::view::{Binding, Columns, View};

/// The input registers.
const POSITION: u8 = 0;
const CENTRE: u8 = 1;
const COORDINATE: u8 = 2;

pub type Position = PerAxis<Val>;

/// A shader before it is compiled, and what the controller must give it.
#[derive(Default)]
pub struct Interface {
    pub intrinsics: Vec<Intrinsic>,
    pub textures: Vec<Binding>,
    pub targets: Vec<Binding>,
    /// Words of the controller.
    pub uniforms: Vec<Val>,
    /// For each pixel, about how many bytes its reads take of each texture, and its writes of memory.
    pub read_bytes: Vec<u32>,
    pub written_bytes: u32,
}

pub struct Fragment<'a> {
    pub lir: Builder,
    pub controller: &'a mut Builder,
    pub columns: Columns,
    /// Whether last bits of f32 may change.
    pub reassociates: bool,
    /// The draw's width and height.
    pub extent: Point,
    interface: Interface,
    numbers: FxHashMap<Intrinsic, u32>,
    uniforms: FxHashMap<Val, u32>,
    /// The pixel's own position.
    own: Position,
    /// Which of the columns that it does the work of is in hand.
    lane: i32,
    /// The columns that lie a known distance from its first one, both ways round.
    by_distance: FxHashMap<i32, Val>,
    distances: FxHashMap<Val, i32>,
}

impl<'a> Fragment<'a> {
    pub fn new(controller: &'a mut Builder, passes: &Passes, columns: Columns, height: i32) -> Self {
        let mut lir = Builder::new(passes);
        lir.set_origin(controller.origin());
        let (zero, extent) = (lir.int(0), Point::new(columns.texels, height));
        let (interface, numbers, uniforms, by_distance, distances) = Default::default();
        let own = PerAxis::new(zero, zero);
        let mut fragment = Self {
            lir,
            controller,
            columns,
            reassociates: false,
            extent,
            interface,
            numbers,
            uniforms,
            own,
            lane: 0,
            by_distance,
            distances,
        };
        fragment.own = PerAxis::from_fn(|axis| {
            let range = Range::new(0, i64::from(extent[axis]) - 1);
            fragment.word(Intrinsic::Input(POSITION, axis as u8), &[], Kind::Int, range)
        });
        fragment
    }

    pub fn finish(self) -> (lir::Function, Interface) {
        (self.lir.finish(), self.interface)
    }

    fn start_lane(&mut self, lane: u32) -> Position {
        self.lane = lane as i32;
        PerAxis::new(self.column(lane as i32), self.own.y)
    }

    fn column(&mut self, distance: i32) -> Val {
        if let Some(&known) = self.by_distance.get(&distance) {
            return known;
        }
        let first = self.lir.mul(self.own.x, i64::from(self.columns.lanes));
        let column = self.lir.add(first, i64::from(self.columns.first + distance));
        self.by_distance.insert(distance, column);
        self.distances.insert(column, distance);
        column
    }

    pub fn moved(&mut self, at: Position, by: Point) -> Position {
        let x = match self.distances.get(&at.x) {
            Some(distance) => self.column(distance + by.x),
            None => self.lir.add(at.x, i64::from(by.x)),
        };
        PerAxis::new(x, self.lir.add(at.y, i64::from(by.y)))
    }

    fn number(&mut self, intrinsic: Intrinsic) -> u32 {
        *self.numbers.entry(intrinsic).or_insert_with(|| {
            self.interface.intrinsics.push(intrinsic);
            self.interface.intrinsics.len() as u32 - 1
        })
    }

    fn word(&mut self, intrinsic: Intrinsic, operands: &[Val], kind: Kind, range: Range) -> Val {
        let op = Op::Intrinsic(self.number(intrinsic));
        self.lir.pure(op, to_args(operands), Type { kind, unit: Unit::Scalar, range })
    }

    /// A value of any kind, from its low word and perhaps its high one.
    fn of_words(
        &mut self,
        kind: Kind,
        range: Range,
        mut word: impl FnMut(&mut Self, u32, Kind, Range) -> Val,
    ) -> Val {
        match kind {
            Kind::Float => word(self, 0, kind, Range::of_kind(kind)),
            Kind::Bool => {
                let bit = word(self, 0, Kind::Int, Range::BOOL);
                self.lir.ne(bit, 0)
            }
            Kind::Int if lir::Sign::holding(range).is_some() => word(self, 0, kind, range),
            Kind::Int => {
                let low = word(self, 0, kind, Range::of(Storage::U32));
                let high = word(self, 1, kind, Range::new(range.min >> 32, range.max >> 32));
                let high = self.lir.shl(high, 32);
                let whole = self.lir.or(high, low);
                self.lir.assume(whole, range)
            }
        }
    }

    /// A value of the controller.
    pub fn uniform(&mut self, value: Val) -> Val {
        if let Some(literal) = self.controller.literal(value) {
            return self.lir.constant(literal);
        }
        let Type { kind, range, .. } = self.controller.ty(value);
        self.of_words(kind, range, |this, place, kind, range| {
            let word = if place == 0 { value } else { this.controller.shr(value, 32) };
            let number = *this.uniforms.entry(word).or_insert_with(|| {
                this.interface.uniforms.push(word);
                this.interface.uniforms.len() as u32 - 1
            });
            let word = this.word(
                Intrinsic::Uniform(number),
                &[],
                kind,
                if kind == Kind::Int { widest(range) } else { range },
            );
            this.lir.assume(word, range)
        })
    }

    /// An operation with M's rules. The pixel's centre and its texture coordinate are inputs, and cost nothing.
    pub fn elem(&mut self, elem: Elem, operands: &[Val]) -> Val {
        if self.reassociates
            && let Some(simpler) = self.reassociated(elem, operands)
        {
            return simpler;
        }
        let result = self.lir.elem(elem, operands);
        let function = self.lir.function();
        let Some((a, b)) = function.operands_of(elem, result) else { return result };
        let input = Axis::BOTH.into_iter().find_map(|axis| {
            let is_own = |converted| {
                function
                    .operands_of(Elem::IntToFloat, converted)
                    .is_some_and(|(it, _)| function.unassumed(it) == self.own[axis])
            };
            let centre =
                self.numbers.get(&Intrinsic::Input(CENTRE, axis as u8)).map(|&number| Op::Intrinsic(number));
            match (elem, function.literal(b)?) {
                (Elem::Add, half) if half == Literal::float(0.5) && is_own(a) => {
                    Some(Intrinsic::Input(CENTRE, axis as u8))
                }
                (Elem::Mul, factor)
                    if factor == Literal::float(1.0 / self.extent[axis] as f32)
                        && centre == Some(function.insts[a].op) =>
                {
                    Some(Intrinsic::Input(COORDINATE, axis as u8))
                }
                _ => None,
            }
        });
        input.map_or(result, |input| self.word(input, &[], Kind::Float, Range::of_kind(Kind::Float)))
    }

    fn read(
        &mut self,
        mnemonic: &'static str,
        (image, channel): (Binding, u8),
        at: Position,
        kind: Kind,
        range: Range,
    ) -> Val {
        let texture = place_of(&mut self.interface.textures, image);
        self.interface.read_bytes.resize(self.interface.textures.len(), 0);
        self.interface.read_bytes[texture] += image.texel_bytes() / image.channels;
        self.word(Intrinsic::Read { mnemonic, texture: texture as u16, channel }, &[at.x, at.y], kind, range)
    }

    /// The element at a position, which is clamped or wrapped into the view. The coordinates must fit an i32.
    pub fn fetch(&mut self, view: View, at: Position, wraps: bool, range: Range) -> Val {
        // The same neighbour of four lanes is one texel, of an image that is bound so many columns further on.
        let (columns, channel) = (self.columns, self.lane % 4);
        let fits = |shift: &i32| {
            columns.first + shift >= 0
                && columns.first + shift + (columns.texels - 1) * columns.lanes as i32 + 4 <= view.extent.x
        };
        let shift = self.distances.get(&at.x).map(|distance| distance - channel);
        let shift = shift.filter(fits).filter(|_| columns.lanes > 1);
        let (mnemonic, stored) = (if wraps { "fetch.wrap" } else { "fetch" }, Range::of(view.storage));
        let range = if view.storage == Storage::I64 { range } else { stored };
        self.of_words(view.storage.kind(), range, |this, word, kind, range| {
            let (words, word) = (view.words(), word as usize);
            let (texel, at) = match shift {
                Some(shift) if words[word].channels == 1 => {
                    ((words[word].in_texels(columns, shift), channel as u8), at.with(Axis::X, this.own.x))
                }
                _ => (words[word].texel(), at),
            };
            let word = this.read(
                mnemonic,
                texel,
                at,
                kind,
                if view.storage == Storage::I64 { widest(range) } else { range },
            );
            this.lir.assume(word, range)
        })
    }

    /// Filters a view of bytes.
    fn sample(&mut self, view: View, at: Position) -> Val {
        let (image, channel) = view.texel();
        self.read(
            "sample",
            (Binding { format: "unorm8", ..image }, channel),
            at,
            Kind::Float,
            Range::of_kind(Kind::Float),
        )
    }

    /// Writes the low bits of a word to each channel of a target. Bytes that are all scaled from f32 are scaled there.
    pub fn export(&mut self, mut target: Binding, mut words: Vec<Val>) {
        let function = self.lir.function();
        let unscaled = |&word: &Val| match function.integer(word) {
            Some(byte) => Some(Err(Literal::float(f32::from(byte as u8) / 255.0))),
            None => {
                let (product, _) = function.operands_of(Elem::FloatToInt(Storage::U8), word)?;
                let (value, factor) = function.operands_of(Elem::Mul, product)?;
                (function.literal(factor) == Some(Literal::float(255.0))).then_some(Ok(value))
            }
        };
        let floats = words.iter().map(unscaled).collect::<Option<Vec<_>>>();
        let floats = floats.filter(|floats| target.format == "u8" && floats.iter().any(Result::is_ok));
        let saturates = floats.is_some();
        if let Some(floats) = floats {
            target.format = "unorm8";
            words = floats
                .into_iter()
                .map(|float| float.unwrap_or_else(|literal| self.lir.constant(literal)))
                .collect();
        }
        for (word, channel) in words.into_iter().zip(0..) {
            let export = Intrinsic::Export { target: self.interface.targets.len() as u8, channel, saturates };
            let op = Op::Effect(self.number(export));
            self.lir.effect(op, to_args(&[word]));
        }
        self.interface.written_bytes += target.texel_bytes();
        self.interface.targets.push(target);
    }

    /// Combines the low word of a value into a target. A position outside it is dropped.
    pub fn scatter(&mut self, mnemonic: &'static str, target: Binding, at: Position, value: Val) {
        let number = place_of(&mut self.interface.targets, target) as u8;
        self.interface.written_bytes += 2 * target.texel_bytes();
        let op = Op::Effect(self.number(Intrinsic::Scatter { mnemonic, target: number }));
        self.lir.effect(op, to_args(&[at.x, at.y, value]));
    }
}

/// Adds an image that is new.
fn place_of(images: &mut Vec<Binding>, image: Binding) -> usize {
    images.iter().position(|known| *known == image).unwrap_or_else(|| {
        images.push(image);
        images.len() - 1
    })
}

/// All that a word can be, if it is read as one in this range is.
fn widest(range: Range) -> Range {
    lir::Sign::holding(range).map_or(range, lir::Sign::range)
}
