//! Builds a [`Header`] from its directives.

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{alphanumeric1, char, space0, usize as number};
use nom::combinator::map_opt;
use nom::multi::{count, many0_count};
use nom::sequence::delimited;
use nom::{IResult, Parser};

use super::expression::{evaluate, evaluate_integer};
use super::header::ASSEMBLY_FORMAT;
use super::scope::Scopes;
use super::source::{check_name, first_word, split_list};
use super::{AssemblyError, Checked, Data, Header, Location, Origin, Port, Role, Storage, Type};
use crate::{DescriptionError, Machine};

pub const DIRECTIVES: [&str; 14] = [
    ".format",
    ".machine",
    ".set",
    ".size",
    ".memory",
    ".controller_memory",
    ".scalar_memory",
    ".external_memory",
    ".input",
    ".param",
    ".output",
    ".state",
    ".first_frame",
    ".data",
];

/// The format that brought states, and a size for each image.
const FORMAT_OF_SIZES: i64 = 2;
/// Stands for the size of `.size`, which may come later.
const MAIN_SIZE: [u32; 2] = [0, 0];
const MAX_SIDE: u32 = 65_535;
const MAX_PIXELS: u64 = 1 << 30;
const ADDRESS_SPACE: u64 = 1 << 32;
const MAX_ELEMENTS: usize = 1 << 24;

#[derive(Default)]
pub struct HeaderReader {
    /// The directives met so far that may appear only once.
    seen: Vec<String>,
    format: i64,
    header: Option<Header>,
    port_origins: Vec<Origin>,
    data_origins: Vec<Origin>,
}

impl HeaderReader {
    /// Refuses a line that comes before the directives that must open the file.
    pub fn check_opening(&self, directive: &str) -> Checked<()> {
        match self.seen.len() {
            0 if directive != ".format" => Err(format!("a listing starts with `.format {ASSEMBLY_FORMAT}`")),
            1 if directive != ".machine" => Err("`.machine` must follow `.format`".into()),
            _ => Ok(()),
        }
    }

    pub fn read(&mut self, directive: &str, text: &str, origin: Origin, scopes: &mut Scopes) -> Checked<()> {
        if matches!(directive, ".format" | ".machine" | ".size") || directive.ends_with("memory") {
            if self.seen.iter().any(|seen| seen == directive) {
                return Err(format!("`{directive}` appears twice"));
            }
            self.seen.push(directive.into());
        }
        let describe = |error: DescriptionError| error.to_string();
        let Some(header) = &mut self.header else {
            if directive == ".format" {
                self.format = format(text)?;
                return Ok(());
            }
            let header = empty_header(Machine::preset(text).map_err(describe)?);
            predefine(self.header.insert(header), scopes);
            return Ok(());
        };
        let has_external_memory = !matches!(header.machine, Machine::Mesh(_));
        match directive {
            ".memory" | ".controller_memory" | ".scalar_memory"
                if matches!(header.machine, Machine::Gpu(_)) =>
            {
                return Err(format!("a GPU has no `{directive}`; use `.external_memory`"));
            }
            ".controller_memory" if has_external_memory => {
                return Err("a DSP has no controller; use `.scalar_memory`".into());
            }
            ".scalar_memory" | ".external_memory" if !has_external_memory => {
                return Err(format!("a mesh has no `{directive}`; use `.controller_memory`"));
            }
            ".set" => header.machine.set(text).map_err(describe)?,
            ".size" => (header.width, header.height) = size(text)?,
            ".memory" => header.memory = unsigned(text, scopes)?,
            ".controller_memory" | ".scalar_memory" => header.controller_memory = unsigned(text, scopes)?,
            ".external_memory" => header.external_memory = up_to(ADDRESS_SPACE, text, scopes)?,
            ".data" => {
                header.data.push(data(text, scopes)?);
                self.data_origins.push(origin);
            }
            _ => {
                let port = port(directive, text, has_external_memory, scopes)?;
                let has_own_size = port.ty.image && port.size != MAIN_SIZE;
                if self.format < FORMAT_OF_SIZES
                    && (has_own_size || matches!(port.role, Role::State | Role::FirstFrame))
                {
                    let subject =
                        if has_own_size { "a port's own size".into() } else { format!("`{directive}`") };
                    return Err(format!("{subject} needs `.format {FORMAT_OF_SIZES}`"));
                }
                header.ports.push(port);
                self.port_origins.push(origin);
            }
        }
        predefine(header, scopes);
        Ok(())
    }

