//! Each routine against a naive version, for every instruction set, kind of source and several thread counts.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ir::{Axis, Combine, Literal, Storage};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::*;

const INTEGERS: [Storage; 8] = [
    Storage::Bool,
    Storage::U8,
    Storage::I8,
    Storage::U16,
    Storage::I16,
    Storage::U32,
    Storage::I32,
    Storage::I64,
];
const COMBINES: [Combine; 3] = [Combine::Sum, Combine::Min, Combine::Max];
/// Slivers, sizes around a word, several strips, and rows of several pieces that are streamed.
const SIZES: [[usize; 2]; 7] = [[1, 1], [1, 70], [63, 1], [64, 17], [65, 50], [200, 90], [1100, 35]];
const UNTOUCHED: u8 = 0xA5;

static POOLS: LazyLock<[ThreadPool; 2]> =
    LazyLock::new(|| [1, 3].map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap()));

/// Integers, or the bits of f32s, in reading order.
#[derive(Clone)]
struct Image {
    size: [usize; 2],
    storage: Storage,
    pixels: Vec<i64>,
}

/// An image in memory, with a gap before each row.
struct Memory {
    words: Vec<u64>,
    size: [usize; 2],
    storage: Storage,
}

impl Image {
    fn new(size: [usize; 2], storage: Storage, mut pixel: impl FnMut(usize, usize) -> i64) -> Self {
        let pixels = (0..size[0] * size[1]).map(|at| wrapped(pixel(at % size[0], at / size[0]), storage));
        Self { size, storage, pixels: pixels.collect() }
    }

    fn random(size: [usize; 2], storage: Storage, rng: &mut ChaCha8Rng) -> Self {
        const CORNERS: [f32; 6] = [f32::NAN, -f32::NAN, 0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY];
        Self::new(size, storage, |_, _| match storage {
            Storage::F32 if rng.random_bool(0.3) => CORNERS[rng.random_range(0..6)].to_bits().into(),
            _ => rng.random(),
        })
    }

    fn copy_rows(&self, rows: Range<usize>, plane: &mut PlaneMut) {
        let bytes = self.storage.bytes() as usize;
        for (y, row) in self.pixels.chunks(self.size[0]).skip(rows.start).take(rows.len()).enumerate() {
            for (element, pixel) in plane.bytes[y * plane.stride..].chunks_mut(bytes).zip(row) {
                element.copy_from_slice(&pixel.to_le_bytes()[..bytes]);
            }
        }
    }
}

impl Memory {
    const GAP: usize = 3;

    fn new(size: [usize; 2], storage: Storage) -> Self {
        Self {
            words: vec![u64::from_le_bytes([UNTOUCHED; 8]); (size[0] + Self::GAP) * size[1]],
            size,
            storage,
        }
    }

    fn plane(&mut self) -> PlaneMut<'_> {
        let bytes = self.storage.bytes() as usize;
        let stride = (self.size[0] + Self::GAP) * bytes;
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.words)[Self::GAP * bytes..stride * self.size[1]];
        PlaneMut { bytes, stride, storage: self.storage }
    }

    /// Also checks that the gaps are as they were.
    fn pixels(mut self) -> Vec<i64> {
        let (width, size) = (self.size[0], self.storage.bytes() as usize);
        let PlaneMut { bytes, stride, storage } = self.plane();
        let mut pixels = Vec::new();
        for (row, gap) in bytes.chunks(stride).map(|row| row.split_at(width * size)) {
            assert!(gap.iter().all(|&byte| byte == UNTOUCHED));
            let bits = row
                .chunks(size)
                .map(|bytes| bytes.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte)));
            pixels.extend(
                bits.map(|bits| if storage == Storage::Bool { bits } else { wrapped(bits, storage) }),
            );
        }
        pixels
    }
}

