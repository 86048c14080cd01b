//! The sizes that a listing, `--size` and the input files give, and that must agree.

use std::collections::BTreeMap;
use std::path::Path;

use mmap_compiler::{Array, Interface, Options, Port, Size, Sizes, Target};

use crate::binding::{self, Named};
use crate::failure::Failure;

/// Each size that has been set, and what set it.
#[derive(Clone)]
pub struct AgreedSizes {
    /// The input whose size is `WIDTH` and `HEIGHT`. A listing has none.
    first: Option<String>,
    /// By the names of inputs. `None` stands for `WIDTH` and `HEIGHT`.
    agreed: BTreeMap<Option<String>, (Size, String)>,
}

impl AgreedSizes {
    /// Starts from the sizes of a listing, if there is one, and from `--size`.
    pub fn new(
        interface: &Interface,
        listing: Option<(&Path, &Sizes)>,
        flags: &[Named<Size>],
    ) -> Result<AgreedSizes, Failure> {
        let images: Vec<Port> = interface.inputs.iter().filter(|port| port.is_image).cloned().collect();
        let first = images.first().filter(|_| listing.is_none()).map(|port| port.name.clone());
        let mut sizes = AgreedSizes { first, agreed: BTreeMap::new() };
        if let Some((path, own)) = listing {
            let subject = format!("the listing {} is for the image size", path.display());
            sizes.require(None, own.main(), subject.clone())?;
            for Port { name, .. } in &images {
                sizes.require(Some(name), own.get(name).unwrap_or(own.main()), subject.clone())?;
            }
        }
        // As with any flag, the last one counts.
        for (input, size) in
            flags.iter().map(|flag| (flag.name.as_deref(), flag.value)).collect::<BTreeMap<_, _>>()
        {
            if let Some(name) = input.filter(|&name| images.iter().all(|port| port.name != name)) {
                let declared = binding::declared("input image", &images);
                return Err(Failure::user(format!(
                    "--size names `{name}`, which is no input image; {declared}"
                )));
            }
            sizes.require(input, size, "--size is".into())?;
        }
        Ok(sizes)
    }

    /// `WIDTH` and `HEIGHT`, if they have been set.
    pub fn main(&self) -> Option<Size> {
        self.agreed.get(&None).map(|(size, _)| *size)
    }

    /// All that have been set, in a form that sorts.
    pub fn sides(&self) -> Vec<[usize; 2]> {
        self.agreed.values().map(|(size, _)| [size.width(), size.height()]).collect()
    }

    /// With `usual` for `WIDTH` and `HEIGHT`, unless they have been set.
    pub fn options(&self, target: Target, usual: Size) -> Options {
        let mut options = Options::new(target, self.main().unwrap_or(usual));
        options.input_sizes =
            self.agreed.iter().filter_map(|(name, (size, _))| Some((name.clone()?, *size))).collect();
        options
    }

    /// Requires the size of `value`, which came from `file`, if the input is an image.
    pub fn require_of(&mut self, input: &Port, value: &Array, file: &str) -> Result<(), Failure> {
        match size_of(input, value) {
            Some(size) => self.require(Some(&input.name), size, format!("{file} is")),
            None => Ok(()),
        }
    }

    fn require(&mut self, input: Option<&str>, size: Size, subject: String) -> Result<(), Failure> {
        let key = input.map(String::from).filter(|name| Some(name) != self.first.as_ref());
        match self.agreed.entry(key).or_insert((size, subject.clone())) {
            (agreed, _) if *agreed == size => Ok(()),
            (agreed, first) => {
                Err(Failure::user(format!("sizes differ: {subject} {size}, but {first} {agreed}")))
            }
        }
    }
}

/// The size of a port's value, if it is an image.
pub fn size_of(port: &Port, value: &Array) -> Option<Size> {
    let &[height, width, ..] = value.shape() else { return None };
    Size::new(width, height).ok().filter(|_| port.is_image)
}
