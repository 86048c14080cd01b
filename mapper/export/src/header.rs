//! Writes the header, and the heading that the C file shares with it.

use std::collections::BTreeSet;

use ir::text::list;
use ir::{Module, Port, Storage};

use crate::arithmetic::c_type;
use crate::symbols::Ports;
use crate::text::{Code, comment, inert};

/// The flags under which the code is both exact and fast.
pub const FLAGS: [&str; 4] = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"];

/// The names that an export is known by.
pub struct Interface<'a> {
    pub module: &'a Module,
    pub ports: &'a Ports,
    /// Starts each public name.
    pub name: &'a str,
    pub source_file: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Param,
    Output,
    /// A state as the last frame left it.
    State,
}

impl<'a> Interface<'a> {
    /// Each port with its member: the inputs, the parameters and the outputs, in the module's order.
    pub fn members(&self) -> impl Iterator<Item = (Role, &'a Port, &'a str)> + use<'a> {
        let Self { module, ports, .. } = *self;
        let first_state = module.inputs.len() - module.states().len();
        let role = move |place| if place < first_state { Role::Input } else { Role::State };
        let inputs =
            module.inputs.iter().zip(&ports.inputs).enumerate().map(move |(place, it)| (role(place), it));
        let params = module.params.iter().zip(&ports.params).map(|it| (Role::Param, it));
        let outputs = module.outputs.iter().zip(&ports.outputs).map(|it| (Role::Output, it));
        inputs.chain(params).chain(outputs).map(|(role, (port, member))| (role, port, member.as_str()))
    }

    /// The input that gives `WIDTH` and `HEIGHT`.
    pub fn main_image(&self) -> Option<&'a str> {
        self.members().find(|(role, port, _)| *role == Role::Input && port.ty.is_image()).map(|it| it.2)
    }

    /// The parameter that says whether the frame is the first, if there are states.
    pub fn first_frame(&self) -> Option<&'a str> {
        self.ports.params.last().filter(|_| !self.module.states().is_empty()).map(String::as_str)
    }

    pub fn status(&self, name: &str) -> String {
        format!("{}_{name}", self.name.to_uppercase())
    }

    /// Replaces `@name`, `@NAME`, `@source` and `@flags`.
    pub fn fill_in(&self, template: &str) -> String {
        let text = template
            .replace("\r\n", "\n")
            .replace("@name", self.name)
            .replace("@NAME", &self.name.to_uppercase());
        text.replace("@flags", &FLAGS.join(" ")).replace("@source", &inert(self.source_file))
    }

    pub fn image_type(&self, storage: Storage, is_constant: bool) -> String {
        format!("{}_{}image_{storage}", self.name, if is_constant { "const_" } else { "" })
    }

    pub fn header(&self) -> String {
        let (mut types, mut members) = (BTreeSet::new(), Code::default());
        if self.main_image().is_none() {
            members.line("int32_t width, height; /* WIDTH and HEIGHT */");
        }
        for (role, port, member) in self.members() {
            let (ty, count) = (c_type(port.storage), port.ty.elements());
            let declaration = match role {
                _ if port.ty.is_image() => {
                    let name = self.image_type(port.storage, role == Role::Input);
                    let pixels = format!("{}{ty} *pixels", if role == Role::Input { "const " } else { "" });
                    types.insert(format!(
                        "typedef struct {{ {pixels}; int32_t width, height; ptrdiff_t stride; }} {name};\n"
                    ));
                    format!("{name} {member}")
                }
                _ if port.ty.is_single() => format!("{ty} {member}"),
                Role::Input => format!("const {ty} *{member}"),
                _ => format!("{ty} {member}[{count}]"),
            };
            members.line(format!("{declaration}; {}", comment(&self.description(role, port, member))));
        }
        members.line("const char *failure; /* What was wrong, after a call that did not return OK. */");
        let next_frame = match self.first_frame() {
            Some(_) => self.fill_in(include_str!("c/next_frame.h")),
            None => String::new(),
        };
        let parts = [String::from_iter(types), members.braced(), next_frame];
        let template = include_str!("c/header.h").replace("\r\n", "\n");
        let pieces = template.split("@@").map(|piece| self.fill_in(piece));
        pieces.zip(parts.into_iter().chain([String::new()])).map(|(piece, part)| piece + &part).collect()
    }

    fn description(&self, role: Role, port: &Port, member: &str) -> String {
        let is_state = self.module.states().iter().any(|state| state.name == port.name);
        let role = match role {
            Role::Param if self.first_frame() == Some(member) => {
                return "Whether the states start afresh.".into();
            }
            Role::Input => "input",
            Role::Param => "param",
            Role::Output if is_state => "after the frame, state",
            Role::Output => "output",
            Role::State => "before the frame, state",
        };
        let shape =
            if port.ty.shape.is_empty() { String::new() } else { format!("[{}]", list(&port.ty.shape)) };
        let each = if port.ty.is_image() { " in each pixel" } else { "" };
        format!("{role} {}: {}{shape}{each}", port.name, port.storage)
    }
}
