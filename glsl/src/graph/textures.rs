//! The pixel's position, and reads of textures.
//!
//! Most filters read at the pixel's own coordinate plus a uniform offset. On a machine with no texture unit, knowing
//! that turns four gathers into four shifts.

use mlang::program::{Approximation, Axis, BinaryOp, Op, SizeId, UnaryOp};
use mlang::{Kind, Spread, Type};

use super::{Form, Graph, Tensor};

/// Bounds the search for a plane, which can visit both operands at each level.
const MOST_VISITED: u32 = 64;
/// What a read counts for in [`Graph::size`], as its generic form is long.
const SIZE_OF_READ: usize = 8;

/// The uniform scalars `[a, b, c]` of a value `a u + b v + c`, where `u` and `v` are the pixel's texture coordinates.
type Plane = [Tensor; 3];

impl Graph<'_> {
    /// Gives the pixel's centre in pixels, and over the image's size. It is called once, outside any block.
    pub fn define_position(&mut self) -> ([Tensor; 2], [Tensor; 2]) {
        let (half, one) = (self.float(0.5), self.float(1.0));
        let [x, y] = [(Op::X, Axis::X), (Op::Y, Axis::Y)].map(|(place, axis)| {
            let sources = [(place, Spread::Image), (Op::Side(SizeId::MAIN, axis), Spread::Scalar)];
            let [place, side] = sources.map(|(op, spread)| {
                let whole = self.builder.define(op, Type::new(Kind::Int, &[], spread));
                let whole = self.wrap(whole);
                self.unary(UnaryOp::IntToF32, whole)
            });
            let (in_pixels, step) =
                (self.exact(BinaryOp::Add, place, half), self.exact(BinaryOp::Divide, one, side));
            (in_pixels, self.exact(BinaryOp::Multiply, in_pixels, step))
        });
        self.centre = Some([x.1, y.1]);
        ([x.0, y.0], [x.1, y.1])
    }

    pub fn sample(&mut self, texture: Tensor, place: Tensor) -> Tensor {
        let offsets = [0, 1].map(|axis| {
            let plane = self.plane(place, axis)?;
            (self.number(plane[axis]) == Some(1.0) && self.number(plane[1 - axis]) == Some(0.0))
                .then_some(plane[2])
        });
        let place = self.image(place);
        let (name, arguments) = match offsets {
            [Some(du), Some(dv)] => ("sample_near", vec![texture, place, du, dv]),
            _ => ("sample", vec![texture, place]),
        };
        let operands = Vec::from_iter(arguments.iter().map(|&argument| self.operand(argument)));
        let (operands, ty) = (Vec::from_iter(&operands), Type::new(Kind::F32, &[4], Spread::Image));
        let colour = self
            .builder
            .approximate(Approximation::Sample, &operands[..2], |it| it.call(name, &operands, ty));
        self.size += SIZE_OF_READ;
        self.record(colour, Form::Opaque(arguments))
    }

    /// How a value changes from one pixel of a 2 × 2 group to the other.
    pub fn derivative(&mut self, a: Tensor, axis: Axis) -> Tensor {
        if !self.is_image(a) {
            let zero = self.float(0.0);
            return self.splat(zero, &self.ty(a).shape.clone());
        }
        let [dx, dy] =
            [Axis::X, Axis::Y].map(|it| self.wrap(self.builder.constant(i64::from(it == axis).into())));
        self.call("derivative", &[a, dx, dy])
    }

    /// One component of a scalar or a vector, if it is known to be affine in the pixel's position.
    pub fn plane(&mut self, tensor: Tensor, component: usize) -> Option<Plane> {
        self.plane_within(tensor, component, &mut { MOST_VISITED })
    }

    fn plane_within(&mut self, tensor: Tensor, component: usize, visits: &mut u32) -> Option<Plane> {
        *visits = visits.checked_sub(1)?;
        let ([u, v], zero, one) = (self.centre?, self.float(0.0), self.float(1.0));
        match (self.ty(tensor).shape.len(), self.form(tensor).clone()) {
            (2.., _) => None,
            (0, _) if !self.is_image(tensor) => Some([zero, zero, tensor]),
            (_, _) if !self.is_image(tensor) => Some([zero, zero, self.item(tensor, component)]),
            _ if tensor == u => Some([one, zero, zero]),
            _ if tensor == v => Some([zero, one, zero]),
            (_, Form::Array(items)) => self.plane_within(items[component], 0, visits),
            (_, Form::Item(vector, position)) => self.plane_within(vector, position, visits),
            (_, Form::Binary(op, a, b)) => {
                let (left, right) =
                    (self.plane_within(a, component, visits)?, self.plane_within(b, component, visits)?);
                match op {
                    BinaryOp::Add => Some([0, 1, 2].map(|it| self.add(left[it], right[it]))),
                    BinaryOp::Subtract => Some([0, 1, 2].map(|it| self.subtract(left[it], right[it]))),
                    BinaryOp::Multiply if !self.is_image(b) => {
                        Some(left.map(|it| self.multiply(it, right[2])))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
