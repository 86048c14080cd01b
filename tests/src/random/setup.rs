//! The image size, the machine, the passes and the threads of a trial. None but the size may change a result.

use std::fmt;

use mmap_compiler::{Error, Options, Passes, Size, Target};

use super::dice::Dice;
use super::parallel::THREADS;

/// The settings from which an odd machine is drawn.
type Oddities = &'static [(&'static str, &'static [u32])];

const ODD_DSPS: Oddities = &[
    ("registers", &[12, 16, 32]),
    ("masks", &[2, 3, 4]),
    ("banks", &[1, 5]),
    ("instruction_words", &[300, 1500]),
    ("scalar.registers", &[12, 20]),
    ("scalar.memory", &[256, 4096]),
    ("control.branch_penalty", &[0]),
    ("slots.scalar_alu", &[2]),
    ("slots.scalar_mac", &[1]),
    ("slots.vector_alu", &[2]),
    ("slots.vector_mac", &[1]),
    ("slots.vector_mem", &[1, 4]),
    ("latency.integer", &[2]),
    ("latency.shuffle", &[1, 6]),
    ("latency.broadcast", &[1, 9]),
    ("latency.vector_load", &[1, 13]),
    ("dma.in_flight", &[1, 2]),
    ("dma.latency", &[0, 3000]),
    ("dma.bytes_per_cycle", &[1, 1024]),
    ("dma.row_cycles", &[2, 40]),
];

const ODD_GPUS: Oddities = &[
    ("cores", &[1, 3]),
    ("resident_groups", &[1, 5, 64]),
    ("registers", &[16, 100]),
    ("shader_registers", &[4, 8]),
    ("constants", &[4, 16]),
    ("textures", &[2, 8]),
    ("targets", &[1, 2, 8]),
    ("bytes_per_cycle", &[5, 1024]),
    ("instruction_words", &[300]),
    ("controller.registers", &[8, 12]),
    ("controller.branch_penalty", &[0, 4]),
    ("controller.draw", &[7]),
    ("slots.vector", &[2]),
    ("slots.special", &[2]),
    ("slots.texture", &[3]),
    ("latency.vector", &[1, 9]),
    ("latency.special", &[1]),
    ("latency.texture", &[1, 100]),
    ("cache.bytes", &[0, 300]),
    ("cache.line_bytes", &[16, 100]),
    ("cache.ways", &[1, 16]),
];