/// The value that has these low bits. All NaNs count as one.
fn wrapped(bits: i64, storage: Storage) -> i64 {
    match storage {
        Storage::Bool => bits & 1,
        Storage::U8 => (bits as u8).into(),
        Storage::I8 => (bits as i8).into(),
        Storage::U16 => (bits as u16).into(),
        Storage::I16 => (bits as i16).into(),
        Storage::F32 if f32::from_bits(bits as u32).is_nan() => f32::NAN.to_bits().into(),
        Storage::U32 | Storage::F32 => (bits as u32).into(),
        Storage::I32 => (bits as i32).into(),
        Storage::I64 => bits,
    }
}

fn combined(a: i64, b: i64, combine: Combine, storage: Storage) -> i64 {
    let [x, y] = [a, b].map(|bits| f32::from_bits(bits as u32));
    match (combine, storage) {
        (_, Storage::F32) if x.is_nan() => b,
        (_, Storage::F32) if y.is_nan() || x.total_cmp(&y).is_lt() == (combine == Combine::Min) => a,
        (_, Storage::F32) => b,
        (Combine::Sum, _) => a.wrapping_add(b),
        (Combine::Min, _) => a.min(b),
        (Combine::Max, _) => a.max(b),
    }
}

/// Runs a routine in several set-ups, on scratch that other routines have used.
fn check<T: PartialEq + Debug + Send>(
    scratch: &mut Scratch,
    operands: &[&Image],
    expected: &T,
    routine: impl Fn(&mut Routines, RoutineSource) -> T + Sync,
) {
    let [width, height] = operands[0].size;
    let mut memories: Vec<_> = operands.iter().map(|image| Memory::new(image.size, image.storage)).collect();
    let mut planes = Vec::new();
    for (image, mut plane) in operands.iter().zip(memories.iter_mut().map(Memory::plane)) {
        image.copy_rows(0..height, &mut plane);
        planes.push(Plane { bytes: plane.bytes, stride: plane.stride, storage: plane.storage });
    }
    let fill = |rows: Range<usize>, planes: &mut [PlaneMut]| {
        operands.iter().zip(planes).for_each(|(image, plane)| image.copy_rows(rows.clone(), plane));
    };
    let in_memory = RoutineSource::Planes(&planes);
    let storages = in_memory.storages();
    let produced = RoutineSource::Producer { storages: &storages, fill: &fill };
    let set_ups = [
        (Vectors::best(), produced, &POOLS[1]),
        (Vectors::up_to_avx2(), in_memory, &POOLS[0]),
        (Vectors::BASELINE, in_memory, &POOLS[1]),
    ];
    for (vectors, source, pool) in set_ups {
        let mut routines = Routines { width, height, vectors, scratch, must_stop: &|| false };
        let result = pool.install(|| routine(&mut routines, source));
        assert!(result == *expected, "{width} x {height} of {storages:?} with {vectors:?}");
    }
}

/// What a routine gives, and what it writes.
fn written<T>(
    size: [usize; 2],
    storage: Storage,
    routine: impl FnOnce(PlaneMut) -> Result<T, Stopped>,
) -> (T, Vec<i64>) {
    let mut memory = Memory::new(size, storage);
    (routine(memory.plane()).unwrap(), memory.pixels())
}

fn combinations() -> impl Iterator<Item = (Storage, Combine)> {
    let integers = INTEGERS.into_iter().flat_map(|storage| COMBINES.map(|combine| (storage, combine)));
    integers.chain([(Storage::F32, Combine::Min), (Storage::F32, Combine::Max)])
}

#[test]
fn reductions_match_a_fold() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(1), Scratch::default());
    for (storage, combine) in combinations() {
        let longest_of_ones = Image::new([65_535, 1], storage, |_, _| -1);
        for image in [[1, 1], [3, 2], [131, 50]]
            .map(|size| Image::random(size, storage, &mut rng))
            .iter()
            .chain([&longest_of_ones])
        {
            let expected =
                image.pixels.iter().copied().reduce(|a, b| combined(a, b, combine, storage)).unwrap();
            check(&mut scratch, &[image], &expected, |routines, source| {
                match routines.reduce(&[combine], source).map(|totals| totals[0]) {
                    Ok(Literal::Float(bits)) if storage == Storage::F32 => wrapped(bits.into(), storage),
                    Ok(Literal::Int(total)) if storage != Storage::F32 => total,
                    other => panic!("{other:?}"),
                }
            });
        }
    }
}

