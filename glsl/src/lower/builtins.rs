//! The built-in functions. Those that a GPU has as one instruction keep one spelling, which its selector can match.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use mlang::program::BinaryOp::{self, Add, Divide, Less, LessEqual, Max, Min, Multiply, Subtract};
use mlang::program::{Approximation, Axis, UnaryOp};

use crate::graph::{Graph, Tensor};

/// atan(t) / t in powers of t², for t in 0..=1, within 1.2e-5 (Abramowitz and Stegun, 4.4.47).
const ARC_TANGENT: [f32; 5] = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];
/// acos(x) / sqrt(1 - x) in powers of x, for x in 0..=1. It is exact at 0, and has the least greatest error, 6e-6.
const ARC_COSINE: [f32; 5] = [FRAC_PI_2, -0.214_366_55, 0.086_021_27, -0.038_224_15, 0.010_044_14];

/// The checker has matched the arguments with a form of `name`.
pub fn call(graph: &mut Graph, name: &str, arguments: &[Tensor]) -> Tensor {
    match (name, arguments) {
        // There are no mipmaps, so a bias, a level or a gradient changes nothing.
        (_, &[texture, place, ..]) if name.starts_with("texture2DProj") => {
            let (across, depth) =
                (graph.swizzle(place, &[0, 1]), graph.item(place, graph.ty(place).shape[0] - 1));
            let place = graph.exact(Divide, across, depth);
            graph.sample(texture, place)
        }
        (_, &[texture, place, ..]) if name.starts_with("texture2D") => graph.sample(texture, place),
        (_, &[x]) => unary(graph, name, x),
        (_, &[a, b]) => binary(graph, name, a, b),
        _ => ternary(graph, name, [arguments[0], arguments[1], arguments[2]]),
    }
}

fn times(graph: &mut Graph, x: Tensor, factor: f32) -> Tensor {
    let factor = graph.float(factor);
    graph.multiply(x, factor)
}

fn less_than(graph: &mut Graph, x: Tensor, bound: f32) -> Tensor {
    let bound = graph.float(bound);
    graph.exact(Less, x, bound)
}

/// `whole - x` where `condition` holds, and elsewhere `x`.
fn mirrored(graph: &mut Graph, condition: Tensor, whole: f32, x: Tensor) -> Tensor {
    let whole = graph.float(whole);
    let rest = graph.exact(Subtract, whole, x);
    graph.select(condition, rest, x)
}

fn polynomial(graph: &mut Graph, x: Tensor, coefficients: &[f32]) -> Tensor {
    coefficients.iter().rfold(graph.float(0.0), |higher, &coefficient| {
        let (product, coefficient) = (graph.multiply(higher, x), graph.float(coefficient));
        graph.add(product, coefficient)
    })
}