    pub fn instruction_words(&self) -> usize {
        self.header.as_ref().map_or(0, |header| header.machine.instruction_words() as usize)
    }

    pub fn finish(self, file: &str) -> Result<Header, AssemblyError> {
        let error = |origin, message| AssemblyError { file: file.into(), origin, message };
        self.check_opening("").map_err(|message| error(None, message))?;
        let header = self.header.filter(|header| header.width > 0);
        let mut header =
            header.ok_or_else(|| error(None, "the header has no `.size WIDTHxHEIGHT`".into()))?;
        for port in header.ports.iter_mut().filter(|port| port.size == MAIN_SIZE) {
            port.size = [header.width, header.height];
        }
        let mut origins = self.port_origins.into_iter().chain(self.data_origins);
        header.check_layout().map_err(|fault| error(origins.nth(fault.item), fault.message))?;
        Ok(header)
    }
}

fn empty_header(machine: Machine) -> Header {
    Header {
        machine,
        width: 0,
        height: 0,
        memory: 0,
        controller_memory: 0,
        external_memory: 0,
        ports: vec![],
        data: vec![],
    }
}

fn format(text: &str) -> Checked<i64> {
    match text.parse() {
        Ok(known @ 1..=ASSEMBLY_FORMAT) => Ok(known),
        Ok(newer) if newer > ASSEMBLY_FORMAT => {
            Err(format!("the listing has format {newer}, but this mmap reads up to format {ASSEMBLY_FORMAT}"))
        }
        _ => Err(format!("`.format` must be from 1 to {ASSEMBLY_FORMAT}, not `{text}`")),
    }
}

fn predefine(header: &Header, scopes: &mut Scopes) {
    scopes.register_files = header.machine.register_files();
    if header.width > 0 {
        scopes.predefine("WIDTH", header.width.into());
        scopes.predefine("HEIGHT", header.height.into());
    }
    match &header.machine {
        Machine::Gpu(_) => scopes.has_components = true,
        Machine::Dsp(dsp) => scopes.predefine("VECTOR_BYTES", dsp.vector_bytes().into()),
        Machine::Mesh(mesh) => {
            scopes.predefine("ROWS", mesh.rows.into());
            scopes.predefine("COLUMNS", mesh.columns.into());
            if header.width > 0 {
                let (block_width, block_height) = mesh.block_size(header.width, header.height);
                scopes.predefine("BLOCK_WIDTH", block_width.into());
                scopes.predefine("BLOCK_HEIGHT", block_height.into());
            }
        }
    }
}

fn size(text: &str) -> Checked<(u32, u32)> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_SIDE).contains(side));
    text.split_once('x')
        .and_then(|(width, height)| side(width).zip(side(height)))
        .filter(|&(width, height)| u64::from(width) * u64::from(height) <= MAX_PIXELS)
        .ok_or_else(|| {
            format!(
                "expected WIDTHxHEIGHT, from 1 to {MAX_SIDE} a side and up to 2^30 pixels, found `{text}`"
            )
        })
}

fn unsigned(text: &str, scopes: &Scopes) -> Checked<u32> {
    Ok(up_to(ADDRESS_SPACE - 1, text, scopes)? as u32)
}

fn up_to(most: u64, text: &str, scopes: &Scopes) -> Checked<u64> {
    let number = evaluate_integer(text, scopes)?;
    let allowed = u64::try_from(number).ok().filter(|&number| number <= most);
    allowed.ok_or_else(|| format!("{number} is no size or address: those go from 0 to {most}"))
}