fn naive_scan(image: &Image, scan: ScanSpec) -> Vec<i64> {
    let ([width, height], mut pixels) = (image.size, image.pixels.clone());
    for (way, step, length) in [(scan.x, 1, width), (scan.y, width, height)] {
        let mut pairs: Vec<_> =
            (0..pixels.len()).filter(|at| at / step % length > 0).map(|at| (at - step, at)).collect();
        match way {
            None => continue,
            Some(Way::Forward) => {}
            Some(Way::Backward) => pairs = pairs.into_iter().rev().map(|(to, from)| (from, to)).collect(),
        }
        for (from, to) in pairs {
            pixels[to] = combined(pixels[from], pixels[to], scan.combine, image.storage);
        }
    }
    pixels
}

#[test]
fn scans_match_running_totals() {
    const WAYS: [Option<Way>; 3] = [None, Some(Way::Forward), Some(Way::Backward)];
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(2), Scratch::default());
    for (storage, combine) in combinations() {
        for ways in 1..9 {
            let scan = ScanSpec { combine, x: WAYS[ways % 3], y: WAYS[ways / 3] };
            let size = SIZES[rng.random_range(0..SIZES.len())];
            let result = match combine {
                Combine::Sum => INTEGERS[rng.random_range(1..INTEGERS.len())],
                _ if storage != Storage::F32 && rng.random() => Storage::I64,
                _ => storage,
            };
            let image = Image::random(size, storage, &mut rng);
            let expected = naive_scan(&image, scan).into_iter().map(|total| wrapped(total, result)).collect();
            check(&mut scratch, &[&image], &((), expected), |routines, source| {
                written(size, result, |out| routines.scan(scan, source, out))
            });
        }
    }
}

#[test]
fn totals_match_some_lines_of_a_scan() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(5), Scratch::default());
    for (storage, combine) in combinations() {
        for (axis, way) in Axis::BOTH.into_iter().flat_map(|it| [(it, Way::Forward), (it, Way::Backward)]) {
            let size = SIZES[rng.random_range(0..SIZES.len() - 1)];
            let kept: Vec<usize> = (0..size[axis as usize]).filter(|_| rng.random_bool(0.1)).collect();
            let of_kept = |pixels: Vec<i64>| {
                let is_kept = |at: &usize| kept.contains(&[at % size[0], at / size[0]][axis as usize]);
                Vec::from_iter((0..pixels.len()).filter(is_kept).map(|at| pixels[at]))
            };
            let [x, y] = Axis::BOTH.map(|own| (own == axis).then_some(way));
            let result = if combine == Combine::Sum { INTEGERS[rng.random_range(5..8)] } else { storage };
            let image = Image::random(size, storage, &mut rng);
            let scanned = naive_scan(&image, ScanSpec { combine, x, y });
            let expected = of_kept(scanned.into_iter().map(|total| wrapped(total, result)).collect());
            check(&mut scratch, &[&image], &expected, |routines, source| {
                of_kept(
                    written(size, result, |out| routines.totals((combine, axis, way), &kept, source, out)).1,
                )
            });
        }
    }
}