const ODD_MESHES: Oddities = &[
    ("registers", &[8, 10, 16, 20, 64]),
    ("predicates", &[1, 2, 3]),
    ("memory", &[256, 2048]),
    ("instruction_words", &[200, 1000]),
    ("controller.registers", &[8, 12]),
    ("controller.branch_penalty", &[0, 4]),
    ("slots.control", &[2]),
    ("slots.alu", &[2, 4]),
    ("slots.net", &[2]),
    ("slots.mem", &[2]),
    ("latency.integer", &[2, 3]),
    ("latency.hop", &[2, 5]),
    ("latency.load", &[1, 7]),
    ("latency.multiply", &[1, 4]),
    ("latency.f32", &[1, 9]),
    ("latency.global_or", &[1, 20]),
    ("latency.divide", &[1, 40]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    Mesh,
    Dsp,
    Gpu,
    Host,
    /// The host, through the export and a C compiler.
    C,
}

/// A way of compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Optimised,
    Unoptimised,
    FewRegisters,
    /// Other latencies, slots and sizes, drawn from the seed.
    OddMachine,
    /// Some of the passes, drawn from the seed.
    SomePasses,
    /// The planner's routines in place of the target's.
    GenericRoutines,
    Without(&'static str),
    Only(&'static str),
}

impl Variant {
    const GENERAL: [Variant; 5] = [
        Variant::Unoptimised,
        Variant::FewRegisters,
        Variant::OddMachine,
        Variant::SomePasses,
        Variant::GenericRoutines,
    ];

    fn by_pass() -> impl Iterator<Item = Variant> {
        Passes::names().flat_map(|pass| [Variant::Without(pass), Variant::Only(pass)])
    }

    pub fn all() -> Vec<Variant> {
        [Variant::Optimised].into_iter().chain(Self::GENERAL).chain(Self::by_pass()).collect()
    }

    /// One of those of [`Variant::for_seed`], most often the first two.
    pub fn drawn(seed: u64) -> Variant {
        let mut dice = Dice::new(seed, "drawn variant");
        Self::for_seed(dice.below(1 << 20) as u64)[dice.pick(&[0, 0, 1, 1, 2])]
    }

    /// Three variants, chosen so that consecutive seeds go through them all.
    pub fn for_seed(seed: u64) -> [Variant; 3] {
        let in_turn = |variants: &[Variant]| variants[seed as usize % variants.len()];
        [Variant::Optimised, in_turn(&Self::GENERAL), in_turn(&Self::by_pass().collect::<Vec<_>>())]
    }
}

/// Prints as the flags of the `mmap` command, but for `--generic-routines`, which only tests have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// Width and height, in pixels.
    image: [usize; 2],
    /// Width and height, in PEs. Only a mesh has them.
    mesh: Option<[usize; 2]>,
    /// The name of any other target.
    other: &'static str,
    pub threads: Option<usize>,
    pub settings: Vec<String>,
    disabled: Vec<String>,
    has_generic_routines: bool,
}

impl Setup {
    pub fn new(seed: u64, family: Family, variant: Variant) -> Setup {
        let mut dice = Dice::new(seed, "geometry");
        let (mut setup, few_registers, oddities) = match family {
            Family::Mesh => {
                let has_long_blocks = Dice::new(seed, "long blocks").percent(30);
                let geometry = if has_long_blocks { on_long_blocks } else { on_a_mesh };
                (geometry(&mut dice), Some("registers=12"), ODD_MESHES)
            }
            Family::Dsp => (on_the_dsp(&mut dice), Some("registers=24"), ODD_DSPS),
            Family::Gpu => (on_the_gpu(&mut dice), Some("shader_registers=6"), ODD_GPUS),
            Family::Host => (on_the_host(&mut dice, seed, variant), None, &[][..]),
            Family::C => (
                Setup { settings: vec!["isa=c".into()], ..on_the_host(&mut dice, seed, variant) },
                None,
                &[][..],
            ),
        };
        let mut dice = Dice::new(seed, "variant");
        setup.settings.extend(few_registers.filter(|_| variant == Variant::FewRegisters).map(String::from));
        for (key, values) in oddities.iter().filter(|_| variant == Variant::OddMachine) {
            if dice.percent(25) {
                setup.settings.push(format!("{key}={}", dice.pick(values)));
            }
        }
        let share = dice.pick(&[15, 50]);
        let disabled = Passes::names().filter(|&pass| match variant {
            Variant::Optimised | Variant::FewRegisters | Variant::OddMachine | Variant::GenericRoutines => {
                false
            }
            Variant::Unoptimised => true,
            Variant::SomePasses => dice.percent(share),
            Variant::Without(disabled) => pass == disabled,
            Variant::Only(enabled) => pass != enabled,
        });
        let disabled = disabled.map(String::from).collect();
        // A generic scatter has a table with an entry for each pixel, so it needs the sizes when it is compiled.
        setup.has_generic_routines = variant == Variant::GenericRoutines && family != Family::C;
        // The simulators of the DSP and the GPU have one thread.
        Setup {
            disabled,
            threads: (!matches!(family, Family::Dsp | Family::Gpu)).then(|| dice.pick(&THREADS)),
            ..setup
        }
    }

    /// Reads what `Display` wrote.
    pub fn parse(flags: &str) -> Option<Setup> {
        let pair = |text: &str| {
            let (width, height) = text.split_once('x').unwrap_or((text, text));
            Some([width.parse().ok()?, height.parse().ok()?])
        };
        let (mut setup, mut words) = (Setup::default(), flags.split_whitespace());
        while let Some(flag) = words.next() {
            match flag {
                "--target" => match words.next()? {
                    name if let Some(other) = ["ddmp", "gpu", "host"].into_iter().find(|it| *it == name) => {
                        (setup.mesh, setup.other) = (None, other)
                    }
                    mesh => setup.mesh = Some(pair(mesh.strip_prefix("mesh")?)?),
                },
                "--size" => setup.image = pair(words.next()?)?,
                "--threads" => {
                    setup.threads = Some(words.next()?.parse().ok().filter(|it| THREADS.contains(it))?)
                }
                "--set" => setup.settings.push(words.next()?.into()),
                "--disable" => setup.disabled.push(words.next()?.into()),
                "--generic-routines" => setup.has_generic_routines = true,
                "-O0" => setup.disabled.extend(Passes::names().map(String::from)),
                _ => return None,
            }
        }
        Some(setup)
    }

    fn target(&self) -> String {
        self.mesh.map_or(self.other.into(), |[columns, rows]| format!("mesh{columns}x{rows}"))
    }

    /// The width and the height of a PE's block.
    pub fn block(&self) -> Option<[usize; 2]> {
        self.mesh.map(|mesh| [0, 1].map(|axis| self.image[axis].div_ceil(mesh[axis])))
    }

    pub fn size(&self) -> Result<Size, Error> {
        Size::new(self.image[0], self.image[1])
    }

    pub fn options(&self) -> Result<Options, Error> {
        let mut options = Options::new(Target::named(&self.target())?, self.size()?);
        self.settings.iter().try_for_each(|setting| options.target.set(setting))?;
        options.passes = self.disabled.iter().try_fold(Passes::all(), |passes, pass| passes.without(pass))?;
        if self.has_generic_routines {
            options.passes = options.passes.with_generic_routines();
        }
        Ok(options)
    }

    /// Every setup that is one step smaller, or nearer to the defaults.
    pub fn cuts(&self) -> Vec<Setup> {
        let without = |all: &[String], position: usize| [&all[..position], &all[position + 1..]].concat();
        let mut cuts = Vec::new();
        if self.settings.len() + self.disabled.len() > 1 {
            cuts.push(Setup { settings: Vec::new(), disabled: Vec::new(), ..self.clone() });
        }
        cuts.extend(self.threads.map(|_| Setup { threads: None, ..self.clone() }));
        for position in 0..self.settings.len() {
            cuts.push(Setup { settings: without(&self.settings, position), ..self.clone() });
        }
        for position in 0..self.disabled.len() {
            cuts.push(Setup { disabled: without(&self.disabled, position), ..self.clone() });
        }
        for axis in 0..2 {
            let (pixels, pes) = (self.image[axis], self.mesh.map_or(1, |mesh| mesh[axis]));
            for smaller in
                [(pixels.div_ceil(pes), 1), (pixels / 2, pes), (pixels - 1, pes), (pixels, pes - 1)]
            {
                let mut setup = self.clone();
                setup.image[axis] = smaller.0;
                setup.mesh.iter_mut().for_each(|mesh| mesh[axis] = smaller.1);
                cuts.extend((smaller.0 > 0 && smaller.1 > 0 && setup != *self).then_some(setup));
            }
        }
        cuts
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [width, height] = self.image;
        write!(out, "--target {} --size {width}x{height}", self.target())?;
        self.threads.map_or(Ok(()), |threads| write!(out, " --threads {threads}"))?;
        self.settings.iter().try_for_each(|setting| write!(out, " --set {setting}"))?;
        if self.has_generic_routines {
            write!(out, " --generic-routines")?;
        }
        if self.disabled.len() == Passes::names().count() {
            return write!(out, " -O0");
        }
        self.disabled.iter().try_for_each(|pass| write!(out, " --disable {pass}"))
    }
}

/// An image and a mesh. Blocks stay in registers, are unrolled, or loop, by their size; rows of whole words
/// can be packed; and long arrays have their own reductions.
fn on_a_mesh(dice: &mut Dice) -> Setup {
    let mut mesh = [(); 2].map(|()| dice.pick(&[1, 2, 2, 3, 3, 4, 5, 7]));
    let mut largest_block = dice.pick(&[1, 2, 3, 5, 5, 9, 9, 17, 17, 40]);
    if dice.percent(8) {
        mesh[dice.below(2)] = dice.pick(&[8, 16, 33, 64, 70]);
        largest_block = largest_block.min(5);
    } else if dice.percent(8) {
        mesh = [(); 2].map(|()| dice.pick(&[8, 8, 11, 16, 16, 17]));
        largest_block = largest_block.min(8);
    }
    let (fits_exactly, in_words) = (dice.percent(45), dice.percent(35));
    let image = mesh.map(|pes| {
        let block = if dice.percent(30) { largest_block } else { 1 + dice.below(largest_block) };
        let block = if in_words { block.next_multiple_of(4) } else { block };
        pes * block - if fits_exactly { 0 } else { dice.below(pes) }
    });
    Setup { image, mesh: Some(mesh), ..Setup::default() }
}

/// A few PEs with long blocks. No unrolling divides a prime side, a side past 32 or 64 takes several words of bits, and
/// a block of one row or one column has no loop across it.
fn on_long_blocks(dice: &mut Dice) -> Setup {
    const MOST_PIXELS: usize = 8000;
    let mesh = [(); 2].map(|()| dice.pick(&[1, 2, 2, 3]));
    let long = match dice.percent(60) {
        true => dice.pick(&[19, 23, 31, 37, 41, 43, 53, 67, 79, 101, 127, 131, 257]),
        false => dice.pick(&[33, 48, 64, 65, 74, 96, 128, 256, 300, 1000]),
    };
    let room = (MOST_PIXELS / (long * mesh[0] * mesh[1])).max(1);
    let short = dice.pick(&[1, 1, 1, 2, 3, 7, 37, 64]).min(room);
    let block = if dice.percent(75) { [long, short] } else { [short, long] };
    let fits_exactly = dice.percent(60);
    let image =
        [0, 1].map(|axis| mesh[axis] * block[axis] - if fits_exactly { 0 } else { dice.below(mesh[axis]) });
    Setup { image, mesh: Some(mesh), ..Setup::default() }
}

/// Rows that end before, at and after the end of a vector. A small memory cuts the image into tiles and bands.
fn on_the_dsp(dice: &mut Dice) -> Setup {
    let width =
        dice.pick(&[1, 2, 3, 7, 15, 16, 17, 32, 33, 50, 63, 64, 64, 65, 100, 128, 128, 131, 192, 300, 600]);
    let height = dice.pick(&[1, 2, 3, 4, 5, 8, 11, 16, 17, 30, 67]).min(1 + 8000 / width);
    let memory = dice.pick(&[0, 0, 0, 2048, 4096, 8192, 8192, 32_768]);
    let settings = (memory > 0).then(|| format!("memory={memory}")).into_iter().collect();
    Setup { image: [width, height], other: "ddmp", settings, ..Setup::default() }
}

/// Rows with and without a rest after their fours, and sides that cut groups and strips of them.
fn on_the_gpu(dice: &mut Dice) -> Setup {
    let width = dice.pick(&[1, 2, 3, 4, 5, 7, 8, 12, 16, 18, 33, 64, 70, 131, 260]);
    let height = dice.pick(&[1, 2, 3, 4, 5, 8, 11, 16, 17, 30]).min(1 + 1500 / width);
    // These images are too small to pay for the draws of their edges, unless draws start at once.
    let settings = dice.percent(60).then(|| "controller.draw=0".into()).into_iter().collect();
    Setup { image: [width, height], other: "gpu", settings, ..Setup::default() }
}

/// Rows shorter than a vector, rows with an aligned middle, and images that threads share. The paths that this
/// computer has take turns, and the variants that would change a machine's description move the turn on.
fn on_the_host(dice: &mut Dice, seed: u64, variant: Variant) -> Setup {
    let width =
        dice.pick(&[1, 2, 3, 7, 15, 16, 17, 32, 33, 63, 64, 65, 100, 128, 131, 192, 256, 300, 1100, 1600]);
    let height = dice.pick(&[1, 2, 3, 4, 5, 8, 11, 16, 17, 30, 67]).min(1 + 8000 / width);
    let image = if dice.percent(3) { [dice.pick(&[192, 203]), 175] } else { [width, height] };
    let isas = Target::host_isas();
    let turn = seed as usize
        + usize::from(variant == Variant::FewRegisters)
        + 2 * usize::from(variant == Variant::OddMachine);
    let mut settings = vec![format!("isa={}", isas[turn % isas.len()])];
    // These images fit the caches, so they get tiles only when asked.
    settings.extend(
        dice.percent(40)
            .then(|| format!("tile={}x{}", dice.pick(&[64, 128, 2000]), dice.pick(&[1, 3, 8, 20]))),
    );
    Setup { image, other: "host", settings, ..Setup::default() }
}
