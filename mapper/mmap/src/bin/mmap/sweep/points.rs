//! `--vary`, and the points that it spans.

use std::path::Path;
use std::str::FromStr;

use mmap_compiler::{Size, Target};

use crate::failure::Failure;
use crate::job::JobFlags;
use crate::targets;

const MOST_POINTS: usize = 4096;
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
        let list = |text: &str| {
            text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
        };
        let axis = text.split_once('=').map(|(keys, values)| Axis { keys: list(keys), values: list(values) });
        axis.filter(|axis| !axis.keys.is_empty() && !axis.values.is_empty())
            .ok_or("it must be of the form KEY=VALUE,VALUE,…, such as rows=16,32,64")
    }
}

pub struct Point {
    /// One for each axis.
    pub values: Vec<String>,
    pub target: Target,
    /// If it is varied.
    pub size: Option<Size>,
}

/// Every combination of values; the last axis changes fastest. A mistaken key or value fails them all.
pub fn points(axes: &[Axis], flags: &JobFlags) -> Result<Vec<Point>, Failure> {
    let keys: Vec<&String> = axes.iter().flat_map(|axis| &axis.keys).collect();
    if let Some(again) = (1..keys.len()).find(|&index| keys[..index].contains(&keys[index])) {
        return Err(Failure::user(format!("`{}` is varied twice", keys[again])));
    }
    let count = axes.iter().fold(1_usize, |count, axis| count.saturating_mul(axis.values.len()));
    if count > MOST_POINTS {
        return Err(Failure::user(format!("the sweep has {count} points, over the limit of {MOST_POINTS}")));
    }
    (0..count).map(|number| point(number, axes, flags)).collect()
}

fn point(mut number: usize, axes: &[Axis], flags: &JobFlags) -> Result<Point, Failure> {
    let mut values = vec![String::new(); axes.len()];
    for (value, axis) in values.iter_mut().zip(axes).rev() {
        value.clone_from(&axis.values[number % axis.values.len()]);
        number /= axis.values.len();
    }
    let (mut name, mut size) = (flags.target.as_deref().unwrap_or(targets::DEFAULT), None);
    let mut overrides = flags.overrides.clone();
    for (axis, value) in axes.iter().zip(&values) {
        for key in &axis.keys {
            match key.as_str() {
                TARGET => name = value,
                SIZE => size = Some(value.parse()?),
                _ => overrides.push(format!("{key}={value}")),
            }
        }
    }
    Ok(Point { target: targets::resolve(name, &overrides)?, size, values })
}
