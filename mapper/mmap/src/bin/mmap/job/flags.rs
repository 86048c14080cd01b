//! The flags that every command which runs a program takes, and what they stand for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, value_parser};
use mmap_compiler::{
    Arguments, Executable, Interface, Options, Passes, Port, ScampOptions, Size, Target, Tolerance,
};

use super::frames::FrameFlags;
use super::{AgreedSizes, Code, Inputs, Source, Window, timed};
use crate::binding::Named;
use crate::failure::{Failure, refuse_flags};
use crate::files::{Family, RawLayout, ReadFiles, Reading, Role, Sequence};
use crate::{binding, targets};

/// What to compile for and what to run on.
#[derive(Args)]
pub struct JobFlags {
    /// ref, host, scamp5, meshN, meshWxH, ddmp, gpu or a TOML file [default: mesh64]
    #[arg(long)]
    pub target: Option<String>,
    /// Override a field of the machine description
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
    /// An input, a folder of them, or - for standard input. Unnamed files go to the inputs in order
    #[arg(short, long = "input", value_name = "[NAME=]FILE")]
    pub inputs: Vec<OsString>,
    /// Read pictures as the numbers that they store, such as a palette's indices
    #[arg(long)]
    pub stored: bool,
    /// The size and the type of a file with no header, such as 640x480:u16 or 640x480:u16be
    #[arg(long, value_name = "[NAME=]WxH[:TYPE]")]
    pub raw: Vec<Named<RawLayout>>,
    #[command(flatten)]
    pub frames: FrameFlags,
    /// A parameter, written as an M constant
    #[arg(short, long = "param", value_name = "NAME=VALUE")]
    pub params: Vec<String>,
    /// A vertex shader, which gives a fragment shader its varyings
    #[arg(long, value_name = "FILE")]
    pub vertex: Option<PathBuf>,
    /// Another value for a `const`, written as an M constant; or a macro of a shader
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = definition)]
    pub definitions: Vec<(String, String)>,
    /// The image size, or one input's, when no file gives it [default: the array's size on a mesh or scamp5; else 512x512]
    #[arg(long = "size", value_name = "[NAME=]WxH")]
    pub sizes: Vec<Named<Size>>,
    /// -O0 switches every optimisation off
    #[arg(short = 'O', value_name = "0", value_parser = ["0"], hide_possible_values = true)]
    pub unoptimised: Option<String>,
    /// Switch one optimisation off
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = PossibleValuesParser::new(Passes::names()))]
    pub disable: Vec<String>,
    /// Compare every output with the reference interpreter [default: on, but for host and ref]
    #[arg(long, overrides_with = "no_validate")]
    pub validate: bool,
    /// Do not run the reference interpreter
    #[arg(long)]
    pub no_validate: bool,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Run N times, and report the best time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
    /// Print one JSON object in place of the text
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub scamp: ScampFlags,
}

impl JobFlags {
    pub fn target(&self) -> Result<Target, Failure> {
        targets::resolve(self.target.as_deref().unwrap_or(targets::DEFAULT), &self.overrides)
    }

