//! Runs a program in the caller's own memory.

use std::time::Instant;

use machine::ieee;

use crate::cancellation::{self, Cancellation};
use crate::{Arguments, Array, Error, Executable, Interface, Port, Sizes, Slice, SliceMut, Statistics, run};

/// The memory of one run, by name. The host reads and writes it where it lies, and other targets copy it.
///
/// ```
/// use mmap_compiler::{Buffers, Options, Program, Size, Target};
///
/// let program = Program::parse("twice.m", "input img: image<u8>; output out: image<u16>; out = 2 * img;")?;
/// let executable = program.compile(&Options::new(Target::named("host")?, Size::new(3, 1)?))?;
/// let (photo, mut doubled) = ([1_u8, 100, 200], [0_u16; 3]);
/// let mut buffers = Buffers::default();
/// buffers.read("img", &photo[..]);
/// buffers.write("out", &mut doubled[..]);
/// executable.run_in(&mut buffers)?;
/// assert_eq!(doubled, [2, 200, 400]);
/// # Ok::<(), mmap_compiler::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Buffers<'a> {
    sources: Vec<(&'a str, Slice<'a>)>,
    results: Vec<(&'a str, SliceMut<'a>)>,
    /// When the run is to give up.
    pub deadline: Option<Instant>,
    pub cancellation: Option<Cancellation>,
}

impl<'a> Buffers<'a> {
    /// Gives an input, a parameter, or a state as the frame before left it. The first frame is given no states.
    pub fn read(&mut self, name: &'a str, elements: impl Into<Slice<'a>>) {
        self.sources.retain(|(other, _)| *other != name);
        self.sources.push((name, elements.into()));
    }

    /// Gives the room for an output, or for the new value of a state. Each of them needs it.
    pub fn write(&mut self, name: &'a str, elements: impl Into<SliceMut<'a>>) {
        self.results.retain(|(other, _)| *other != name);
        self.results.push((name, elements.into()));
    }

    fn source(&self, name: &str) -> Option<Slice<'a>> {
        self.sources.iter().find(|(other, _)| *other == name).map(|&(_, elements)| elements)
    }

    pub(crate) fn result(&self, name: &str) -> Option<Slice<'_>> {
        self.results.iter().find(|(other, _)| *other == name).map(|(_, elements)| elements.as_slice())
    }

    /// Also puts the results in the order declared.
    fn check(&mut self, interface: &Interface, sizes: &Sizes) -> Result<(), Error> {
        for &(name, elements) in &self.sources {
            check_length(run::readable_port(interface, name)?, elements, sizes)?;
        }
        run::check_complete(interface, |name| self.source(name).is_some())?;
        for (place, port) in interface.outputs.iter().chain(&interface.states).enumerate() {
            let found = self.results.iter().position(|(name, _)| *name == port.name);
            let found =
                found.ok_or_else(|| Error::input(format!("`{port}` has no room to be written to")))?;
            self.results.swap(place, found);
            check_length(port, self.results[place].1.as_slice(), sizes)?;
        }
        match self.results.get(interface.outputs.len() + interface.states.len()) {
            Some((name, _)) => Err(Error::input(format!("there is no output or state `{name}`"))),
            None => Ok(()),
        }
    }

    /// A copy of all that is read.
    pub(crate) fn to_arguments(&self, interface: &Interface, sizes: &Sizes) -> Result<Arguments, Error> {
        let mut arguments = Arguments::default();
        (arguments.deadline, arguments.cancellation) = (self.deadline, self.cancellation.clone());
        for &(name, elements) in &self.sources {
            let shape = sizes.array_shape(run::readable_port(interface, name)?);
            arguments.set(name, Array::new(shape, elements.to_data())?);
        }
        Ok(arguments)
    }
}

fn check_length(port: &Port, elements: Slice, sizes: &Sizes) -> Result<(), Error> {
    let pixels = sizes.get(&port.name).map_or(1, |size| size.width() * size.height());
    let (wanted, (element, found)) = (pixels * port.shape.iter().product::<usize>(), elements.contents());
    if (element, found) == (port.element, wanted) {
        return Ok(());
    }
    Err(Error::input(format!("`{port}` needs {wanted} of {}, not {found} of {element}", port.element)))
}

