//! The inputs of a recurrence's step. They are computed in its loop, where that needs fewer images on the chip.
//!
//! ```text
//! inputs a, 0.25 * a  →  one source, a
//! ```

use kernel::Work;
use kernel::graph::{Derived, KernelBuilder, Node, NodeExpr};
use kernel::loops::work;
use lir::Val;
use plan::{PerAxis, Point};
use rustc_hash::FxHashMap;

pub(super) struct Inputs {
    inputs: Vec<Node>,
    /// The images that the loop reads from buffers.
    pub sources: Vec<Node>,
    /// The nodes that it computes from those. Each comes after its operands.
    computed: Vec<Node>,
}

impl Inputs {
    pub fn new(builder: &KernelBuilder, inputs: &[Node]) -> Self {
        let inputs: Vec<Node> = inputs.iter().map(|&input| builder.resolve(input)).collect();
        let split = |is_computed: &dyn Fn(Node) -> bool| -> (Vec<Node>, Vec<Node>) {
            let nodes = builder.cone(inputs.iter().copied(), is_computed).into_iter().rev();
            nodes.filter(|&node| builder.as_uniform(node).is_none()).partition(|&node| is_computed(node))
        };
        let choices = [split(&|_| false), split(&|node| is_pointwise(builder, node))];
        let (computed, sources) =
            choices.into_iter().min_by_key(|(_, sources)| sources.len()).expect("there are two");
        Self { inputs, sources, computed }
    }

    pub fn work(&self, builder: &KernelBuilder) -> Work {
        let each = self.computed.iter().map(|&node| work::of_node(builder, node, PerAxis::new(1.0, 1.0)));
        each.fold(Work::default(), |all, work| all + work)
    }

    /// The value of each input, given that of each source.
    pub fn values(&self, builder: &mut KernelBuilder, pixel: &[Val]) -> Vec<Val> {
        let mut values: FxHashMap<Node, Val> =
            self.sources.iter().copied().zip(pixel.iter().copied()).collect();
        let find = |builder: &KernelBuilder, values: &FxHashMap<Node, Val>, mut node: Node| loop {
            // The tile puts loads of its buffers in the place of the sources, so the search stops at those.
            match builder.as_uniform(node).or(values.get(&node).copied()) {
                Some(value) => break value,
                None => node = builder.derived(node, Derived::Stored).expect("it is stored"),
            }
        };
        for &node in &self.computed {
            let info = &builder.graph[node];
            let operands =
                Vec::from_iter(info.expr.operands().iter().map(|&(it, _)| find(builder, &values, it)));
            let value = if let NodeExpr::Elem(elem, _) = info.expr {
                builder.lir.elem(elem, &operands)
            } else {
                operands[0]
            };
            values.insert(node, builder.lir.assume(value, info.range));
        }
        self.inputs.iter().map(|&input| find(builder, &values, input)).collect()
    }
}

fn is_pointwise(builder: &KernelBuilder, node: Node) -> bool {
    let info = &builder.graph[node];
    let is_inner = |source: Node| !builder.graph[source].padded;
    match info.expr {
        NodeExpr::Elem(..) => !info.padded,
        NodeExpr::Crop(source, _) => source.offset == Point::ZERO && is_inner(source.node),
        _ => false,
    }
}
