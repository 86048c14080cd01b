//! The cost of DMA transfers, and how well a pass overlaps them with computation.

use kernel::cost::IMPERFECTION;

#[derive(Clone, Copy, Debug)]
pub struct Dma {
    /// The bandwidth, which all transfers share.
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
    /// How many tiles are prefetched ahead of the one being computed.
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

    /// Rows shorter than this leave bandwidth unused.
    pub fn full_row_bytes(self) -> i32 {
        (self.bytes_per_cycle * self.row_cycles) as i32
    }

    /// The cycles of a pass. Transfers overlap computation, except those of the first and the last tile.
    pub fn pass_cycles(self, Tiles { count, ahead, inward, outward, computing }: Tiles) -> f64 {
        // From the end of a tile's arrival to the start of its departure, other transfers must fill the time.
        let turnaround = computing + self.latency;
        let each = (inward + outward).max((inward + outward + turnaround) / (ahead + 1.0));
        let idle = |filler: f64| (turnaround - ahead * filler).max(0.0);
        let gaps = if outward > 0.0 { idle(inward).max(idle(outward)) } else { computing };
        // A late tile stalls the transfers for part of a tile. Deeper prefetching shortens that.
        let stalls = IMPERFECTION * (inward + outward) / ahead.max(1.0);
        (count * each + gaps).max(inward + count * computing + outward) + stalls
    }
}

/// The cycles of computation that overlaps the transfers of `tiles` tiles. One tile's transfers cannot overlap.
pub fn overlapped(computing: f64, moving: f64, tiles: f64) -> f64 {
    let exposed = moving / tiles;
    exposed + computing.max(moving - exposed) + IMPERFECTION * moving
}
