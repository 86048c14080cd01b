//! Filters as sparse polynomials in the two shifts, with whole coefficients.

use smallvec::SmallVec;

use crate::offset::Offset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub at: Offset,
    pub weight: i32,
}

/// The non-zero terms, in reading order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Polynomial(SmallVec<[Term; 12]>);

impl FromIterator<Term> for Polynomial {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Polynomial {
        Polynomial(terms.into_iter().filter(|term| term.weight != 0).collect())
    }
}

impl Polynomial {
    /// A multiple of the pixel itself.
    pub fn pixel(weight: i32) -> Polynomial {
        [Term { at: Offset::ZERO, weight }].into_iter().collect()
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    pub fn position(&self, at: Offset) -> Option<usize> {
        self.0.binary_search_by_key(&at, |term| term.at).ok()
    }

    pub fn moved(mut self, by: Offset) -> Polynomial {
        self.0.iter_mut().for_each(|term| term.at = term.at + by);
        self
    }

    pub fn times(mut self, factor: i32) -> Polynomial {
        self.0.iter_mut().for_each(|term| term.weight *= factor);
        self
    }

    /// `divisor` divides every weight.
    pub fn over(mut self, divisor: i32) -> Polynomial {
        self.0.iter_mut().for_each(|term| term.weight /= divisor);
        self
    }

    /// Takes away `sign` times `other`, moved.
    pub fn less(&self, sign: i32, other: &Polynomial, by: Offset) -> Polynomial {
        let mut result = SmallVec::new();
        let mut ours = self.terms();
        for term in other.terms() {
            let (at, mut weight) = (term.at + by, -sign * term.weight);
            while let [first, rest @ ..] = ours
                && first.at <= at
            {
                if first.at == at {
                    weight += first.weight;
                } else {
                    result.push(*first);
                }
                ours = rest;
            }
            if weight != 0 {
                result.push(Term { at, weight });
            }
        }
        result.extend_from_slice(ours);
        Polynomial(result)
    }

    /// The `q` for which this is `q + sign * q.moved(step)`. `step` points forward in reading order.
    fn quotient(&self, sign: i32, step: Offset) -> Option<Polynomial> {
        let last = self.0.last()?.at;
        let columns = self.0.iter().map(|term| term.at.x);
        let columns = columns.clone().min()?..=columns.max()?;
        let mut quotient = SmallVec::<[Term; 12]>::new();
        // Long division: the dividend's terms merge with the echoes of the quotient's own.
        let (mut read, mut echoed) = (0, 0);
        loop {
            let echo =
                quotient.get(echoed).map(|term| Term { at: term.at + step, weight: -sign * term.weight });
            let term = self.0.get(read).copied();
            let Some(at) = [term, echo].into_iter().flatten().map(|term| term.at).min() else {
                return Some(Polynomial(quotient));
            };
            let mut weight = 0_i32;
            for (source, cursor) in [(term, &mut read), (echo, &mut echoed)] {
                if let Some(source) = source.filter(|source| source.at == at) {
                    weight = weight.checked_add(source.weight)?;
                    *cursor += 1;
                }
            }
            if weight != 0 {
                if at + step > last || !columns.contains(&(at.x + step.x)) {
                    return None;
                }
                quotient.push(Term { at, weight });
            }
        }
    }

    /// Every way to write this as `q + sign * q.moved(step)` with a step that one macro makes.
    pub fn binomial_factors(&self) -> impl Iterator<Item = (i32, Offset, Polynomial)> {
        // A factor's roots are the product's, so the values at x, y = ±1 rule out most divisions.
        let mut by_parity = [0_i64; 4];
        for term in self.terms() {
            by_parity[((term.at.x & 1) + 2 * (term.at.y & 1)) as usize] += i64::from(term.weight);
        }
        let steps = [(1, 0), (0, 1), (1, 1), (-1, 1), (2, 0), (0, 2)].map(|(x, y)| Offset { x, y });
        let binomials = [-1, 1].into_iter().flat_map(move |sign| steps.map(|step| (sign, step)));
        let may_divide = move |&(sign, step): &(i32, Offset)| {
            let flip = ((step.x & 1) + 2 * (step.y & 1)) as usize;
            match (flip, sign) {
                (0, -1) => by_parity == [0; 4],
                (0, _) => by_parity.iter().all(|sum| sum % 2 == 0),
                _ => (0..4).all(|class| by_parity[class] == i64::from(sign) * by_parity[class ^ flip]),
            }
        };
        binomials.filter(may_divide).filter_map(|(sign, step)| Some((sign, step, self.quotient(sign, step)?)))
    }
}
