//! Internal to mmap, with no stable API: writes a program as one C file and its header, for images of any size.
//!
//! | Step | Module |
//! |---|---|
//! | What the planner is told | `target` |
//! | Nests that must be split or can be joined; the slots of the workspace | `prepare`, `memory` |
//! | Scalars, tables and control | `steps` |
//! | Each nest over an image, as loops that a C compiler vectorises | `pass` |
//! | The header, and the functions that it declares | `header`, `entry` |
//! | M's arithmetic, names, text, and the helpers that are written in C | `arithmetic`, `names`, `symbols`, `text`, `runtime` |
//! | Compiling, loading and calling an export, for `isa=c` | `library` |

mod arithmetic;
mod entry;
mod header;
mod library;
mod memory;
mod names;
mod pass;
mod prepare;
mod runtime;
mod steps;
mod symbols;
mod target;
mod text;

use ir::Passes;
pub use library::{Error, Library};
pub use names::identifier;
pub use target::PortableC;

use crate::entry::Entry;
use crate::header::Interface;
use crate::steps::Steps;
use crate::symbols::{Ports, Symbols, declare_sides, open_sides};
use crate::text::Code;

/// A program that has been planned for [`PortableC`].
pub struct Planned {
    pub nests: plan::Program,
    /// Those of its [`ir::OpenSizes`], planned too.
    pub formulas: plan::Program,
    pub passes: Passes,
}

pub struct Files {
    pub source: String,
    pub header: String,
    header_name: String,
    bridge: String,
}

/// `name` is an [identifier], which starts each public name. The source includes the header as `header_name`.
pub fn write(typed: &mlang::Program, planned: Planned, name: &str, header_name: &str) -> Files {
    let Planned { mut nests, mut formulas, passes } = planned;
    prepare::prepare(&mut nests, &passes);
    prepare::prepare(&mut formulas, &passes);
    let sides = open_sides(&nests);
    let (module, no_ports) = (&nests.module, Ports::default());
    let ports = Ports::of(module, name);
    let file = module.outputs.first().map_or("", |output| &module.origins[output.origin].file);
    let source_file = file.rsplit(['/', '\\']).next().unwrap_or_default();
    let interface = Interface { module, ports: &ports, name, source_file };
    let symbols = Symbols::new(&nests, &ports, &sides, ["f->table", "constants"]);
    let entry = Entry { interface: &interface, symbols: &symbols };

    let mut code = Code::default();
    declare_sides(&mut code, &sides, "f->size.");
    let mut steps = Steps::write(&symbols, code, Some("0"));
    steps.code.line("return 1;");
    let (frame, arrangement) = (entry.frame(&steps), entry.arrangement(&steps));
    let body = [
        entry.resolution(typed, &Symbols::new(&formulas, &no_ports, &sides, ["table", "size_constants"])),
        frame,
        steps.finish(
            "The program. It gives 0 if it was told to stop.",
            "static int compute",
            &["struct frame *f"],
        ),
        arrangement,
        entry.public_functions(),
    ]
    .concat();
    let heading = interface.fill_in(&include_str!("c/heading.c").replacen("@header", "\0", 1));
    Files {
        source: format!(
            "{}{}{}\n",
            heading.replacen('\0', &format!("\"{header_name}\""), 1),
            runtime::needed_by(&body),
            body.trim_end()
        ),
        header: interface.header(),
        header_name: header_name.into(),
        bridge: library::bridge(&interface),
    }
}
