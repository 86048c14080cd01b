//! Programs that differ from a sample, or from a fault that was found, by a few small edits.
//!
//! People's programs repeat themselves, work on bits and index short arrays, as a grammar's seldom do. An edit is kept
//! only if the result is well typed.

use std::path::Path;
use std::sync::LazyLock;

use mlang::{NoImports, SourceFile};
use mmap_compiler::Size;

use super::dice::Dice;
use super::script::Script;

/// Words that may stand for each other.
const KIN: [&str; 14] = [
    "+ - * / % & | ^ << >>",
    "== != < <= > >=",
    "&& || ^ == !=",
    "= += -= ^= |= &=",
    "bool u8 i8 u16 i16 u32 i32 i64 f32",
    "nearest mirror reflect wrap",
    "correlate erode dilate median",
    "min max",
    "sum minimum maximum any all",
    "east west south north",
    "X Y WIDTH HEIGHT",
    "if where",
    "width height",
    "argmin argmax",
];
/// What a name `V` may become. `W` is another name.
const USES: [&str; 10] = [
    "V@(1, 0)",
    "V@(-1, 0)@(-1, 0)",
    "V@(0, -1, wrap)",
    "V@(-2, 1, mirror)",
    "(!V)",
    "(!V && W)",
    "(V + X)",
    "(V > W)",
    "select(X < Y, V, W)",
    "[V, W][W]",
];
/// What a store `V = E;` may become.
const STORES: [&str; 6] = [
    "for turn in 0..2 { V = E; }",
    "for turn in 0..2 { V = [E, V@(1, 0)][turn]; }",
    "for turn in 0..3 { V = (E) ^ [V, V@(0, 1), V@(-1, 0)][turn]; }",
    "V = E; for turn in 0..2 { V = select(turn == 1, V@(-1, 0), E); }",
    "where (X + Y) % 3 == 0 { V = E; }",
    "V = E; if any(V != V@(1, 1)) { V = E; }",
];
/// Edits are drawn until enough are well typed, or so many have been tried.
const MOST_TRIES: usize = 60;
/// Images of single elements that a mutant may compute. More would make one trial cost as much as hundreds.
const MOST_PLANES: usize = 1500;
/// An edit can make a `while` endless, so each stops after this many rounds.
const MOST_ROUNDS: u32 = 20;

/// The programs to start from, in the order of their names.
static ORIGINALS: LazyLock<Vec<Tokens>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files =
        ["../samples", "found"].map(|folder| root.join(folder).read_dir().expect("the folder exists"));
    let mut paths: Vec<_> = files.into_iter().flatten().flatten().map(|file| file.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "m"));
    paths.sort();
    let texts = paths.iter().map(|path| std::fs::read_to_string(path).expect("a program is text"));
    texts.map(|text| Tokens::of(&text)).collect()
});

/// The mutant for `seed` that runs at `size`.
pub fn mutant(seed: u64, size: Size) -> Script {
    let mut dice = Dice::new(seed, "mutant");
    let mut drawn = std::iter::repeat_with(|| &ORIGINALS[dice.below(ORIGINALS.len())]);
    let mut program = drawn.find(|original| original.runs_at(size)).expect("the draws do not end").clone();
    let mut wanted = dice.between(1..=8);
    for _ in 0..MOST_TRIES {
        if let Some(edited) = program.edited(&mut dice).filter(|edited| edited.runs_at(size)) {
            (program, wanted) = (edited, wanted - 1);
        }
        if wanted == 0 {
            break;
        }
    }
    Script::parse(&program.text())
}

/// A program without its comments, as words, operators, brackets and the spaces between them.
#[derive(Clone)]
struct Tokens(Vec<String>);

impl Tokens {
    fn of(text: &str) -> Tokens {
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let is_operator = |character: char| "+-*/%&|^<>=!".contains(character);
        let lines = text.lines().map(|line| line.split("//").next().unwrap_or(line).to_owned() + "\n");
        let characters: Vec<char> = lines.collect::<String>().chars().collect();
        let tokens =
            characters.chunk_by(|&a, &b| is_word(a) && is_word(b) || is_operator(a) && is_operator(b));
        Tokens(tokens.map(String::from_iter).collect())
    }

