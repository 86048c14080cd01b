//! Runs a vertex shader on the corners of a rectangle, and interpolates its varyings.
//!
//! An attribute that `gl_Position` depends on goes from -1 to 1 across the rectangle, and any other from 0 to 1.

use mlang::Checked;
use mlang::program::BinaryOp;
use rustc_hash::FxHashMap;

use crate::checked::{Shader, Source};
use crate::graph::{Graph, Tensor};
use crate::lower::{self, builtins};
use crate::types::Type;
use crate::value::Value;

/// How far outside a triangle a pixel may seem to be, so that rounding opens no gap along the diagonal.
const OVERLAP: f32 = -1e-6;

pub struct Varyings<'a> {
    pub values: FxHashMap<&'a str, (&'a Type, Value)>,
    /// The pixels on which the rectangle falls.
    pub is_covered: Tensor,
}

struct VertexShader<'a> {
    shader: &'a Shader,
    globals: Vec<Value>,
    /// The slot of each attribute, and whether it is a position.
    attributes: Vec<(usize, bool)>,
    varyings: Vec<usize>,
}

/// `centre` is the pixel's texture coordinate.
pub fn interpolate<'a>(
    graph: &mut Graph,
    shader: &'a Shader,
    globals: Vec<Value>,
    centre: [Tensor; 2],
) -> Checked<Varyings<'a>> {
    let slots = |is_wanted: fn(&Source) -> bool| {
        (0..globals.len()).filter(move |&it| is_wanted(&shader.globals[it].source))
    };
    let attributes = slots(|it| matches!(it, Source::Attribute)).map(|slot| (slot, false)).collect();
    let varyings = slots(|it| matches!(it, Source::Varying)).collect();
    let mut vertex = VertexShader { shader, globals, attributes, varyings };
    vertex.find_positions(graph)?;
    let (results, is_covered) = match vertex.at_each_pixel(graph, centre)? {
        Some(results) => (results, graph.truth(true)),
        None => vertex.rasterise(graph, centre)?,
    };
    let named = |&slot: &usize| {
        (shader.globals[slot].name.as_str(), (&shader.globals[slot].ty, results[slot].clone()))
    };
    Ok(Varyings { values: vertex.varyings.iter().map(named).collect(), is_covered })
}

/// From 0..=1 to -1..=1.
fn to_clip_space(graph: &mut Graph, place: Tensor) -> Tensor {
    let (two, one) = (graph.float(2.0), graph.float(1.0));
    let doubled = graph.multiply(place, two);
    graph.subtract(doubled, one)
}

