//! Images of several sizes in one program, and the reads and scatters that go between them.
//!
//! A *canvas* is one size. Canvas `n` has the grid `gn`, and canvas 0 is the main size. The generator works on one at a
//! time, and sees only the images on it. It always writes `X`, `Y`, `WIDTH` and `HEIGHT`, which become that canvas's.

use super::generator::{Generator, Kind, Type};
use super::inputs::OWN_SIZE;
use super::script::{Script, Statement};

/// A size that is made from its parent's `WIDTH` and `HEIGHT`, and the maps that suit the pair.
#[derive(Clone, Copy)]
struct Relation {
    size: &'static str,
    /// The parent's coordinates for each pixel.
    to_parent: &'static str,
    from_parent: &'static str,
}

const fn relation(size: &'static str, to_parent: &'static str, from_parent: &'static str) -> Relation {
    Relation { size, to_parent, from_parent }
}

const HALF: Relation = relation("(WIDTH + 1) / 2, (HEIGHT + 1) / 2", "2 * X, 2 * Y", "X / 2, Y / 2");

const NO_LARGER: [Relation; 14] = [
    HALF,
    HALF,
    HALF,
    relation("max(WIDTH >> 1, 1), max(HEIGHT >> 1, 1)", "2 * X + 1, 2 * Y + 1", "(X - 1) / 2, (Y + 1) / 2"),
    relation("WIDTH / 2 + 1, HEIGHT", "2 * X, Y", "(X + 1) / 2, Y"),
    relation("WIDTH, (HEIGHT + 2) / 3", "X, 3 * Y", "X, Y / 3"),
    relation("(WIDTH + 3) / 4, (HEIGHT + 3) / 4", "4 * X + 1, 4 * Y", "X >> 2, Y >> 2"),
    relation("i32(ceil(WIDTH * 0.6)), HEIGHT * 2 / 3 + 1", "X * 5 / 3, Y * 3 / 2", "X * 3 / 5, Y * 2 / 3"),
    relation("max(WIDTH - 5, 1), max(HEIGHT - 2, 1)", "X + 3, Y + 1", "X - 3, Y - 1"),
    relation("HEIGHT, WIDTH", "Y, X", "Y, X"),
    relation("WIDTH, 1", "X, 2", "X, 0"),
    relation("1, HEIGHT", "3, Y", "0, Y"),
    relation("16, 16", "X, Y", "X % 16, Y % 16"),
    relation("5, 3", "X * 7, Y * 2", "X / 7, Y / 2"),
];

/// Only the main size has these, so that no image is much larger than it.
const LARGER: [Relation; 4] = [
    relation("2 * WIDTH, 2 * HEIGHT", "X / 2, Y / 2", "2 * X, 2 * Y"),
    relation("3 * WIDTH - 1, HEIGHT", "X / 3, Y", "3 * X, Y"),
    relation("WIDTH + 9, HEIGHT + 4", "X - 4, Y - 3", "X + 4, Y + 3"),
    relation("WIDTH + 1, 2 * HEIGHT + 1", "X, (Y - 1) >> 1", "X + 1, 2 * Y + 1"),
];

/// Ways to write an affine coordinate, and some that only look so. `P` is the pixel's own, `N` the side along which it
/// runs, and `S` the other image's side.
const AFFINE: [&str; 32] = [
    "P",
    "P",
    "P + 3",
    "P - 2",
    "P - 190",
    "S - 1 - P",
    "-P",
    "~P + S",
    "2 * P",
    "P * 2 + 1",
    "P + P - 1",
    "(P + 1 << 1)",
    "(2 * [0, P]).y - 3",
    "3 * P - 1",
    "7 * P",
    "S - 2 * P",
    "P / 2",
    "P >> 1",
    "(P + 1) / 2",
    "(P - 1) / 3",
    "P / 2 / 2 + 1",
    "(S - P) / 2",
    "P / -2",
    "P * S / N",
    "(2 * P + 1) * S / (2 * N)",
    "P % S",
    "(P + 5) % S",
    "(3 - 2 * P) % S",
    "P % 4",
    "clamp(2 * P - 1, 0, S - 1)",
    "min(P, 3)",
    "P * 0 + S / 2",
];

#[derive(Clone, Copy)]
pub struct Canvas(Option<(usize, Relation)>);

impl Canvas {
    /// The main size, or an input's.
    pub const UNRELATED: Canvas = Canvas(None);
}

/// What the generator makes on a canvas.
pub trait Text {
    fn edited(self, edit: &impl Fn(&str) -> String) -> Self;
}

impl Text for String {
    fn edited(self, edit: &impl Fn(&str) -> String) -> Self {
        edit(&self)
    }
}

impl Text for Statement {
    fn edited(self, edit: &impl Fn(&str) -> String) -> Self {
        match self {
            Statement::Fixed(text) => Statement::Fixed(edit(&text)),
            Statement::Valued { start, value } => {
                Statement::Valued { start: edit(&start), value: edit(&value) }
            }
            Statement::Block { arms, close } => {
                let edited = |body: Script| Script(body.0.into_iter().map(|it| it.edited(edit)).collect());
                Statement::Block {
                    arms: arms.into_iter().map(|(open, body)| (edit(&open), edited(body))).collect(),
                    close,
                }
            }
        }
    }
}

/// No other word of a generated program holds one of these names.
fn on_grid(text: &str, grid: &str) -> String {
    let sides =
        text.replace("WIDTH", &format!("width({grid})")).replace("HEIGHT", &format!("height({grid})"));
    sides.replace('X', &format!("{grid}.x")).replace('Y', &format!("{grid}.y"))
}

