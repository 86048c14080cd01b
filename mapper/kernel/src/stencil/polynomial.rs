//! Integer templates as polynomials in two shifts. Every operation is exact, or gives `None`.

use std::collections::BTreeMap;

use ir::{Axis, Tap};
use num_integer::gcd;
use plan::{Point, Reach};

/// The non-zero weights, by offset.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Point, i64>);

impl FromIterator<(Point, i64)> for Polynomial {
    fn from_iter<I: IntoIterator<Item = (Point, i64)>>(terms: I) -> Self {
        Self(terms.into_iter().filter(|&(_, weight)| weight != 0).collect())
    }
}

impl Polynomial {
    pub fn of(taps: &[Tap]) -> Self {
        taps.iter()
            .map(|tap| (super::offset(tap), tap.weight.integer().expect("an integer weight")))
            .collect()
    }

    pub fn terms(&self) -> impl Iterator<Item = (Point, i64)> {
        self.0.iter().map(|(&offset, &weight)| (offset, weight))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn weight(&self, offset: Point) -> i64 {
        self.0.get(&offset).copied().unwrap_or(0)
    }

    pub fn reach(&self) -> Reach {
        Reach::around(self.0.keys().copied())
    }

    /// Whether it gives zero on a flat image.
    pub fn is_difference(&self) -> bool {
        self.terms().map(|(_, weight)| i128::from(weight)).sum::<i128>() == 0
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        let mut difference = self.0.clone();
        for (offset, weight) in other.terms() {
            let entry = difference.entry(offset).or_insert(0);
            *entry = entry.checked_sub(weight)?;
        }
        Some(difference.into_iter().collect())
    }

    /// The product of two lines that lie along different axes.
    pub fn outer(&self, other: &Self) -> Option<Self> {
        let pairs = self.terms().flat_map(|a| other.terms().map(move |b| (a, b)));
        pairs.map(|((p, a), (q, b))| Some((p + q, a.checked_mul(b)?))).collect()
    }

    /// The lines along `axis`, each moved onto that axis, by their place on the other.
    pub fn lines(&self, axis: Axis) -> BTreeMap<i32, Self> {
        let mut lines = BTreeMap::<i32, Self>::new();
        for (offset, weight) in self.terms() {
            lines.entry(offset[axis.other()]).or_default().0.insert(Point::along(axis, offset[axis]), weight);
        }
        lines
    }

    /// Splits off the content. The primitive part has no common divisor, and its last weight is positive.
    pub fn primitive(&self) -> Option<(i64, Self)> {
        let divisor = self.terms().fold(0, |divisor, (_, weight)| gcd(divisor, weight.unsigned_abs()));
        let factor = i64::try_from(divisor).ok()? * self.0.last_key_value()?.1.signum();
        let rest: Option<Self> =
            self.terms().map(|(offset, weight)| Some((offset, weight.checked_div(factor)?))).collect();
        Some((factor, rest?))
    }

    /// Divides by a run of `length` ones along `axis`, if that leaves no remainder.
    pub fn divided_by_run(&self, axis: Axis, length: i32) -> Option<Self> {
        let mut quotient = BTreeMap::new();
        for (place, line) in self.lines(axis) {
            let span = line.reach()[axis];
            let mut found: Vec<i64> = Vec::new();
            let mut window = 0i64;
            for position in span.low..=span.high {
                let left = found.len().checked_sub(length as usize).map_or(0, |index| found[index]);
                window = window.checked_sub(left)?;
                let weight = line.weight(Point::along(axis, position)).checked_sub(window)?;
                if weight != 0 && position + length - 1 > span.high {
                    return None;
                }
                window = window.checked_add(weight)?;
                found.push(weight);
                quotient.insert(Point::oriented(axis, position, place), weight);
            }
        }
        Some(quotient.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(weights: &[i64]) -> Polynomial {
        weights.iter().zip(0..).map(|(&weight, x)| (Point::new(x, 0), weight)).collect()
    }

    #[test]
    fn runs_divide_their_multiples_only() {
        assert_eq!(row(&[1, 4, 6, 4, 1]).divided_by_run(Axis::X, 2), Some(row(&[1, 3, 3, 1])));
        assert_eq!(row(&[1, 2, 3, 2, 1]).divided_by_run(Axis::X, 3), Some(row(&[1, 1, 1])));
        assert_eq!(row(&[-1, 0, 1]).divided_by_run(Axis::X, 2), Some(row(&[-1, 1])));
        assert_eq!(row(&[1, 1, 1]).divided_by_run(Axis::X, 2), None);
        assert_eq!(row(&[1, 1]).divided_by_run(Axis::Y, 2), None);
    }

    #[test]
    fn the_primitive_part_ends_in_a_positive_weight() {
        assert_eq!(row(&[6, 0, -4]).primitive(), Some((-2, row(&[-3, 0, 2]))));
        assert_eq!(row(&[i64::MIN]).primitive(), None);
    }
}
