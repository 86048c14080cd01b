//! What transfers cost, and how well a pass hides them.

use kernel::cost::IMPERFECTION;

#[derive(Clone, Copy, Debug)]
pub struct Dma {
    /// What transfers move together.
    pub bytes_per_cycle: f64,
    /// The least cycles that a row of a transfer takes.
    pub row_cycles: f64,
    /// The cycles before a transfer's first byte.
    pub latency: f64,
    /// How many transfers can be unfinished at once.
    pub in_flight: u32,
}

/// A pass over an image, in equal tiles.
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    pub count: f64,
    /// How many are asked for ahead of the one that is computed.
    pub ahead: f64,
    /// The cycles that each takes to come in, and to go out.
    pub inward: f64,
    pub outward: f64,
    /// The cycles that each takes to compute.
    pub computing: f64,
}

impl Dma {
    /// The cycles in which a transfer moves its rows.
    pub fn transfer_cycles(self, row_bytes: f64, rows: f64) -> f64 {
        let bytes = row_bytes * rows;
        if bytes > 0.0 { (bytes / self.bytes_per_cycle).max(rows * self.row_cycles) } else { 0.0 }
    }

    /// A row of fewer bytes leaves bandwidth unused.
    pub fn full_row_bytes(self) -> i32 {
        (self.bytes_per_cycle * self.row_cycles) as i32
    }

    /// Transfers and computation overlap, but for those of the first and the last tile.
    pub fn pass_cycles(self, Tiles { count, ahead, inward, outward, computing }: Tiles) -> f64 {
        // From the end of a tile's arrival to the start of its departure, other transfers must fill the time.
        let turnaround = computing + self.latency;
        let each = (inward + outward).max((inward + outward + turnaround) / (ahead + 1.0));
        let idle = |filler: f64| (turnaround - ahead * filler).max(0.0);
        let gaps = if outward > 0.0 { idle(inward).max(idle(outward)) } else { computing };
        // Whenever a tile is late, the transfers stall for part of a tile, and less the further ahead they are.
        let stalls = IMPERFECTION * (inward + outward) / ahead.max(1.0);
        (count * each + gaps).max(inward + count * computing + outward) + stalls
    }
}

/// Computation beside the transfers of so many tiles. One tile's worth of those has nothing to hide behind.
pub fn overlapped(computing: f64, moving: f64, tiles: f64) -> f64 {
    let exposed = moving / tiles;
    exposed + computing.max(moving - exposed) + IMPERFECTION * moving
}
