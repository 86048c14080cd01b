//! Writes operations to the typed program, and remembers how each value was made so that later ones can be simplified.
//!
//! An `int` is held in an f32, as GLSL ES allows. That is exact up to 2²⁴, and spares every target 64-bit arithmetic.

mod arithmetic;
mod logic;
mod textures;
mod vectors;

use mlang::program::{Approximation, BinaryOp, Block, Op, UnaryOp, ValueId, VariableId};
use mlang::{Builder, Checked, Data, Fault, Kind, Operand, Program, Shape, Spread, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits;

/// A scalar, a vector or a matrix, of floats or of bools. It may be constant, uniform, or different for each pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor(u32);

/// How widely a value varies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Constant,
    Uniform,
    Pixel,
}

#[derive(Clone)]
enum Form {
    /// No rule looks at these operands.
    Opaque(Vec<Tensor>),
    Not(Tensor),
    Binary(BinaryOp, Tensor, Tensor),
    Array(Vec<Tensor>),
    Item(Tensor, usize),
}

struct Node {
    operand: Operand,
    form: Form,
    /// Of a constant whose elements are all equal. A bool is 0 or 1.
    number: Option<f32>,
}

pub struct Graph<'b> {
    pub builder: Builder<'b>,
    nodes: Vec<Node>,
    /// Equal constants are one tensor.
    constants: FxHashMap<(Kind, Shape, Vec<u32>), Tensor>,
    /// The pixel's texture coordinates, once they are defined.
    centre: Option<[Tensor; 2]>,
    /// About how many vector instructions have been written.
    pub size: usize,
    steps: usize,
}

impl<'b> Graph<'b> {
    pub fn new(builder: Builder<'b>) -> Self {
        Self { builder, nodes: Vec::new(), constants: FxHashMap::default(), centre: None, size: 0, steps: 0 }
    }

    pub fn finish(self) -> Checked<Program> {
        self.builder.finish()
    }

    /// Counts work, and fails once any limit has been passed.
    pub fn spend(&mut self, steps: usize) -> Checked<()> {
        self.steps += steps;
        if self.steps > limits::STEPS || self.builder.check().is_err() {
            return Err(Fault::new(
                self.builder.span,
                "the shader is past the limit on its size after inlining",
            )
            .remedy("call large functions from fewer places, or from a loop"));
        }
        Ok(())
    }

    fn node(&self, tensor: Tensor) -> &Node {
        &self.nodes[tensor.0 as usize]
    }

    fn form(&self, tensor: Tensor) -> &Form {
        &self.node(tensor).form
    }

    pub fn operand(&self, tensor: Tensor) -> Operand {
        self.node(tensor).operand.clone()
    }

    pub fn ty(&self, tensor: Tensor) -> &Type {
        self.node(tensor).operand.ty()
    }

    pub fn is_image(&self, tensor: Tensor) -> bool {
        self.ty(tensor).is_image()
    }

    pub fn is_constant(&self, tensor: Tensor) -> bool {
        self.node(tensor).operand.as_constant().is_some()
    }

    fn level(&self, tensor: Tensor) -> Level {
        match (self.is_constant(tensor), self.is_image(tensor)) {
            (true, _) => Level::Constant,
            (_, false) => Level::Uniform,
            (_, true) => Level::Pixel,
        }
    }

    /// The value of a constant whose elements are all equal.
    pub fn number(&self, tensor: Tensor) -> Option<f32> {
        self.node(tensor).number
    }

    pub fn float(&mut self, number: f32) -> Tensor {
        self.wrap(self.builder.constant(number.into()))
    }

    pub fn truth(&mut self, truth: bool) -> Tensor {
        self.wrap(self.builder.constant(truth.into()))
    }

    pub fn wrap(&mut self, operand: Operand) -> Tensor {
        self.record(operand, Form::Opaque(Vec::new()))
    }

    fn record(&mut self, operand: Operand, form: Form) -> Tensor {
        let tensor = Tensor(self.nodes.len() as u32);
        self.steps += 1;
        let Some(data) = operand.as_constant() else {
            self.size += usize::from(!matches!(form, Form::Array(_) | Form::Item(..)));
            self.nodes.push(Node { operand, form, number: None });
            return tensor;
        };
        let bits: Vec<u32> = match data {
            Data::Bool(array) => array.iter().map(|&truth| f32::from(truth).to_bits()).collect(),
            Data::Int(array) => array.iter().map(|&number| (number as f32).to_bits()).collect(),
            Data::F32(array) => array.iter().map(|number| number.to_bits()).collect(),
        };
        let number = bits.iter().all(|&it| it == bits[0]).then(|| f32::from_bits(bits[0]));
        *self.constants.entry((data.kind(), data.axes().into(), bits)).or_insert_with(|| {
            self.nodes.push(Node { operand, form: Form::Opaque(Vec::new()), number });
            tensor
        })
    }

