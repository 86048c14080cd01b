//! Runs a listing on an image. The model has no noise and no saturation, and reads zeros beyond the edge.

use std::time::Instant;

use ndarray::{Array2, ArrayView2, s};

use super::{Content, Listing};

impl Content for Array2<f64> {
    fn zero(&self) -> Self {
        Array2::zeros(self.dim())
    }

    fn plus(mut self, sign: i8, other: &Self) -> Result<Self, String> {
        self.scaled_add(sign.into(), other);
        Ok(self)
    }

    fn of_neighbour(self, [x, y]: [i32; 2]) -> Self {
        let (height, width) = self.dim();
        let inside = |step: i32, length: usize| step.max(0)..length as i32 + step.min(0);
        let mut moved = self.zero();
        let source = self.slice(s![inside(y, height), inside(x, width)]);
        moved.slice_mut(s![inside(-y, height), inside(-x, width)]).assign(&source);
        moved
    }

    fn halved(self) -> Result<Self, String> {
        Ok(self / 2.0)
    }
}

impl Listing {
    /// The first `outputs` registers of a proved listing, or `None` once the deadline has passed.
    pub fn run(
        &self,
        image: ArrayView2<f32>,
        outputs: usize,
        deadline: Option<Instant>,
    ) -> Option<Vec<Array2<f32>>> {
        let in_time = |_: &_| match deadline {
            Some(deadline) if Instant::now() >= deadline => Err(String::new()),
            _ => Ok(()),
        };
        let results = self.execute(image.mapv(f64::from), outputs, in_time).ok()?;
        Some(results.iter().map(|result| result.mapv(|pixel| pixel as f32)).collect())
    }
}