impl Executable {
    /// As [`run`](Executable::run), in memory that the caller owns. Gives what a simulated machine counted.
    /// After an error, the results hold anything.
    pub fn run_in(&self, buffers: &mut Buffers) -> Result<Option<Statistics>, Error> {
        let (interface, sizes) = (self.interface(), self.sizes());
        buffers.check(interface, sizes)?;
        let Some(native) = self.as_native() else {
            let run = self.run(&buffers.to_arguments(interface, sizes)?)?;
            for ((_, room), array) in buffers.results.iter_mut().zip(run.outputs.iter().chain(&run.states)) {
                room.copy_from(array.data());
            }
            return Ok(run.statistics);
        };
        let Buffers { sources, results, deadline, cancellation } = buffers;
        let given = |name: &str| sources.iter().find(|(other, _)| *other == name).map(|&(_, it)| it);
        let results = results.iter_mut().map(|(_, room)| room.reborrow());
        let stop = cancellation::stop_flag(*deadline, cancellation.as_ref());
        ieee::strictly(|| native.run_in(sizes, given, results, &stop))
            .map_err(|error| cancellation::explain(error, cancellation.as_ref()))?;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{ErrorKind, Options, Program, Size, Target};

    const TARGETS: [&str; 4] = ["ref", "host", "mesh2", "ddmp"];

    fn compiled(source: &str, target: &str) -> Executable {
        let options = Options::new(Target::named(target).unwrap(), Size::new(2, 1).unwrap());
        Program::parse("test.m", source).unwrap().compile(&options).unwrap()
    }

    #[test]
    fn a_state_is_read_from_one_buffer_and_written_to_another() {
        let source =
            "input img: image<u8>; output n: i64; state all: image<u16> = 7; all += img; n = sum(all);";
        for target in TARGETS {
            let (executable, mut kept) = (compiled(source, target), None::<[u16; 2]>);
            for expected in [(17, [8, 9]), (20, [9, 11])] {
                let (mut total, mut next, mut buffers) = ([-1_i64], [999_u16; 2], Buffers::default());
                buffers.write("all", &mut next[..]);
                buffers.write("n", &mut total[..]);
                buffers.read("img", &[1_u8, 2][..]);
                kept.iter().for_each(|kept| buffers.read("all", &kept[..]));
                executable.run_in(&mut buffers).unwrap();
                assert_eq!((total[0], next), expected, "{target}");
                kept = Some(next);
            }
        }
    }

    #[test]
    fn wrong_buffers_are_named() {
        let executable = compiled("input img: image<u8>; output out: image<u8>; out = img;", "host");
        let refusal = |img: Slice, names: &[&str]| {
            let (mut rooms, mut buffers) = ([[0_u8; 2]; 2], Buffers::default());
            buffers.read("img", img);
            names.iter().zip(&mut rooms).for_each(|(name, room)| buffers.write(name, &mut room[..]));
            executable.run_in(&mut buffers).unwrap_err().to_string()
        };
        assert_eq!(refusal(Slice::U8(&[1]), &["out"]), "`img: image<u8>` needs 2 of u8, not 1 of u8");
        assert_eq!(refusal(Slice::I8(&[1, 2]), &["out"]), "`img: image<u8>` needs 2 of u8, not 2 of i8");
        assert_eq!(refusal(Slice::U8(&[1, 2]), &[]), "`out: image<u8>` has no room to be written to");
        assert_eq!(refusal(Slice::U8(&[1, 2]), &["img", "out"]), "there is no output or state `img`");
    }

    #[test]
    fn an_endless_run_ends_by_cancellation_or_by_its_deadline() {
        for target in TARGETS {
            let executable = compiled("output n: i32; while true { n = 1 - n; }", target);
            let (soon, never) = (Duration::from_millis(10), Duration::from_secs(600));
            for (kind, time) in [(ErrorKind::Cancelled, never), (ErrorKind::Timeout, soon)] {
                let (mut n, mut buffers, cancellation) =
                    ([0_i32], Buffers::default(), Cancellation::default());
                buffers.write("n", &mut n[..]);
                (buffers.deadline, buffers.cancellation) =
                    (Some(Instant::now() + time), Some(cancellation.clone()));
                if kind == ErrorKind::Cancelled {
                    std::thread::spawn(move || {
                        std::thread::sleep(soon);
                        cancellation.cancel();
                    });
                }
                assert_eq!(executable.run_in(&mut buffers).unwrap_err().kind(), kind, "{target}");
            }
        }
    }
}
