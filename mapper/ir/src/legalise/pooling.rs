//! Turns a scatter by affine coordinates into a reduction: each pixel of the result reads the *cell* of pixels that
//! would be sent to it. The terms are integers of which 0 is neutral, so a cell may reach outside the image.
//!
//! | Along an axis | The cell | How it is reduced |
//! |---|---|---|
//! | `X / 2`, `WIDTH - 1 - X` | A few pixels | One strided read for each |
//! | `X / 50` | Many | A difference of prefix sums, or a strided read of a dilation |
//! | `0` | The whole line | The end of a scan |
//! | `3 * X` | One pixel or none | A read, and a test of the remainder |

use crate::build::Builder;
use crate::taps::NEAR;
use crate::{Affine, Axis, Border, Combine, Elem, Filter, Kind, Op, Range, Size, Tap, Value};

/// The most reads for a cell along one axis, and along both at once.
const MOST_READS: [usize; 2] = [8, 16];

/// `map` gives the `x` and the `y` in a result of `size`. Some maps are better left to a scatter.
pub(super) fn pool(
    builder: &mut Builder,
    combine: Combine,
    terms: Value,
    mut map: [Affine; 2],
    mut size: Size,
) -> Option<Value> {
    // The work is done with the axes as the terms have them.
    let swaps = map[0].axis == Axis::Y;
    if swaps {
        map.reverse();
        size.0.reverse();
    }
    let pooling = Pooling { combine, outside: Border::Constant(builder.int(0)) };
    let pooled = match map.map(reads) {
        [Some(x), Some(y)] if x.len() * y.len() <= MOST_READS[1] => {
            pooling.read(builder, terms, size, [x, y])
        }
        // Down the columns first, where vectors are whole.
        _ => [Axis::Y, Axis::X].into_iter().try_fold(terms, |terms, axis| {
            let size = builder.size(terms).with(axis, size[axis]);
            let pooled = pooling.along(builder, terms, map[axis as usize], size)?;
            Some(builder.image(pooled, size))
        })?,
    };
    if !swaps {
        return Some(pooled);
    }
    let (pooled, turned) = (builder.image(pooled, size), Size([size[Axis::Y], size[Axis::X]]));
    Some(builder.resample(
        pooled,
        turned,
        [Axis::Y, Axis::X].map(|it| Affine::shifted(it, 0)),
        Border::Nearest,
    ))
}

/// Where the pixel at `place` in each cell lies, for a scale of 1 or -1.
fn member(Affine { axis, scale, offset, divisor }: Affine, place: i32) -> Affine {
    Affine { axis, scale: scale * divisor, offset: scale * (place - offset), divisor: 1 }
}

/// The members of a short cell.
fn reads(map: Affine) -> Option<Vec<Affine>> {
    (map.scale.abs() == 1 && map.divisor as usize <= MOST_READS[0])
        .then(|| (0..map.divisor).map(|place| member(map, place)).collect())
}

/// A map for both axes that moves pixels along one.
fn only(map: Affine) -> [Affine; 2] {
    Axis::BOTH.map(|axis| if axis == map.axis { map } else { Affine::shifted(axis, 0) })
}

struct Pooling {
    combine: Combine,
    outside: Border,
}

impl Pooling {
    fn read(&self, builder: &mut Builder, terms: Value, size: Size, [x, y]: [Vec<Affine>; 2]) -> Value {
        let members = y.iter().flat_map(|&y| x.iter().map(move |&x| [x, y]));
        let members: Vec<Value> =
            members.map(|map| builder.resample(terms, size, map, self.outside)).collect();
        let elem = self.combine.elem(Kind::Int);
        members.into_iter().reduce(|a, b| builder.binary(elem, a, b)).expect("a cell has a member")
    }

    fn scan(&self, builder: &mut Builder, source: Value, axis: Axis, backward: bool) -> Value {
        let so_far = builder.op(Op::Scan { combine: self.combine, source, axis, backward });
        builder.like(so_far, source)
    }

    fn along(&self, builder: &mut Builder, terms: Value, map: Affine, size: Size) -> Option<Value> {
        let (Affine { axis, scale, offset, divisor }, combine, zero) = (map, self.combine, builder.int(0));
        let side = builder.size(terms)[axis];
        if let Some(members) = reads(map) {
            let each = |own| if own == axis { members.clone() } else { vec![Affine::shifted(own, 0)] };
            return Some(self.read(builder, terms, size, Axis::BOTH.map(each)));
        }
        Some(match (scale, combine) {
            (0, _) => {
                let so_far = self.scan(builder, terms, axis, false);
                let last = Affine::new(axis, 0, side.length()? - 1, 1)?;
                let total = builder.resample(so_far, size, only(last), Border::Nearest);
                let own = builder.coordinate(axis, size);
                let is_there = builder.with_int(Elem::Eq, own, offset.into());
                builder.select(is_there, total, zero)
            }
            (1 | -1, Combine::Sum) => {
                let so_far = self.scan(builder, terms, axis, scale < 0);
                let [before, through] = [-1, divisor - 1].map(|place| {
                    let sums = builder.resample(so_far, size, only(member(map, place)), Border::Nearest);
                    let (position, last) =
                        (builder.position(member(map, place), size), builder.side(side, 1, -1));
                    let [low, high] = if scale > 0 { [zero, position] } else { [position, last] };
                    let has_begun = builder.binary(Elem::Le, low, high);
                    builder.select(has_begun, sums, zero)
                });
                let cells = builder.binary(Elem::Sub, through, before);
                builder.clamp(cells, builder.ranges[terms].sum_of(0, divisor as u64))
            }
            (1, _) if offset <= 0 && NEAR.contains(Range::exactly(divisor.into())) => {
                let tap = |place| if axis == Axis::X { Tap::unit(place, 0) } else { Tap::unit(0, place) };
                let greatest =
                    builder.template(Filter::Max, terms, (0..divisor).map(tap).collect(), self.outside);
                let greatest = builder.like(greatest, terms);
                builder.resample(greatest, size, only(member(map, 0)), self.outside)
            }
            _ if divisor == 1 => {
                let sign = scale.signum();
                let distance = Affine { axis, scale: sign, offset: -sign * offset, divisor: 1 };
                let sent = builder.resample(
                    terms,
                    size,
                    only(Affine { divisor: scale.abs(), ..distance }),
                    self.outside,
                );
                let distance = builder.position(distance, size);
                let rest = builder.with_int(Elem::Rem, distance, scale.abs().into());
                let is_hit = builder.with_int(Elem::Eq, rest, 0);
                builder.select(is_hit, sent, zero)
            }
            _ => return None,
        })
    }
}
