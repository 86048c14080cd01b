//! A program as a tree of statements, which can be printed and cut down.

use std::fmt;

#[derive(Clone, Debug, Default)]
pub struct Script(pub Vec<Statement>);

#[derive(Clone, Debug)]
pub enum Statement {
    /// Stays or goes as a whole.
    Fixed(String),
    /// `{start} {value};`, where the value may be simplified.
    Valued { start: String, value: String },
    /// Each arm is an opening line and a body. What makes a loop end is in the opening and in
    /// `close`, so no cut can make it endless.
    Block { arms: Vec<(String, Script)>, close: String },
}

impl Script {
    /// Reads a well-formed program line by line. A block that opens and closes on one line stays whole.
    pub fn parse(text: &str) -> Script {
        Self::up_to_close(&mut text.lines().map(str::trim).filter(|line| !line.is_empty())).0
    }

    /// The statements before the line that ends a block or an arm, and that line.
    fn up_to_close<'t>(lines: &mut impl Iterator<Item = &'t str>) -> (Script, &'t str) {
        let opens =
            |line: &str| line.matches('{').count() > line.trim_start_matches('}').matches('}').count();
        let mut statements = Vec::new();
        while let Some(mut line) = lines.next() {
            if line.starts_with('}') {
                return (Script(statements), line);
            }
            let mut arms = Vec::new();
            while opens(line) {
                let (body, close) = Self::up_to_close(lines);
                arms.push((std::mem::replace(&mut line, close).into(), body));
            }
            let store = line.strip_suffix(';').filter(|line| !line.contains([';', '{']));
            statements.push(match store.and_then(|store| store.split_once("= ")) {
                _ if !arms.is_empty() => Statement::Block { arms, close: line.into() },
                Some((start, value)) => Statement::Valued { start: format!("{start}="), value: value.into() },
                None => Statement::Fixed(line.into()),
            });
        }
        (Script(statements), "")
    }

    fn write(&self, out: &mut fmt::Formatter, indent: usize) -> fmt::Result {
        for statement in &self.0 {
            match statement {
                Statement::Fixed(text) => writeln!(out, "{:indent$}{text}", "")?,
                Statement::Valued { start, value } => writeln!(out, "{:indent$}{start} {value};", "")?,
                Statement::Block { arms, close } => {
                    for (open, body) in arms {
                        writeln!(out, "{:indent$}{open}", "")?;
                        body.write(out, indent + 4)?;
                    }
                    writeln!(out, "{:indent$}{close}", "")?;
                }
            }
        }
        Ok(())
    }

    /// Every script that is one cut shorter, later statements first, as nothing depends on them. Many
    /// are ill-typed; the compiler weeds those out.
    pub fn cuts(&self) -> Vec<Script> {
        let replaced = |position: usize, replacement: Vec<Statement>| {
            Script([&self.0[..position], &replacement, &self.0[position + 1..]].concat())
        };
        let positions = || (0..self.0.len()).rev();
        let removals = positions().map(|position| replaced(position, Vec::new()));
        let simplifications = positions().flat_map(|position| {
            self.0[position].simpler().into_iter().map(move |simpler| replaced(position, simpler))
        });
        removals.chain(simplifications).collect()
    }
}

impl fmt::Display for Script {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out, 0)
    }
}

impl Statement {
    fn simpler(&self) -> Vec<Vec<Statement>> {
        match self {
            Statement::Fixed(_) => Vec::new(),
            Statement::Valued { start, value } => simpler_values(value)
                .into_iter()
                .map(|value| vec![Statement::Valued { start: start.clone(), value }])
                .collect(),
            Statement::Block { arms, close } => {
                let mut simpler: Vec<_> = arms.iter().map(|(_, body)| body.0.clone()).collect();
                if arms.len() > 1 {
                    simpler.push(vec![Statement::Block {
                        arms: arms[..arms.len() - 1].to_vec(),
                        close: close.clone(),
                    }]);
                }
                for (position, (_, body)) in arms.iter().enumerate() {
                    for cut in body.cuts() {
                        let mut arms = arms.clone();
                        arms[position].1 = cut;
                        simpler.push(vec![Statement::Block { arms, close: close.clone() }]);
                    }
                }
                simpler
            }
        }
    }
}

/// Shorter expressions: plain values, the names in `value`, its bracketed parts, and itself with 1 for such a part.
fn simpler_values(value: &str) -> Vec<String> {
    let words = value.split(|character: char| !character.is_alphanumeric());
    let mut simpler: Vec<&str> = words.filter(|word| word.starts_with(char::is_alphabetic)).collect();
    simpler.extend(["1", "X", "true", "X > Y"]);
    let (mut starts, mut parts) = (Vec::new(), Vec::new());
    for (offset, character) in value.char_indices() {
        match character {
            '(' => starts.push(
                value[..offset].trim_end_matches(|it: char| it.is_alphanumeric() || "_@".contains(it)).len(),
            ),
            ')' => parts.extend(starts.pop().map(|start| start..offset + 1)),
            _ => {}
        }
    }
    let hollowed: Vec<String> =
        parts.iter().map(|part| format!("{}1{}", &value[..part.start], &value[part.end..])).collect();
    simpler.extend(parts.into_iter().map(|part| &value[part]).chain(hollowed.iter().map(String::as_str)));
    simpler.retain(|candidate| candidate.len() < value.len());
    simpler.sort_by_key(|candidate| (candidate.len(), *candidate));
    simpler.dedup();
    simpler.into_iter().map(String::from).collect()
}