    /// The position of the first of `wanted` from `start` on.
    fn find(&self, wanted: &[&str], start: usize) -> usize {
        (start..self.0.len()).find(|&at| wanted.contains(&&*self.0[at])).unwrap_or(self.0.len())
    }

    /// The program, with a limit on each `while`.
    fn text(&self) -> String {
        let (mut text, mut at) = (String::new(), 0);
        while at < self.0.len() {
            if self.0[at] == "while" {
                let brace = self.find(&["{"], at);
                let (rounds, condition) = (format!("rounds{at}"), self.0[at + 1..brace].concat());
                // The counter is an image if the condition is one.
                text += &format!("var {rounds} = 0 * ({}); ", condition.trim());
                text +=
                    &format!("while {rounds} < {MOST_ROUNDS} && ({}) {{ {rounds} += 1;", condition.trim());
                at = brace;
            } else {
                text += &self.0[at];
            }
            at += 1;
        }
        text
    }

    /// Whether it is well typed, suits `size`, and is not much work.
    fn runs_at(&self, size: Size) -> bool {
        let Ok(program) = mlang::compile(SourceFile::new("mutant.m", self.text()), &mut NoImports) else {
            return false;
        };
        let main = [size.width(), size.height()].map(|side| side as u32);
        let Ok(sizes) = program.resolve_sizes(main, &vec![main; program.inputs.len()]) else { return false };
        let images =
            program.values.iter().filter_map(|value| Some((sizes[value.size?], value.ty.elements())));
        let most_pixels = 4 * (main[0] * main[1]).max(4096);
        images.clone().all(|([width, height], _)| width * height <= most_pixels)
            && images.map(|(_, elements)| elements).sum::<usize>() <= MOST_PLANES
    }

    /// The names that the program declares.
    fn names(&self) -> Vec<&str> {
        let words: Vec<&str> =
            self.0.iter().map(|token| token.trim()).filter(|word| !word.is_empty()).collect();
        let declares =
            |pair: &&[&str]| ["input", "param", "output", "state", "let", "var", "for"].contains(&pair[0]);
        words.windows(2).filter(declares).map(|pair| pair[1]).collect()
    }

    /// The positions of the tokens that may change. The bounds of a `for` stay, so that no loop grows long.
    fn editable(&self) -> Vec<usize> {
        let mut is_in_bounds = false;
        let may_change = |&at: &usize| {
            let token = self.0[at].trim();
            is_in_bounds = token == "for" || is_in_bounds && !["{", "]"].contains(&token);
            !is_in_bounds && !"()[]{},;:".contains(token)
        };
        (0..self.0.len()).filter(may_change).collect()
    }

    fn edited(&self, dice: &mut Dice) -> Option<Tokens> {
        let (at, names) = (dice.pick(&self.editable()), self.names());
        let (token, other) = (&*self.0[at], dice.pick(&names));
        let is_store = names.contains(&token) && self.0.get(at + 2).is_some_and(|next| next == "=");
        let mut end = at + 1;
        let replacement = if let Ok(number) = token.parse::<i32>() {
            let near = dice.pick(&[number.saturating_add(1), (number - 1).abs(), number / 2]);
            dice.pick(&[near, near, 0, 1, 2, 3, 7]).to_string()
        } else if is_store {
            end = self.find(&[";"], at) + 1;
            filled(dice.pick(&STORES), token, self.0.get(at + 3..end - 1)?.concat().trim())
        } else if names.contains(&token) {
            if dice.percent(25) { other.into() } else { filled(dice.pick(&USES), token, other) }
        } else {
            let kin =
                KIN.iter().map(|kin| kin.split(' ').collect::<Vec<_>>()).find(|kin| kin.contains(&token))?;
            dice.pick(&kin).into()
        };
        let text = self.0[..at].concat() + &replacement + &self.0[end..].concat();
        (replacement != token).then(|| Tokens::of(&text))
    }
}

/// `form` with `name` for each `V`, and `other` for each `W` or `E`.
fn filled(form: &str, name: &str, other: &str) -> String {
    let parts: Vec<String> =
        form.split('V').map(|part| part.split(['W', 'E']).collect::<Vec<_>>().join(other)).collect();
    parts.join(name)
}