fn unary(graph: &mut Graph, name: &str, x: Tensor) -> Tensor {
    let (zero, one) = (graph.float(0.0), graph.float(1.0));
    match name {
        "radians" => times(graph, x, PI / 180.0),
        "degrees" => times(graph, x, 180.0 / PI),
        "sin" => graph.approximate(Approximation::Sin, name, &[x]),
        "cos" => graph.approximate(Approximation::Cos, name, &[x]),
        "exp2" => graph.approximate(Approximation::Exp2, name, &[x]),
        "log2" => graph.approximate(Approximation::Log2, name, &[x]),
        "inversesqrt" => graph.approximate(Approximation::InverseSqrt, "inverse_sqrt", &[x]),
        "tan" => {
            let (sine, cosine) = (unary(graph, "sin", x), unary(graph, "cos", x));
            graph.exact(Divide, sine, cosine)
        }
        "atan" => arc_tangent(graph, x, one),
        "acos" => arc_cosine(graph, x),
        "asin" => {
            let (right_angle, complement) = (graph.float(FRAC_PI_2), arc_cosine(graph, x));
            graph.subtract(right_angle, complement)
        }
        "exp" => {
            let exponent = times(graph, x, LOG2_E);
            unary(graph, "exp2", exponent)
        }
        "log" => {
            let exponent = unary(graph, "log2", x);
            times(graph, exponent, LN_2)
        }
        "sqrt" => graph.unary(UnaryOp::Sqrt, x),
        "abs" => graph.unary(UnaryOp::Abs, x),
        "floor" => graph.unary(UnaryOp::Floor, x),
        "ceil" => graph.unary(UnaryOp::Ceil, x),
        "fract" => {
            let whole = graph.unary(UnaryOp::Floor, x);
            graph.exact(Subtract, x, whole)
        }
        "sign" => {
            let (is_positive, is_negative) = (graph.exact(Less, zero, x), graph.exact(Less, x, zero));
            let (minus_one, rest) = (graph.float(-1.0), graph.indicator(is_positive));
            graph.select(is_negative, minus_one, rest)
        }
        "length" if graph.ty(x).shape.is_empty() => graph.unary(UnaryOp::Abs, x),
        "length" => {
            let square = graph.product(x, x);
            graph.unary(UnaryOp::Sqrt, square)
        }
        "normalize" => {
            let square = graph.product(x, x);
            let scale = unary(graph, "inversesqrt", square);
            graph.multiply(x, scale)
        }
        "any" | "all" => graph.quantify(x, name == "all"),
        "not" => graph.not(x),
        "dFdx" => graph.derivative(x, Axis::X),
        "dFdy" => graph.derivative(x, Axis::Y),
        "fwidth" => {
            let slopes = [Axis::X, Axis::Y].map(|axis| graph.derivative(x, axis));
            let [across, down] = slopes.map(|slope| graph.unary(UnaryOp::Abs, slope));
            graph.add(across, down)
        }
        _ => unreachable!("`{name}` has no form with one argument"),
    }
}

fn binary(graph: &mut Graph, name: &str, a: Tensor, b: Tensor) -> Tensor {
    match name {
        "atan" => arc_tangent(graph, a, b),
        "pow" => power(graph, a, b),
        "mod" => {
            let quotient = graph.exact(Divide, a, b);
            let count = graph.unary(UnaryOp::Floor, quotient);
            let whole = graph.exact(Multiply, b, count);
            graph.exact(Subtract, a, whole)
        }
        "min" => graph.exact(Min, a, b),
        "max" => graph.exact(Max, a, b),
        "step" => {
            let is_past = graph.exact(LessEqual, a, b);
            graph.indicator(is_past)
        }
        "distance" => {
            let between = graph.subtract(a, b);
            unary(graph, "length", between)
        }
        "dot" => graph.product(a, b),
        "cross" => {
            let [forward, backward] = [(a, b), (b, a)].map(|(a, b)| {
                let (next, last) = (graph.swizzle(a, &[1, 2, 0]), graph.swizzle(b, &[2, 0, 1]));
                graph.multiply(next, last)
            });
            graph.subtract(forward, backward)
        }
        "reflect" => {
            let along = graph.product(a, b);
            let twice = times(graph, along, -2.0);
            let turn = graph.multiply(b, twice);
            graph.add(a, turn)
        }
        "matrixCompMult" => graph.multiply(a, b),
        "lessThan" => graph.compare(Less, a, b),
        "lessThanEqual" => graph.compare(LessEqual, a, b),
        "greaterThan" => graph.compare(Less, b, a),
        "greaterThanEqual" => graph.compare(LessEqual, b, a),
        "equal" => graph.compare(BinaryOp::Equal, a, b),
        "notEqual" => graph.compare(BinaryOp::NotEqual, a, b),
        _ => unreachable!("`{name}` has no form with two arguments"),
    }
}

