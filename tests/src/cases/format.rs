//! What a case file holds.

use std::collections::BTreeMap;
use std::fmt;

use mmap_compiler::{Error, Options, Passes, Size, Target};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub program: Option<String>,
    pub source: Option<String>,
    #[serde(default)]
    pub tolerance: f64,
    /// Leaves out the variants of the targets.
    #[serde(default)]
    pub brief: bool,
    #[serde(default)]
    pub also: Vec<Configuration>,
    pub run: Vec<Trial>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub size: String,
    /// The program's states are as the run before this one left them.
    #[serde(default)]
    pub next_frame: bool,
    #[serde(default)]
    pub given: BTreeMap<String, toml::Value>,
    pub expect: BTreeMap<String, toml::Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Configuration {
    pub target: String,
    pub set: Vec<String>,
    pub unoptimised: bool,
    pub disable: Vec<String>,
}

impl Configuration {
    pub fn on(target: &str) -> Configuration {
        Configuration { target: target.into(), ..Configuration::default() }
    }

    pub fn options(&self, size: Size) -> Result<Options, Error> {
        let mut options = Options::new(Target::named(&self.target)?, size);
        self.set.iter().try_for_each(|assignment| options.target.set(assignment))?;
        let passes = if self.unoptimised { Passes::none() } else { Passes::all() };
        options.passes = self.disable.iter().try_fold(passes, |passes, name| passes.without(name))?;
        Ok(options)
    }
}

impl fmt::Display for Configuration {
    /// As the command's flags.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--target {}{}", self.target, if self.unoptimised { " -O0" } else { "" })?;
        self.set.iter().try_for_each(|assignment| write!(formatter, " --set {assignment}"))?;
        self.disable.iter().try_for_each(|pass| write!(formatter, " --disable {pass}"))
    }
}
