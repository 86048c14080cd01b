//! Random shaders of branches, loops, jumps and calls on small whole numbers. Each can also be run directly, one pixel
//! at a time, which shares nothing with the selections and masks that the front end makes.

use std::fmt::{self, Display, Formatter};

use crate::random::Dice;

pub const UNIFORM: i64 = 3;
/// Every value is kept below this.
const MODULUS: i64 = 7;

/// The first is `inout`, the next two are local, and the last three are global.
const VARIABLES: [&str; 6] = ["p", "a", "b", "g", "t[0]", "t[1]"];

enum Expression {
    Constant(i64),
    Uniform,
    Column,
    Variable(usize),
    /// Of the loop at this depth.
    Counter(usize),
    Element(Box<Expression>),
    Sum(Box<[Expression; 2]>),
}

enum Statement {
    Store(usize, Expression),
    StoreElement([Expression; 2]),
    /// The first is less than the second.
    If([Expression; 2], [Vec<Statement>; 2]),
    Loop {
        depth: usize,
        bound: Expression,
        tests_last: bool,
        body: Vec<Statement>,
    },
    /// Stores the result to `b`, and passes `a`.
    Call(usize),
    Break,
    Continue,
    Return(Expression),
    Discard,
}

/// Functions that may call the ones before them. `main` calls the last.
pub struct Shader(Vec<Vec<Statement>>);

impl Shader {
    pub fn random(seed: u64) -> Shader {
        let mut dice = Dice::new(seed, "shader");
        Shader((0..=dice.below(3)).map(|callees| block(&mut dice, callees, 0, 3)).collect())
    }

    pub fn red(&self, column: i64) -> u8 {
        let mut pixel = Pixel { column, variables: [0; 6], counters: [0; 3] };
        let result = pixel.call(self, self.0.len() - 1);
        let [_, a, _, g, t0, t1] = pixel.variables;
        result.map_or(0, |result| 1 + result + 2 * a + 5 * g + 11 * t0 + 17 * t1) as u8
    }
}

fn expression(dice: &mut Dice, loops: usize) -> Expression {
    match dice.below(12) {
        0 | 1 => Expression::Constant(dice.between(0..=MODULUS - 1)),
        2 => Expression::Uniform,
        3 | 4 => Expression::Column,
        5 if loops > 0 => Expression::Counter(dice.below(loops)),
        6 => Expression::Element(Box::new(expression(dice, loops))),
        7 | 8 => Expression::Sum(Box::new(pair(dice, loops))),
        _ => Expression::Variable(dice.below(VARIABLES.len())),
    }
}

fn pair(dice: &mut Dice, loops: usize) -> [Expression; 2] {
    [expression(dice, loops), expression(dice, loops)]
}

fn block(dice: &mut Dice, callees: usize, loops: usize, room: usize) -> Vec<Statement> {
    let length = dice.below(3) + room / 2 + room / 3;
    (0..length).map(|_| statement(dice, callees, loops, room)).collect()
}

fn statement(dice: &mut Dice, callees: usize, loops: usize, room: usize) -> Statement {
    match dice.below(20) {
        0..=5 if room > 0 => {
            Statement::If(pair(dice, loops), [(); 2].map(|()| block(dice, callees, loops, room - 1)))
        }
        6..=9 if room > 0 => {
            // The long bound is too long to be unrolled.
            let is_long = loops == 0 && dice.percent(20);
            let bound = if is_long { Expression::Constant(34) } else { expression(dice, loops) };
            let (tests_last, body) = (dice.percent(20), block(dice, callees, loops + 1, room - 1));
            Statement::Loop { depth: loops, bound, tests_last, body }
        }
        10 | 11 if callees > 0 && loops < 2 => Statement::Call(dice.below(callees)),
        12 if loops > 0 => Statement::Break,
        13 if loops > 0 => Statement::Continue,
        14 if room < 2 && dice.percent(25) => Statement::Discard,
        14 if room < 3 => Statement::Return(expression(dice, loops)),
        15 => Statement::StoreElement(pair(dice, loops)),
        _ => Statement::Store(dice.below(VARIABLES.len()), Expression::Sum(Box::new(pair(dice, loops)))),
    }
}

enum Jump {
    Break,
    Continue,
    Return(i64),
    Discard,
}

struct Pixel {
    column: i64,
    variables: [i64; 6],
    counters: [i64; 3],
}

impl Pixel {
    /// None if it discards.
    fn call(&mut self, shader: &Shader, function: usize) -> Option<i64> {
        let ([p, a, b, ..], counters) = (self.variables, self.counters);
        self.variables[..3].copy_from_slice(&[a, 1, 2]);
        let result = match self.block(shader, &shader.0[function]) {
            Err(Jump::Discard) => return None,
            Err(Jump::Return(result)) => result,
            _ => self.variables[2],
        };
        let passed = self.variables[0];
        self.variables[..3].copy_from_slice(&[p, passed, b]);
        self.counters = counters;
        Some(result)
    }