impl VertexShader<'_> {
    fn find_positions(&mut self, graph: &mut Graph) -> Checked<()> {
        let (outer, mut globals) = (graph.open(), self.globals.clone());
        self.attributes
            .iter()
            .for_each(|&(slot, _)| globals[slot] = globals[slot].map(&mut |zero| graph.image(zero)));
        let position = lower::run(graph, self.shader, globals.clone())?[Shader::RESULT].tensor();
        graph.close(outer);
        let sources = graph.sources(position);
        self.attributes
            .iter_mut()
            .for_each(|(slot, is_position)| *is_position = sources.contains(&globals[*slot].tensor()));
        Ok(())
    }

    /// The global variables after a run at `place`, which goes from 0 to 1.
    fn run(&self, graph: &mut Graph, place: [Tensor; 2]) -> Checked<Vec<Value>> {
        let mut globals = self.globals.clone();
        for &(slot, is_position) in &self.attributes {
            let [x, y] = place.map(|it| if is_position { to_clip_space(graph, it) } else { it });
            let components = [x, y, graph.float(0.0), graph.float(1.0)];
            globals[slot] = match self.shader.globals[slot].ty {
                Type::Vector(_, length) => Value::Tensor(graph.vector(&components[..length])),
                _ => Value::Missing(
                    "the corners of a run have a position and a texture coordinate, but no matrix".into(),
                ),
            };
        }
        lower::run(graph, self.shader, globals)
    }

    /// Interpolation changes nothing if the rectangle fills the image, and each varying is affine across it. The shader
    /// can then run at each pixel, which keeps `uv + offset` in that form.
    fn at_each_pixel(&self, graph: &mut Graph, centre: [Tensor; 2]) -> Checked<Option<Vec<Value>>> {
        let outer = graph.open();
        let results = self.run(graph, centre)?;
        let position = results[Shader::RESULT].tensor();
        let fills = [(0, [2.0, 0.0, -1.0]), (1, [0.0, 2.0, -1.0]), (3, [0.0, 0.0, 1.0])].iter().all(
            |&(component, wanted)| {
                graph
                    .plane(position, component)
                    .is_some_and(|plane| plane.map(|it| graph.number(it)) == wanted.map(Some))
            },
        );
        let mut members = self.varyings.iter().flat_map(|&slot| results[slot].members());
        let is_affine =
            members.all(|member| graph.components(member).into_iter().all(|it| graph.plane(it, 0).is_some()));
        let block = graph.close(outer);
        Ok((fills && is_affine).then(|| graph.builder.append(block)).map(|()| results))
    }

    /// Draws the two triangles of a strip. Gives the varyings, and the pixels that either covers.
    fn rasterise(&self, graph: &mut Graph, centre: [Tensor; 2]) -> Checked<(Vec<Value>, Tensor)> {
        let mut corners = Vec::new();
        for place in [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]] {
            let place = place.map(|it| graph.float(it));
            corners.push(self.run(graph, place)?);
        }
        let pixel = [to_clip_space(graph, centre[0]), to_clip_space(graph, centre[1]), graph.float(1.0)];
        let (pixel, mut results, mut is_covered) =
            (graph.array(&pixel), self.globals.clone(), graph.truth(false));
        for triangle in corners.windows(3) {
            let positions =
                [0, 1, 2].map(|it| graph.swizzle(triangle[it][Shader::RESULT].tensor(), &[0, 1, 3]));
            let (weights, is_inside) = barycentric(graph, positions, pixel);
            is_covered = graph.or(is_covered, is_inside);
            for &slot in &self.varyings {
                let mut members = [0, 1, 2].map(|it| triangle[it][slot].members().into_iter());
                results[slot] = results[slot].map(&mut |earlier| {
                    let terms = members.iter_mut().filter_map(Iterator::next).zip(weights);
                    let blended = terms.fold(graph.float(0.0), |sum, (member, weight)| {
                        let term = graph.multiply(member, weight);
                        graph.add(sum, term)
                    });
                    graph.select(is_inside, blended, earlier)
                });
                graph.spend(0)?;
            }
        }
        Ok((results, is_covered))
    }
}

/// The weights of a triangle's corners at a pixel, with perspective, and whether the pixel is inside. Each point is
/// `[x, y, w]`, as in the homogeneous rasterisation of Olano and Greer.
fn barycentric(graph: &mut Graph, corners: [Tensor; 3], pixel: Tensor) -> ([Tensor; 3], Tensor) {
    let edges =
        [0, 1, 2].map(|it| builtins::call(graph, "cross", &[corners[(it + 1) % 3], corners[(it + 2) % 3]]));
    let (determinant, ones) = (graph.product(corners[0], edges[0]), graph.float(1.0));
    let (adjugate, ones) = (graph.array(&edges), graph.splat(ones, &[3]));
    let inverse = graph.exact(BinaryOp::Divide, adjugate, determinant);
    let (shares, overlap) = (graph.product(inverse, pixel), graph.float(OVERLAP));
    let (is_within, total) =
        (graph.compare(BinaryOp::LessEqual, overlap, shares), graph.product(shares, ones));
    let weights = graph.divide(shares, total);
    ([0, 1, 2].map(|it| graph.item(weights, it)), graph.quantify(is_within, true))
}
