//! `--vary`, and the points that it spans.

use std::path::Path;
use std::str::FromStr;

use mmap_compiler::{Program, Size, Target};

use crate::failure::Failure;
use crate::job::JobFlags;
use crate::{console, targets};

const MOST_POINTS: usize = 4096;
const CONST: &str = "const";
const PARAM: &str = "param";
const SIZE: &str = "size";
const TARGET: &str = "target";

/// `KEY=VALUE,…`. Several keys, as in `rows,columns=16,32`, take each value together.
#[derive(Clone)]
pub struct Axis {
    keys: Vec<String>,
    pub values: Vec<String>,
}

impl Axis {
    pub fn name(&self) -> String {
        self.keys.join(",")
    }

    /// The files of the machines that it names.
    pub fn descriptions(&self) -> impl Iterator<Item = &Path> {
        let names = self.values.iter().filter(|_| self.keys.iter().any(|key| key == TARGET));
        names.filter_map(|name| targets::file(name))
    }
}

impl FromStr for Axis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Axis, Self::Err> {
        let axis = text.split_once('=').map(|(keys, values)| Axis { keys: list(keys), values: list(values) });
        axis.filter(|axis| !axis.keys.is_empty() && !axis.values.is_empty())
            .ok_or("it must be of the form KEY=VALUE,VALUE,…, such as rows=16,32,64")
    }
}

/// The items between the commas that no brackets enclose.
fn list(text: &str) -> Vec<String> {
    let mut depth = 0_i32;
    let is_between = |letter: char| {
        depth += i32::from(matches!(letter, '[' | '(')) - i32::from(matches!(letter, ']' | ')'));
        letter == ',' && depth == 0
    };
    text.split(is_between).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

pub struct Point {
    /// One for each axis.
    pub values: Vec<String>,
    pub target: Target,
    /// If it is varied.
    pub size: Option<Size>,
    /// The names and the values of those that are varied.
    pub constants: Vec<(String, String)>,
    /// Those that are varied, as `-p` takes them.
    pub params: Vec<String>,
}

/// Every combination of values; the last axis changes fastest. A mistaken key or value fails them all.
pub fn points(axes: &[Axis], flags: &JobFlags, program: &Program) -> Result<Vec<Point>, Failure> {
    let keys: Vec<&String> = axes.iter().flat_map(|axis| &axis.keys).collect();
    if let Some(again) = (1..keys.len()).find(|&index| keys[..index].contains(&keys[index])) {
        return Err(Failure::user(format!("`{}` is varied twice", keys[again])));
    }
    let count = axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
    if count > MOST_POINTS {
        return Err(Failure::user(format!("the sweep has {count} points, over the limit of {MOST_POINTS}")));
    }
    (0..count).map(|number| point(number, axes, flags, program)).collect()
}

fn point(mut number: usize, axes: &[Axis], flags: &JobFlags, program: &Program) -> Result<Point, Failure> {
    let (is_first, mut values) = (number == 0, vec![String::new(); axes.len()]);
    for (value, axis) in values.iter_mut().zip(axes).rev() {
        value.clone_from(&axis.values[number % axis.values.len()]);
        number /= axis.values.len();
    }
    let settings = || {
        axes.iter()
            .zip(&values)
            .flat_map(|(axis, value)| axis.keys.iter().map(move |key| (key.as_str(), value)))
    };
    let varied = settings().find(|(key, _)| *key == TARGET).map(|(_, name)| name.as_str());
    let name = varied.or(flags.target.as_deref()).unwrap_or(targets::DEFAULT);
    let description = targets::resolve(name, &[])?.to_toml().unwrap_or_default();
    let is_field = |key: &str| {
        description
            .lines()
            .take_while(|line| !line.starts_with('['))
            .any(|line| line.split(' ').next() == Some(key))
    };
    let (mut overrides, mut size, mut constants, mut params) =
        (flags.overrides.clone(), None, Vec::new(), Vec::new());
    for (key, value) in settings() {
        let is_param = program.interface().params.iter().any(|port| port.name == key);
        let own =
            if is_param { Some(PARAM) } else { program.constants().any(|name| name == key).then_some(CONST) };
        let is_taken = matches!(key, TARGET | SIZE) || is_field(key);
        if let Some(kind) = own.filter(|_| is_taken && is_first) {
            console::note(format_args!(
                "--vary {key} does not change the program's `{key}`; --vary {kind}.{key} does"
            ));
        }
        match key.split_once('.').or(own.filter(|_| !is_taken).map(|kind| (kind, key))) {
            Some((CONST, name)) => constants.push((name.into(), value.clone())),
            Some((PARAM, name)) => params.push(format!("{name}={value}")),
            _ if key == TARGET => {}
            _ if key == SIZE => size = Some(value.parse()?),
            _ => overrides.push(format!("{key}={value}")),
        }
    }
    Ok(Point { target: targets::resolve(name, &overrides)?, size, constants, params, values })
}
