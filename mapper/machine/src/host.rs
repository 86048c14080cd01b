//! The description of the computer that mmap runs on.

use std::fmt;

use toml::Value;

use crate::DescriptionError;
use crate::fields::{DESCRIPTION_FORMAT, bad_value, unknown_key};

/// The preset's name, and that of its family.
pub(crate) const NAME: &str = "host";
const EXPORTED_C: &str = "c";

/// The instructions that a program runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Avx512,
    Avx2,
    Neon,
    /// Precompiled routines, on any processor.
    Portable,
}

impl Isa {
    /// The fastest comes first.
    pub const ALL: [Isa; 4] = [Isa::Avx512, Isa::Avx2, Isa::Neon, Isa::Portable];
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["avx512", "avx2", "neon", "portable"][*self as usize])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostMachine {
    /// `None` stands for `auto`: the fastest that the processor has.
    pub isa: Option<Isa>,
    /// The width and the height of every tile. `None` stands for `auto`: those that suit the caches.
    pub tile: Option<[u16; 2]>,
    /// Whether programs go through their export to C and a C compiler, as with `isa=c`. The other fields then mean nothing.
    pub runs_exported_c: bool,
}

impl HostMachine {
    pub(crate) fn to_toml(&self) -> String {
        let isa = self.isa.map_or("auto".into(), |isa| isa.to_string());
        let isa = if self.runs_exported_c { EXPORTED_C } else { &isa };
        let tile =
            self.tile.map_or(String::new(), |[width, height]| format!("tile = \"{width}x{height}\"\n"));
        format!("format = {DESCRIPTION_FORMAT}\nfamily = \"{NAME}\"\nisa = \"{isa}\"\n{tile}")
    }

    pub(crate) fn replace(&mut self, key: &str, value: &Value) -> Result<(), DescriptionError> {
        let text = value.as_str().unwrap_or_default();
        if key == "isa" {
            self.runs_exported_c = text == EXPORTED_C;
        }
        match key {
            "isa" if text == "auto" || self.runs_exported_c => self.isa = None,
            "isa" => {
                let isa = Isa::ALL.into_iter().find(|isa| isa.to_string() == text);
                self.isa = Some(
                    isa.ok_or_else(|| bad_value(key, "auto, avx512, avx2, neon, portable or c", value))?,
                );
            }
            "tile" if text == "auto" => self.tile = None,
            "tile" => {
                let side = |text: &str| text.parse().ok().filter(|&pixels| pixels > 0);
                let tile =
                    text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
                self.tile =
                    Some(tile.ok_or_else(|| bad_value(key, "auto, or a size such as 256x32", value))?);
            }
            _ => return Err(unknown_key(key, "the fields are isa and tile")),
        }
        Ok(())
    }
}
