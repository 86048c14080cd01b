//! What the code is expected to meet at run time. Only the prediction of cycles reads it.

/// A typical number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expected {
    /// In 256ths.
    fraction: u32,
    /// If not, it follows from the image's size and the parameters' defaults.
    pub depends_on_data: bool,
}

impl Expected {
    pub fn new(mean: f64, depends_on_data: bool) -> Self {
        Self { fraction: (256.0 * mean).round() as u32, depends_on_data }
    }

    pub fn mean(self) -> f64 {
        f64::from(self.fraction) / 256.0
    }
}

/// What is expected of the accesses to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The cycles for which an indexed access keeps the banks busy.
    pub bank_cycles: Option<Expected>,
    /// The rows of a transfer, where they are counted at run time.
    pub rows: Option<Expected>,
}