fn ternary(graph: &mut Graph, name: &str, [a, b, c]: [Tensor; 3]) -> Tensor {
    let (zero, one) = (graph.float(0.0), graph.float(1.0));
    match name {
        "clamp" => {
            let raised = graph.exact(Max, a, b);
            graph.exact(Min, raised, c)
        }
        "mix" if graph.number(c) == Some(0.0) => a,
        "mix" if graph.number(c) == Some(1.0) => b,
        "mix" if graph.number(a) == Some(0.0) => graph.multiply(b, c),
        "mix" => {
            let between = graph.exact(Subtract, b, a);
            let part = graph.exact(Multiply, between, c);
            graph.exact(Add, a, part)
        }
        "smoothstep" => {
            let (past, width) = (graph.subtract(c, a), graph.subtract(b, a));
            let part = match graph.number(width) {
                Some(width) if width.is_normal() => times(graph, past, 1.0 / width),
                _ => graph.divide(past, width),
            };
            let t = ternary(graph, "clamp", [part, zero, one]);
            let (square, rest) = (graph.multiply(t, t), polynomial(graph, t, &[3.0, -2.0]));
            graph.multiply(square, rest)
        }
        "faceforward" => {
            let along = graph.product(c, b);
            let (faces, opposite) = (less_than(graph, along, 0.0), graph.negate(a));
            graph.select(faces, a, opposite)
        }
        "refract" => refract(graph, a, b, c),
        _ => unreachable!("`{name}` has no form with three arguments"),
    }
}

fn power(graph: &mut Graph, base: Tensor, exponent: Tensor) -> Tensor {
    match graph.number(exponent) {
        Some(0.5) => graph.unary(UnaryOp::Sqrt, base),
        Some(1.0) => base,
        Some(small @ (2.0 | 3.0 | 4.0)) => {
            let square = graph.multiply(base, base);
            if small == 2.0 {
                square
            } else {
                graph.multiply(square, if small == 3.0 { base } else { square })
            }
        }
        _ => graph.approximate(Approximation::Pow, "pow", &[base, exponent]),
    }
}

/// Constants, such as `4.0 * atan(1.0)`, get every digit.
fn arc_tangent(graph: &mut Graph, y: Tensor, x: Tensor) -> Tensor {
    if graph.is_constant(y) && graph.is_constant(x) {
        return graph.call("atan2", &[y, x]);
    }
    let ([rise, run], least) =
        ([y, x].map(|it| graph.unary(UnaryOp::Abs, it)), graph.float(f32::MIN_POSITIVE));
    let run = graph.exact(Max, run, least);
    let (short, long) = (graph.exact(Min, rise, run), graph.exact(Max, rise, run));
    let slope = graph.exact(Divide, short, long);
    let square = graph.multiply(slope, slope);
    let series = polynomial(graph, square, &ARC_TANGENT);
    let (octant, is_steep) = (graph.multiply(series, slope), graph.exact(Less, run, rise));
    let (quadrant, is_left) = (mirrored(graph, is_steep, FRAC_PI_2, octant), less_than(graph, x, 0.0));
    let angle = mirrored(graph, is_left, PI, quadrant);
    let (is_below, opposite) = (less_than(graph, y, 0.0), graph.negate(angle));
    graph.select(is_below, opposite, angle)
}

fn arc_cosine(graph: &mut Graph, x: Tensor) -> Tensor {
    let (size, one) = (graph.unary(UnaryOp::Abs, x), graph.float(1.0));
    let rest = graph.subtract(one, size);
    let (root, series) = (graph.unary(UnaryOp::Sqrt, rest), polynomial(graph, size, &ARC_COSINE));
    let (acute, is_obtuse) = (graph.multiply(root, series), less_than(graph, x, 0.0));
    mirrored(graph, is_obtuse, PI, acute)
}

fn refract(graph: &mut Graph, incident: Tensor, normal: Tensor, ratio: Tensor) -> Tensor {
    let (zero, one, cosine) = (graph.float(0.0), graph.float(1.0), graph.product(normal, incident));
    let (cosine_squared, ratio_squared) = (graph.multiply(cosine, cosine), graph.multiply(ratio, ratio));
    let sine_squared = graph.subtract(one, cosine_squared);
    let bent = graph.multiply(ratio_squared, sine_squared);
    let discriminant = graph.subtract(one, bent);
    let (scaled, root) = (graph.multiply(ratio, cosine), graph.unary(UnaryOp::Sqrt, discriminant));
    let depth = graph.add(scaled, root);
    let (onward, inward) = (graph.multiply(incident, ratio), graph.multiply(normal, depth));
    let (is_reflected, refracted) = (less_than(graph, discriminant, 0.0), graph.subtract(onward, inward));
    graph.select(is_reflected, zero, refracted)
}