#[test]
fn scatters_match_a_loop() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(6), Scratch::default());
    // Results that each thread copies, and one that they share. The terms go anywhere, or stay near their own row.
    for ([width, height], is_local) in
        [([1, 1], false), ([16, 9], false), ([300, 70], false), ([300, 70], true)]
    {
        for (storage, combine) in [Storage::U8, Storage::I16, Storage::U32, Storage::I64]
            .into_iter()
            .zip([Combine::Max, Combine::Sum].repeat(2))
        {
            let size = [530, 70];
            let terms = Image::new(size, storage, |x, _| if x / 40 % 2 == 0 { rng.random() } else { 0 });
            let x = Image::new(size, Storage::U16, |_, _| rng.random_range(0..width as i64));
            let y = Image::new(size, Storage::U8, |_, y| {
                if is_local { y as i64 } else { rng.random_range(0..height as i64) }
            });
            let mut expected = vec![0; width * height];
            for ((&term, &x), &y) in terms.pixels.iter().zip(&x.pixels).zip(&y.pixels) {
                let cell = &mut expected[y as usize * width + x as usize];
                *cell = wrapped(combined(*cell, term, combine, storage), storage);
            }
            let bytes = storage.bytes() as usize;
            check(&mut scratch, &[&terms, &x, &y], &expected, |routines, source| {
                let mut words = vec![u64::MAX; width * height];
                let cells = &mut bytemuck::cast_slice_mut(&mut words)[..width * height * bytes];
                routines
                    .scatter(combine, source, PlaneMut { bytes: cells, stride: width * bytes, storage })
                    .unwrap();
                cells.chunks(bytes).map(|cell| storage.decode(cell).integer().unwrap()).collect()
            });
        }
    }
}

#[test]
fn integral_images_match_running_totals() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(4), Scratch::default());
    let scan = ScanSpec { combine: Combine::Sum, x: Some(Way::Forward), y: Some(Way::Forward) };
    let tall_and_white = Image::new([20, 3300], Storage::U8, |_, _| 255);
    for image in SIZES.map(|size| Image::random(size, Storage::U8, &mut rng)).iter().chain([&tall_and_white])
    {
        check(&mut scratch, &[image], &((), naive_scan(image, scan)), |routines, source| {
            written(image.size, Storage::U32, |out| routines.scan(scan, source, out))
        });
    }
}

#[test]
fn histograms_match_counting() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(3), Scratch::default());
    for (storage, bins) in
        INTEGERS.into_iter().flat_map(|storage| [1, 200, 256, 5000].map(|bins| (storage, bins)))
    {
        for is_weighted in [false, true] {
            let size = SIZES[rng.random_range(3..SIZES.len())];
            let values = Image::new(size, storage, |_, _| rng.random_range(-20..bins as i64 + 20));
            let weights = Image::random(size, INTEGERS[rng.random_range(0..INTEGERS.len())], &mut rng);
            let mut expected = vec![0i64; bins];
            for (&value, &weight) in values.pixels.iter().zip(&weights.pixels) {
                if let Some(sum) = expected.get_mut(value as usize) {
                    *sum = sum.wrapping_add(if is_weighted { weight } else { 1 });
                }
            }
            let (operands, result) = if is_weighted { (2, Storage::I64) } else { (1, Storage::U16) };
            check(&mut scratch, &[&values, &weights][..operands], &((), expected), |routines, source| {
                written([bins, 1], result, |table| routines.histogram(Combine::Sum, source, bins, table))
            });
        }
    }
}

#[test]
fn counts_of_bytes_do_not_overflow_on_flat_images() {
    let mut scratch = Scratch::default();
    for ([width, height], value) in [([65_535, 17], 255), ([700, 900], 70)] {
        let expected = (0..256).map(|bin| if bin == value { (width * height) as i64 } else { 0 }).collect();
        let image = Image::new([width, height], Storage::U8, |_, _| value);
        check(&mut scratch, &[&image], &((), expected), |routines, source| {
            written([256, 1], Storage::U32, |table| routines.histogram(Combine::Sum, source, 256, table))
        });
    }
}

