//! Estimates how well a pass overlaps its DMA transfers with computation.

use codegen::target::DmaInfo;
use kernel::cost::IMPERFECTION;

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

impl Tiles {
    /// The cycles of a pass. Transfers overlap computation, except those of the first and the last tile.
    pub fn cycles(self, dma: DmaInfo) -> f64 {
        let Self { count, ahead, inward, outward, computing } = self;
        // From the end of a tile's arrival to the start of its departure, other transfers must fill the time.
        let turnaround = computing + dma.latency;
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