    /// The type of an element-wise result.
    pub fn widest(&self, kind: Kind, operands: &[Tensor]) -> Type {
        let types = operands.iter().map(|&operand| self.ty(operand));
        let shape = types.clone().map(|ty| &ty.shape[..]).max_by_key(|shape| shape.len()).unwrap_or_default();
        Type::new(kind, shape, types.map(|ty| ty.spread).fold(Spread::Scalar, Ord::max))
    }

    fn apply(
        &mut self,
        operands: &[Tensor],
        ty: Type,
        form: Form,
        op: impl FnOnce(&[ValueId]) -> Op,
    ) -> Tensor {
        let operands = Vec::from_iter(operands.iter().map(|operand| &self.nodes[operand.0 as usize].operand));
        let result = self.builder.apply(&operands, ty, op);
        self.record(result, form)
    }

    fn opaque(&mut self, operands: &[Tensor], ty: Type, op: impl FnOnce(&[ValueId]) -> Op) -> Tensor {
        self.apply(operands, ty, Form::Opaque(operands.into()), op)
    }

    /// One that gives floats.
    pub fn unary(&mut self, op: UnaryOp, a: Tensor) -> Tensor {
        self.opaque(&[a], self.widest(Kind::F32, &[a]), |ids| Op::Unary(op, ids[0]))
    }

    /// An operation as it stands, which is not reassociated with any other.
    pub fn exact(&mut self, op: BinaryOp, a: Tensor, b: Tensor) -> Tensor {
        let kind = if op.is_comparison() { Kind::Bool } else { self.ty(a).kind };
        self.opaque(&[a, b], self.widest(kind, &[a, b]), |ids| Op::Binary(op, ids[0], ids[1]))
    }

    /// A function of M's prelude, element by element.
    pub fn call(&mut self, name: &str, arguments: &[Tensor]) -> Tensor {
        let operands = Vec::from_iter(arguments.iter().map(|&argument| self.operand(argument)));
        let result = self.builder.call(name, &Vec::from_iter(&operands), self.widest(Kind::F32, arguments));
        self.record(result, Form::Opaque(arguments.into()))
    }

    /// The same, where a machine may use its own `function`.
    pub fn approximate(&mut self, function: Approximation, name: &str, arguments: &[Tensor]) -> Tensor {
        let operands = Vec::from_iter(arguments.iter().map(|&argument| self.operand(argument)));
        let (operands, ty) = (Vec::from_iter(&operands), self.widest(Kind::F32, arguments));
        let result =
            self.builder.approximate(function, &operands, |builder| builder.call(name, &operands, ty));
        self.record(result, Form::Opaque(arguments.into()))
    }

    /// The same value as an image.
    pub fn image(&mut self, a: Tensor) -> Tensor {
        let ty = Type { spread: Spread::Image, ..self.ty(a).clone() };
        if self.is_image(a) { a } else { self.opaque(&[a], ty, |ids| Op::Broadcast(ids[0])) }
    }

    /// All that `root` is computed from, itself included. What passes through a variable is not followed.
    pub fn sources(&self, root: Tensor) -> FxHashSet<Tensor> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![root]);
        while let Some(next) = pending.pop() {
            match self.form(next) {
                _ if !found.insert(next) => {}
                Form::Opaque(operands) | Form::Array(operands) => pending.extend(operands),
                Form::Not(a) | Form::Item(a, _) => pending.push(*a),
                Form::Binary(_, a, b) => pending.extend([a, b]),
            }
        }
        found
    }

    /// Starts a block apart from the open one, which it gives.
    pub fn open(&mut self) -> Block {
        self.builder.switch_block(Block::new())
    }

    /// Goes back to `outer`, and gives what has been written since. Its values are visible only once it is placed.
    pub fn close(&mut self, outer: Block) -> Block {
        let block = self.builder.switch_block(outer);
        self.steps += block.len() / 16;
        block
    }

    pub fn value(&mut self, tensor: Tensor) -> ValueId {
        self.builder.value(&self.operand(tensor))
    }

    pub fn declare(&mut self, name: &str, ty: &Type, first: Tensor) -> Checked<VariableId> {
        let variable = self.builder.declare(name, ty, &self.operand(first));
        self.spend(1).map(|()| variable.expect("only a limit can fail"))
    }

    pub fn read(&mut self, variable: VariableId) -> Tensor {
        let value = self.builder.read(variable);
        self.wrap(value)
    }

    pub fn store(&mut self, variable: VariableId, value: Tensor) {
        self.builder.store(variable, &self.operand(value));
    }
}