impl Generator {
    pub fn on<T: Text>(&mut self, canvas: usize, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.canvas, canvas);
        let made = make(self);
        self.canvas = outer;
        if canvas == outer { made } else { made.edited(&|text| on_grid(text, &format!("g{canvas}"))) }
    }

    /// A function sees no grids.
    pub fn any_canvas(&mut self) -> usize {
        if self.in_function { self.canvas } else { self.dice.below(self.canvases.len()) }
    }

    /// Declares a size that is made from `parent`'s. It is the last of the canvases.
    pub fn derived_canvas(&mut self, parent: usize) -> Statement {
        let relations: &[Relation] = if parent == 0 && self.dice.percent(20) { &LARGER } else { &NO_LARGER };
        let relation = self.dice.pick(relations);
        let size = on_grid(relation.size, &format!("g{parent}"));
        self.add_canvas(Canvas(Some((parent, relation))), &size)
    }

    fn add_canvas(&mut self, canvas: Canvas, arguments: &str) -> Statement {
        let main = if self.canvases.len() == 1 { "let g0 = grid(WIDTH, HEIGHT); " } else { "" };
        self.canvases.push(canvas);
        Statement::Fixed(format!("{main}let g{} = grid({arguments});", self.canvases.len() - 1))
    }

    /// A new canvas with one image on it, which is an input or comes from another canvas.
    pub fn canvas_with_image(&mut self) -> [Statement; 2] {
        let (ty, canvas) = (Type::image(self.number_kind()), self.canvases.len());
        if self.dice.percent(25) {
            let input = self.on(canvas, |this| this.input(OWN_SIZE, ty));
            let name = self.names[self.names.len() - 1].name.clone();
            return [input, self.add_canvas(Canvas::UNRELATED, &name)];
        }
        let parent = self.any_canvas();
        let grid = self.derived_canvas(parent);
        let image = self.on(canvas, |this| {
            let value = this.read_from(parent, ty, 0);
            Statement::Valued { start: format!("let {} =", this.declare("v", ty, false)), value }
        });
        [grid, image]
    }

    /// Lets a function work on any canvas. `image` is one of its parameters.
    pub fn own_geometry(image: &str) -> Statement {
        let names =
            ["X", "Y", "WIDTH", "HEIGHT"].map(|name| format!(" let {name} = {};", on_grid(name, "g")));
        Statement::Fixed(format!("let g = grid({image});{}", names.concat()))
    }

    fn sides(&self, canvas: usize) -> [String; 2] {
        ["WIDTH", "HEIGHT"].map(|side| {
            if canvas == self.canvas { side.into() } else { on_grid(side, &format!("g{canvas}")) }
        })
    }

    /// Affine coordinates in `other` for each pixel of this canvas.
    pub fn affine_map(&mut self, other: usize) -> String {
        match [self.canvas, other].map(|canvas| self.canvases[canvas].0) {
            [Some((parent, relation)), _] if parent == other && self.dice.percent(60) => {
                return relation.to_parent.into();
            }
            [_, Some((parent, relation))] if parent == self.canvas && self.dice.percent(60) => {
                return relation.from_parent.into();
            }
            _ => {}
        }
        let (first, mut axes) = (self.dice.pick(&AFFINE), [("X", "WIDTH"), ("Y", "HEIGHT")]);
        let forms = [first, if self.dice.percent(40) { first } else { self.dice.pick(&AFFINE) }];
        axes.rotate_left(usize::from(self.dice.percent(20)));
        let sides = self.sides(other);
        let spelt = |axis: usize| {
            forms[axis].replace('S', &sides[axis]).replace('N', axes[axis].1).replace('P', axes[axis].0)
        };
        format!("{}, {}", spelt(0), spelt(1))
    }

    /// Coordinates in `other`, of which at least one is an image.
    fn any_map(&mut self, other: usize) -> String {
        if self.dice.percent(70) {
            return self.affine_map(other);
        }
        let [width, height] = self.sides(other);
        format!("({}) + 0 * X, {}", self.coordinate("X", &width), self.coordinate("Y", &height))
    }

    /// An image on this canvas that is read from one on `source`.
    pub fn read_from(&mut self, source: usize, ty: Type, depth: usize) -> String {
        let (map, border) = (self.any_map(source), self.border(ty));
        if self.dice.percent(88) {
            return format!("at({}, {map}{border})", self.on(source, |this| this.expression(ty, depth)));
        }
        // Reads whose maps differ by a little can share what they fetch.
        let image = self.on(source, |this| this.expression(ty, 0));
        let mut near = || {
            let [dx, dy] = [(); 2].map(|()| self.dice.between(-2..=2));
            format!("at({image}, {dx} + {map} + {dy}{border})")
        };
        format!("max({}, min({}, {}))", near(), near(), near())
    }

    pub fn scatter(&mut self, ty: Type, depth: usize) -> String {
        let (target, source, combination) = (self.canvas, self.any_canvas(), self.combination(ty.kind));
        let sent = self.on(source, |this| {
            let counts = ty == Type::image(Kind::Int) && this.dice.percent(15);
            let value = if counts { "1".into() } else { this.expression(ty, depth) };
            format!("{value}, {}", this.any_map(target))
        });
        format!("scatter({sent}, WIDTH, HEIGHT, {combination})")
    }

    pub fn combination(&mut self, kind: Kind) -> &'static str {
        if kind != Kind::Bool && self.dice.percent(55) { "sum" } else { self.dice.pick(&["min", "max"]) }
    }
}