    /// What `-D` replaces. Of two values for one name, the last counts.
    pub fn constants(&self) -> Vec<(&str, &str)> {
        let pairs = self.definitions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        pairs.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    /// Adds the optimisations to a target and its sizes.
    pub fn options(&self, mut options: Options) -> Result<Options, Failure> {
        let passes = if self.unoptimised.is_some() { Passes::none() } else { Passes::all() };
        options.passes = self.disable.iter().try_fold(passes, |passes, name| passes.without(name))?;
        options.scamp = self.scamp.options(&options.target)?;
        Ok(options)
    }

    pub fn reading(&self) -> Reading {
        if self.stored { Reading::Stored } else { Reading::Interpreted }
    }

    /// The text files that a command reads: `path`, which is a listing if there is no `source`, and the description.
    pub fn texts_read(&self, path: &Path, source: Option<&Source>) -> ReadFiles {
        let mut read = ReadFiles::default();
        read.add(path, Role::Program);
        self.vertex.iter().for_each(|vertex| read.add(vertex, Role::Program));
        for import in source.iter().flat_map(|source| source.program.imports()) {
            read.add(import, Role::Import);
        }
        if let Some(description) = self.target.as_deref().and_then(targets::file) {
            read.add(description, Role::Description);
        }
        read
    }

    pub fn validates(&self, target: &Target) -> bool {
        self.validate || !self.no_validate && (target.is_simulated() || target.is_analogue())
    }

    /// Assembles a listing for its own machine, with `--set` applied. `--target` can only agree with it.
    pub fn assemble(&self, path: &Path) -> Result<Code, Failure> {
        let overrides: Vec<_> = self.overrides.iter().map(String::as_str).collect();
        let (executable, compile_time) = timed(|| Executable::load(path, &overrides))?;
        let own = executable.target();
        if let Some(name) = self.target.as_deref().filter(|&name| name != own.name()) {
            let named = self.target()?;
            if named != own {
                let (path, own_name) = (path.display(), own.name());
                let difference = if named.name() == own_name { ", whose fields differ" } else { "" };
                return Err(Failure::user(format!(
                    "the listing {path} is for {own_name}, not {name}{difference}; \
                     leave out --target, and change single fields with --set"
                )));
            }
        }
        Ok(Code { executable, compile_time, saturation: None, tolerance: Tolerance::SameBits })
    }

    pub fn params(&self, interface: &Interface) -> Result<Arguments, Failure> {
        let mut arguments = Arguments::default();
        for word in &self.params {
            let (name, value) = binding::param(word, &interface.params)?;
            arguments.set(name, value);
        }
        Ok(arguments)
    }

    /// Opens the file of an input. A `--raw` with no name is for each image whose file's name is no other format's.
    pub fn open(&self, path: &Path, port: &Port) -> Result<Sequence, Failure> {
        let layout = |name: Option<&str>| {
            self.raw.iter().rfind(|raw| raw.name.as_deref() == name).map(|raw| raw.value)
        };
        let may_be_raw = port.is_image && matches!(Family::of(path), None | Some(Family::Raw));
        Sequence::of_input(
            path,
            port,
            self.reading(),
            layout(Some(&port.name)).or(layout(None).filter(|_| may_be_raw)),
        )
    }

    /// Fails for a `--raw` that none of these files takes.
    pub fn check_raw<'a>(
        &self,
        files: impl Iterator<Item = (&'a Port, &'a Path)> + Clone,
    ) -> Result<(), Failure> {
        let is_taken = |raw: &&Named<RawLayout>| {
            files.clone().filter(|(port, _)| port.is_image).any(|(port, path)| match &raw.name {
                Some(name) => port.name == *name,
                None => matches!(Family::of(path), None | Some(Family::Raw)),
            })
        };
        match self.raw.iter().find(|raw| !is_taken(raw)).map(|raw| &raw.name) {
            None => Ok(()),
            Some(Some(name)) => Err(Failure::user(format!("--raw names `{name}`, which is no input image"))),
            Some(None) => refuse_flags(
                &[("--raw", true)],
                "no input's file is named as a raw one; write --raw NAME=WxH:TYPE",
            ),
        }
    }

    /// The inputs, whose files join those that are `read`, and the parameters with the first frame that runs.
    pub fn inputs(
        &self,
        interface: &Interface,
        sizes: &mut AgreedSizes,
        read: &mut ReadFiles,
    ) -> Result<(Inputs, Arguments), Failure> {
        let (mut arguments, paths) =
            (self.params(interface)?, binding::inputs(&self.inputs, &interface.inputs)?);
        let files = interface.inputs.iter().zip(paths.iter().map(PathBuf::as_path));
        self.check_raw(files.clone())?;
        let sequences = files.map(|(port, path)| self.open(path, port)).collect::<Result<Vec<_>, _>>()?;
        let window =
            Window::new(self.frames.count(&sequences)?, self.frames.frame, !interface.states.is_empty())
                .checked()?;
        for sequence in &sequences {
            let is_whole = sequence.count() <= window.run.end - window.first_shown;
            read.add(&sequence.path, if is_whole { Role::Input } else { Role::InputWithMoreFrames });
        }
        let inputs = Inputs { sequences, window };
        inputs.read_first(&mut arguments, sizes)?;
        Ok((inputs, arguments))
    }
}

#[derive(Args)]
pub struct ScampFlags {
    /// scamp5: search this many times as long as by default; 0 does not search
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    effort: Option<f64>,
    /// scamp5: round the weights to multiples of 2^-BITS
    #[arg(long, value_name = "BITS")]
    approximate: Option<u32>,
}

impl ScampFlags {
    pub fn options(&self, target: &Target) -> Result<ScampOptions, Failure> {
        let mut options = ScampOptions::default();
        (options.effort, options.approximate) = (self.effort, self.approximate);
        if target.is_analogue() || options == ScampOptions::default() {
            return Ok(options);
        }
        let flag = if self.effort.is_some() { "--effort" } else { "--approximate" };
        Err(Failure::user(format!("{flag} does not apply here: it is for --target scamp5")))
    }
}

pub fn definition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be of the form NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let duration = seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    duration.ok_or("it must be a number of seconds above 0")
}
