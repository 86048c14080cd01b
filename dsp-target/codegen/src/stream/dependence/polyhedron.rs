//! Integer polyhedra, and a test for emptiness.

use std::ops::{Add, Mul, Sub};

/// Enough for two iterations, and the tiles of each.
pub const VARIABLES: usize = 12;
/// How many values the search for a point may try. After that the set is assumed not to be empty.
const MOST_TRIES: u32 = 2000;

/// A weighted sum of the variables, plus a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AffineForm {
    weights: [i64; VARIABLES],
    constant: i64,
}

impl AffineForm {
    pub fn variable(number: usize) -> Self {
        Self { weights: std::array::from_fn(|place| (place == number).into()), constant: 0 }
    }

    /// The same inequality on integers, with the smallest weights. Rounding the constant down cuts off fractional
    /// points.
    fn tightened(self) -> Self {
        let divisor =
            self.weights.iter().fold(0, |divisor, weight| num_integer::gcd(divisor, *weight)).max(1);
        Self {
            weights: self.weights.map(|weight| weight / divisor),
            constant: self.constant.div_euclid(divisor),
        }
    }

    fn is_constant(&self) -> bool {
        self.weights == [0; VARIABLES]
    }

    fn with(mut self, variable: usize, value: i64) -> Self {
        self.constant += std::mem::take(&mut self.weights[variable]) * value;
        self
    }
}

impl From<i64> for AffineForm {
    fn from(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }
}

impl<T: Into<AffineForm>> Add<T> for AffineForm {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        let weights = std::array::from_fn(|place| self.weights[place] + other.weights[place]);
        Self { weights, constant: self.constant + other.constant }
    }
}

impl<T: Into<AffineForm>> Sub<T> for AffineForm {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + other.into() * -1
    }
}

impl Mul<i64> for AffineForm {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self { weights: self.weights.map(|weight| weight * factor), constant: self.constant * factor }
    }
}

/// The points at which none of its forms is negative. Each variable that they mention must be bounded.
#[derive(Clone, Debug, Default)]
pub struct Polyhedron(Vec<AffineForm>);

impl Polyhedron {
    #[must_use]
    pub fn at_most(mut self, low: impl Into<AffineForm>, high: impl Into<AffineForm>) -> Self {
        self.0.push(high.into() - low.into());
        self
    }

    /// Keeps the points at which `form` lies in `low..=high`.
    #[must_use]
    pub fn within(self, form: AffineForm, low: i64, high: i64) -> Self {
        self.at_most(low, form).at_most(form, high)
    }

    #[must_use]
    pub fn equal(self, a: AffineForm, b: AffineForm) -> Self {
        self.within(a - b, 0, 0)
    }

    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(&other.0);
        self
    }

    /// False only where the set is proved to have no integer point.
    pub fn may_have_point(&self) -> bool {
        search(self.0.clone(), &mut { MOST_TRIES })
    }

    /// A quicker test, which may miss that only fractional points are left.
    pub fn is_plainly_empty(&self) -> bool {
        projected(self.0.clone(), None).is_none()
    }
}

/// Tries each value in the projection onto the last variable, and recurses. The tile numbers are last, since only they
/// can be left fractional.
fn search(forms: Vec<AffineForm>, tries: &mut u32) -> bool {
    let Some(forms) = simplified(forms) else { return false };
    let Some(variable) = mentioned(&forms).last() else { return true };
    let Some(bounds) = projected(forms.clone(), Some(variable)) else { return false };
    let bound = |sign: i64| {
        let form = bounds.iter().find(|form| form.weights[variable] == sign);
        -sign * form.expect("the variable is bounded").constant
    };
    (bound(1)..=bound(-1)).any(|value| {
        *tries = tries.saturating_sub(1);
        *tries == 0 || search(forms.iter().map(|form| form.with(variable, value)).collect(), tries)
    })
}

/// Removes every variable but `kept`, by Fourier–Motzkin elimination. Returns `None` at a contradiction.
fn projected(mut forms: Vec<AffineForm>, kept: Option<usize>) -> Option<Vec<AffineForm>> {
    loop {
        forms = simplified(forms)?;
        let pairs = |&variable: &usize| {
            let count = |sign| forms.iter().filter(|form| form.weights[variable].signum() == sign).count();
            count(1) * count(-1)
        };
        let cheapest = mentioned(&forms).filter(|&variable| Some(variable) != kept).min_by_key(pairs);
        let Some(variable) = cheapest else { return Some(forms) };
        let with_sign =
            |sign| forms.iter().copied().filter(move |form| form.weights[variable].signum() == sign);
        let combined = with_sign(1).flat_map(|lower| {
            with_sign(-1).map(move |upper| lower * -upper.weights[variable] + upper * lower.weights[variable])
        });
        forms = with_sign(0).chain(combined).collect();
    }
}

/// Keeps the strictest of parallel bounds, and drops constant ones. Returns `None` if a constant one fails.
fn simplified(mut forms: Vec<AffineForm>) -> Option<Vec<AffineForm>> {
    if forms.iter().any(|form| form.is_constant() && form.constant < 0) {
        return None;
    }
    forms.retain(|form| !form.is_constant());
    forms.iter_mut().for_each(|form| *form = form.tightened());
    forms.sort_unstable();
    forms.dedup_by_key(|form| form.weights);
    Some(forms)
}

fn mentioned(forms: &[AffineForm]) -> impl Iterator<Item = usize> {
    (0..VARIABLES).filter(|&variable| forms.iter().any(|form| form.weights[variable] != 0))
}