/// Noise of several densities, a checkerboard, diagonals, a spiral, and a snake that crosses every seam many times.
fn masks(size: [usize; 2], rng: &mut ChaCha8Rng) -> Vec<Image> {
    let [width, height] = size;
    let spiral = |x: usize, y: usize| {
        let ring = x.min(y).min(width - 1 - x).min(height - 1 - y);
        ring.is_multiple_of(2) != (x == ring && y == ring + 1)
    };
    let snake = |x: usize, y: usize| x.is_multiple_of(2) || y == if x % 4 == 1 { 0 } else { height - 1 };
    let patterns: [&dyn Fn(usize, usize) -> bool; 4] =
        [&|x, y| (x + y) % 2 == 0, &|x, y| (x + y) % 3 == 0, &spiral, &snake];
    let drawn = patterns.map(|pattern| Image::new(size, Storage::Bool, |x, y| pattern(x, y).into()));
    let noise = [0.0, 0.1, 0.42, 0.6, 0.995, 1.0].map(|density| {
        Image::new(
            size,
            Storage::U8,
            |_, _| if rng.random_bool(density) { rng.random_range(1..256) } else { 0 },
        )
    });
    drawn.into_iter().chain(noise).collect()
}

fn naive_labels(mask: &Image, diagonal: bool) -> Vec<i64> {
    let [width, height] = mask.size;
    let (mut labels, mut count) = (vec![0; width * height], 0);
    for first in 0..labels.len() {
        count += i64::from(mask.pixels[first] != 0 && labels[first] == 0);
        let mut stack = vec![(first % width, first / width)];
        while let Some((x, y)) = stack.pop() {
            if x < width && y < height && mask.pixels[y * width + x] != 0 && labels[y * width + x] == 0 {
                labels[y * width + x] = count;
                let steps = [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)];
                let steps = &steps[..if diagonal { 8 } else { 4 }];
                stack.extend(
                    steps.iter().map(|&(dx, dy)| (x.wrapping_add_signed(dx), y.wrapping_add_signed(dy))),
                );
            }
        }
    }
    labels
}

#[test]
fn regions_match_flood_fills() {
    let (mut rng, mut scratch) = (ChaCha8Rng::seed_from_u64(5), Scratch::default());
    for (size, diagonal) in SIZES.into_iter().flat_map(|size| [(size, false), (size, true)]) {
        for mask in masks(size, &mut rng) {
            let labels = naive_labels(&mask, diagonal);
            let count = *labels.iter().max().unwrap() as usize;
            let result = [Storage::I32, Storage::U32, Storage::U16, Storage::I64][rng.random_range(0..4)];
            check(&mut scratch, &[&mask], &(count as u32, labels.clone()), |routines, source| {
                written(size, result, |out| routines.label(source, diagonal, out))
            });

            let density = (f64::from([2, 200][rng.random_range(0..2)]) / labels.len() as f64).min(0.5);
            let seeds = Image::new(size, Storage::Bool, |_, _| rng.random_bool(density).into());
            let mut is_seeded = vec![0; count + 1];
            labels.iter().zip(&seeds.pixels).for_each(|(&label, seed)| is_seeded[label as usize] |= seed);
            is_seeded[0] = 0;
            let region: Vec<i64> = labels.iter().map(|&label| is_seeded[label as usize]).collect();
            check(
                &mut scratch,
                &[&seeds, &mask],
                &(region.iter().sum::<i64>() as u64, region),
                |routines, source| written(size, Storage::Bool, |out| routines.grow(source, diagonal, out)),
            );
        }
    }
}

#[test]
fn a_scan_stops_part_way_without_leaving_a_thread_waiting() {
    let size = [100, 400];
    let image = Image::new(size, Storage::U8, |_, _| 1);
    let scan = ScanSpec { combine: Combine::Sum, x: None, y: Some(Way::Forward) };
    check(&mut Scratch::default(), &[&image], &Err(Stopped), |routines, source| {
        let asked = AtomicUsize::new(0);
        let must_stop = || asked.fetch_add(1, Ordering::Relaxed) >= 2;
        let mut routines = Routines { must_stop: &must_stop, scratch: routines.scratch, ..*routines };
        routines.scan(scan, source, Memory::new(size, Storage::U16).plane())
    });
}