fn port(directive: &str, text: &str, is_external: bool, scopes: &mut Scopes) -> Checked<Port> {
    let places =
        if is_external { "at external ADDRESS" } else { "at pe ADDRESS`, or `at controller ADDRESS" };
    let form = || format!("expected `{directive} NAME: TYPE {places}`");
    let (name, text) = text.split_once(':').ok_or_else(form)?;
    let name = check_name(name.trim())?;
    let (text, ty) = port_type(text).map_err(|_| {
        format!("`{name}` needs a type such as `u8`, `[i32; 256]` or `image<u8>`, of up to {MAX_ELEMENTS} elements")
    })?;
    let (size, text) = match first_word(text.trim_start()) {
        (word, rest) if ty.image && word.starts_with(|first: char| first.is_ascii_digit()) => {
            (size(word)?.into(), rest)
        }
        _ => (if ty.image { MAIN_SIZE } else { [1, 1] }, text),
    };
    let ("at", text) = first_word(text.trim_start()) else { return Err(form()) };
    let (memory, text) = first_word(text);
    let (address, role) = match directive {
        ".input" => (text, Role::Input),
        ".output" => (text, Role::Output),
        ".state" => (text, Role::State),
        ".first_frame" if ty == (Type { storage: Storage::Bool, shape: vec![], image: false }) => {
            (text, Role::FirstFrame)
        }
        ".first_frame" => return Err(format!("`{name}` must be a `bool`, not `{ty}`")),
        _ => {
            let (address, values) =
                text.split_once('=').ok_or("a parameter needs `= DEFAULT` after its place")?;
            (address, Role::Param { default: default(values, &ty, scopes)? })
        }
    };
    let (address, planes) = match address.split_once(',').filter(|_| role == Role::State) {
        None => (address, Vec::new()),
        Some(_) => {
            let addresses: Vec<_> = split_list(address, ',').collect();
            if addresses.len() > 1 && (!ty.image || addresses.len() != ty.elements()) {
                return Err(format!("`{name}` needs one address, or as an image one for each channel"));
            }
            (addresses[0], addresses[1..].iter().map(|text| unsigned(text, scopes)).collect::<Checked<_>>()?)
        }
    };
    let place = match memory {
        "pe" => Location::Pe(unsigned(address, scopes)?),
        "controller" => Location::Controller(unsigned(address, scopes)?),
        "external" => Location::External(unsigned(address, scopes)?),
        _ => return Err(form()),
    };
    if !scopes.add_port(name, place.address()) {
        return Err(format!("`{name}` is declared twice"));
    }
    Ok(Port { role, name: name.into(), ty, size, place, planes })
}

fn token<'a>(
    text: &'static str,
) -> impl Parser<&'a str, Output = &'a str, Error = nom::error::Error<&'a str>> {
    delimited(space0, tag(text), space0)
}

fn port_type(text: &str) -> IResult<&str, Type> {
    let image = delimited((token("image"), char('<')), value_type, token(">"));
    alt((image.map(|ty| Type { image: true, ..ty }), value_type)).parse(text)
}

fn value_type(text: &str) -> IResult<&str, Type> {
    let (text, (dimensions, _)) = (many0_count(token("[")), space0).parse(text)?;
    let (text, storage) = map_opt(alphanumeric1, Storage::from_name).parse(text)?;
    let lengths = count(delimited(token(";"), number, token("]")), dimensions);
    let checked = |mut shape: Vec<usize>| {
        shape.reverse();
        let elements = shape.iter().try_fold(1usize, |elements, &length| elements.checked_mul(length))?;
        (1..=MAX_ELEMENTS).contains(&elements).then_some(Type { storage, shape, image: false })
    };
    map_opt(lengths, checked).parse(text)
}

fn default(text: &str, ty: &Type, scopes: &Scopes) -> Checked<Vec<u8>> {
    if ty.image {
        return Err("a parameter cannot be an image".into());
    }
    let bytes = elements(split_list(text.trim(), ','), ty.storage, scopes)?;
    match bytes.len() / ty.storage.bytes() {
        given if given == ty.elements() => Ok(bytes),
        given => Err(format!("the default has {given} values, but `{ty}` has {}", ty.elements())),
    }
}

fn data(text: &str, scopes: &Scopes) -> Checked<Data> {
    let form = "expected `.data ADDRESS, TYPE, VALUE, …`, as in `.data 16, i32, 1, -2, 3`";
    let mut parts = split_list(text, ',');
    let address = parts.next().ok_or(form)?;
    let storage = parts.next().and_then(Storage::from_name).ok_or(form)?;
    Ok(Data { address: unsigned(address, scopes)?, storage, bytes: elements(parts, storage, scopes)? })
}

fn elements<'a>(
    values: impl Iterator<Item = &'a str>,
    storage: Storage,
    scopes: &Scopes,
) -> Checked<Vec<u8>> {
    let mut bytes = Vec::new();
    for text in values {
        let value = evaluate(text, scopes)?;
        let bits = if storage == Storage::F32 { value.float()?.to_bits().into() } else { value.integer()? };
        if !storage.holds(bits) {
            return Err(format!("{} cannot hold {value}", storage.name()));
        }
        bytes.extend(&bits.to_le_bytes()[..storage.bytes()]);
    }
    Ok(bytes)
}