    fn value(&self, expression: &Expression) -> i64 {
        match expression {
            Expression::Constant(number) => *number,
            Expression::Uniform => UNIFORM,
            Expression::Column => self.column % MODULUS,
            Expression::Variable(variable) => self.variables[*variable],
            Expression::Counter(depth) => self.counters[*depth] % MODULUS,
            Expression::Element(index) => self.variables[self.element(index)],
            Expression::Sum(terms) => (self.value(&terms[0]) + 2 * self.value(&terms[1]) + 1) % MODULUS,
        }
    }

    fn element(&self, index: &Expression) -> usize {
        4 + self.value(index) as usize % 2
    }

    fn block(&mut self, shader: &Shader, block: &[Statement]) -> Result<(), Jump> {
        for statement in block {
            match statement {
                Statement::Store(variable, value) => self.variables[*variable] = self.value(value),
                Statement::StoreElement([index, value]) => {
                    self.variables[self.element(index)] = self.value(value)
                }
                Statement::If([a, b], arms) => {
                    self.block(shader, &arms[usize::from(self.value(a) >= self.value(b))])?
                }
                Statement::Loop { depth, bound, tests_last, body } => {
                    self.counters[*depth] = 0;
                    while *tests_last && self.counters[*depth] == 0
                        || self.counters[*depth] < self.value(bound)
                    {
                        match self.block(shader, body) {
                            Err(Jump::Break) => break,
                            Ok(()) | Err(Jump::Continue) => self.counters[*depth] += 1,
                            leaving => return leaving,
                        }
                    }
                }
                Statement::Call(function) => {
                    self.variables[2] = self.call(shader, *function).ok_or(Jump::Discard)?
                }
                Statement::Break => return Err(Jump::Break),
                Statement::Continue => return Err(Jump::Continue),
                Statement::Return(value) => return Err(Jump::Return(self.value(value))),
                Statement::Discard => return Err(Jump::Discard),
            }
        }
        Ok(())
    }
}

impl Display for Expression {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Expression::Constant(number) => write!(out, "{number}.0"),
            Expression::Uniform => write!(out, "u"),
            Expression::Column => write!(out, "mod(gl_FragCoord.x - 0.5, {MODULUS}.0)"),
            Expression::Variable(variable) => write!(out, "{}", VARIABLES[*variable]),
            Expression::Counter(depth) => write!(out, "mod(k{depth}, {MODULUS}.0)"),
            Expression::Element(index) => write!(out, "t[int(mod({index}, 2.0))]"),
            Expression::Sum(terms) => {
                write!(out, "mod({} + 2.0 * {} + 1.0, {MODULUS}.0)", terms[0], terms[1])
            }
        }
    }
}

fn lines(block: &[Statement]) -> String {
    block.iter().map(|statement| format!("{statement}\n")).collect()
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Statement::Store(variable, value) => write!(out, "{} = {value};", VARIABLES[*variable]),
            Statement::StoreElement([index, value]) => write!(out, "t[int(mod({index}, 2.0))] = {value};"),
            Statement::If([a, b], [then, otherwise]) => {
                write!(out, "if ({a} < {b}) {{\n{}}} else {{\n{}}}", lines(then), lines(otherwise))
            }
            Statement::Loop { depth: k, bound, tests_last: false, body } => {
                write!(out, "for (float k{k} = 0.0; k{k} < {bound}; k{k}++) {{\n{}}}", lines(body))
            }
            Statement::Loop { depth: k, bound, body, .. } => {
                write!(out, "{{ float k{k} = 0.0; do {{\n{}}} while (++k{k} < {bound}); }}", lines(body))
            }
            Statement::Call(function) => write!(out, "b = f{function}(a);"),
            Statement::Break => write!(out, "break;"),
            Statement::Continue => write!(out, "continue;"),
            Statement::Return(value) => write!(out, "return {value};"),
            Statement::Discard => write!(out, "discard;"),
        }
    }
}

impl Display for Shader {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "precision highp float; uniform float u; float g, t[2];")?;
        for (number, body) in self.0.iter().enumerate() {
            writeln!(
                out,
                "float f{number}(inout float p) {{ float a = 1.0, b = 2.0;\n{}return b; }}",
                lines(body)
            )?;
        }
        let red = "(1.0 + b + 2.0 * a + 5.0 * g + 11.0 * t[0] + 17.0 * t[1]) / 255.0";
        writeln!(
            out,
            "void main() {{ float a = 0.0, b = f{}(a); gl_FragColor.r = {red}; }}",
            self.0.len() - 1
        )
    }
}
