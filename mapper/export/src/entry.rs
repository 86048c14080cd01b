//! Writes the functions that the header declares, and what they need: the checks of sizes and the workspace's layout.

use ir::{Axis, Port};
use mlang::program::{SizeCheck, SizeId, SizeSource};

use crate::arithmetic::{Operand, c_type};
use crate::header::{Interface, Role};
use crate::steps::Steps;
use crate::symbols::{Symbols, declare_sides, side, side_name, sides};
use crate::text::{Code, initialiser, string};

pub struct Entry<'a> {
    pub interface: &'a Interface<'a>,
    pub symbols: &'a Symbols<'a>,
}

/// The sides of a size that the caller gives.
fn given(program: &mlang::Program, interface: &Interface, id: SizeId) -> Option<[String; 2]> {
    let holder = match program.size_source(id) {
        SizeSource::Main => interface.main_image().map_or(String::new(), |member| format!("{member}.")),
        SizeSource::Input(position) => format!("{}.", interface.ports.inputs[position]),
        SizeSource::Formula { .. } => return None,
    };
    Some(["width", "height"].map(|side| format!("args->{holder}{side}")))
}

fn row_bytes(port: &Port) -> String {
    let width = port.ty.size().map_or(String::new(), |size| side(size[Axis::X]));
    format!("(ptrdiff_t){width} * {}", port.ty.elements() as u32 * port.storage.bytes())
}

impl Entry<'_> {
    /// Defines `resolve_sides`, from the [formulas](ir::OpenSizes::formulas) of the sizes.
    pub fn resolution(&self, program: &mlang::Program, formulas: &Symbols) -> String {
        let (mut code, mut later) = (Code::default(), Vec::new());
        let formula = |id: SizeId, axis: u32| format!("formulas[{}]", 2 * id.0 + axis);
        let is_main = |id| given(program, self.interface, id) == given(program, self.interface, SizeId::MAIN);
        let mut condition = 2 * program.size_ids().count();
        for (check, message) in program.size_checks() {
            let refusal = |fails: String| format!("if ({fails}) return {};", string(&message));
            match check {
                // The formulas rely on the limits of the inputs, so those come first.
                SizeCheck::WithinLimits(id)
                    if let Some([width, height]) = given(program, self.interface, id) =>
                {
                    if id == SizeId::MAIN || !is_main(id) {
                        code.line(refusal(format!("!is_image_size({width}, {height})")));
                    }
                    code.constant("int32_t", &side_name(2 * id.0), width);
                    code.constant("int32_t", &side_name(2 * id.0 + 1), height);
                }
                SizeCheck::WithinLimits(id) => {
                    later.push(refusal(format!("!is_image_size({}, {})", formula(id, 0), formula(id, 1))))
                }
                SizeCheck::Equal(pair) if pair.into_iter().all(is_main) => {}
                SizeCheck::Equal([a, b]) => {
                    let differs = |axis| format!("{} != {}", formula(a, axis), formula(b, axis));
                    later.push(refusal(format!("{} || {}", differs(0), differs(1))));
                }
                SizeCheck::Holds(_) => {
                    later.push(refusal(format!("!formulas[{condition}]")));
                    condition += 1;
                }
            }
        }
        code.line(format!("int64_t formulas[{condition}];"));
        let mut steps = Steps::write(formulas, code, None);
        let code = &mut steps.code;
        later.into_iter().for_each(|refusal| code.line(refusal));
        let mut members = Code::default();
        for open in self.symbols.sides {
            members.line(format!("int32_t {};", side(*open)));
            code.line(format!("size->{} = (int32_t)formulas[{}];", side(*open), open.number()));
        }
        code.line("return NULL;");
        let args = format!("const {}_args *args", self.interface.name);
        let purpose = "Works out the size of every image, or says what is wrong with those of the inputs.";
        let function =
            steps.finish(purpose, "static const char *resolve_sides", &[&args, "struct sides *size"]);
        format!("struct sides {};\n\n{function}", members.braced())
    }

    fn images(&self) -> impl Iterator<Item = (Role, &Port, &str, String)> {
        self.interface.members().filter(|it| it.1.ty.is_image()).map(|(role, port, member)| {
            (role, port, member, format!("{}_{member}", if role == Role::Output { "out" } else { "in" }))
        })
    }

    fn temporaries(&self) -> String {
        format!("struct image temporary[{}];", self.symbols.memory.slots.len().max(1))
    }

    pub fn frame(&self, steps: &Steps) -> String {
        let mut members = Code::default();
        members.line(format!("{}_args *args;", self.interface.name));
        members.line("struct sides size;");
        members.line("struct crew crew;");
        members.line(
            "int32_t zero; /* Added to a column, it keeps Clang from a rewrite that prevents vectorising. */",
        );
        self.images().for_each(|(.., image)| members.line(format!("struct image {image};")));
        members.line(self.temporaries());
        for scalar in steps.shared.iter().map(|&it| self.symbols.scalar(it)) {
            members.line(format!("{} {};", c_type(scalar.storage), scalar.text));
        }
        steps.tables.iter().for_each(|table| members.line(table));
        format!(
            "/* All that the passes share. It lies at the start of the workspace. */\nstruct frame {};\n\n",
            members.braced()
        )
    }

    /// Defines `arrange`, which shares out the workspace and gives its size.
    pub fn arrangement(&self, steps: &Steps) -> String {
        let mut code = Code::default();
        declare_sides(&mut code, self.symbols.sides, "size->");
        code.line("struct arena arena = {start, in_cache_lines(sizeof(struct frame))};");
        for (number, slot) in self.symbols.memory.slots.iter().enumerate() {
            let ([width, height], bytes) = (sides(slot.size), slot.element_bytes * slot.size.channels());
            code.line(format!("temporary[{number}] = take_image(&arena, {width}, {height}, {bytes});"));
        }
        code.line("uint64_t band_bytes = 0;");
        steps
            .band_bytes
            .iter()
            .for_each(|bytes| code.line(format!("band_bytes = most_bytes(band_bytes, {bytes});")));
        code.line("band_bytes = 64 + in_cache_lines(band_bytes);");
        code.line("uint64_t scratch_bytes = band_bytes * (uint64_t)crew->options.threads;");
        (!steps.region_sizes.is_empty()).then(|| code.line("struct regions regions;"));
        for [width, height] in steps.region_sizes.iter().copied().map(sides) {
            code.line(format!(
                "scratch_bytes = most_bytes(scratch_bytes, place_regions(&regions, NULL, {width}, {height}));"
            ));
        }
        code.line("crew->band_bytes = (size_t)band_bytes;");
        code.line("crew->scratch = take_bytes(&arena, scratch_bytes);");
        code.line("return arena.used;");
        let parameters =
            ["const struct sides *size", "char *start", "struct image *temporary", "struct crew *crew"];
        let purpose = "/* Shares out the workspace from `start` on, and gives its bytes. Without a start, it only counts them. */";
        format!("{purpose}\n{}", code.function("static uint64_t arrange", &parameters))
    }

    pub fn public_functions(&self) -> String {
        let name = self.interface.name;
        let (args, options) = (format!("{name}_args *args"), format!("const {name}_options *options"));
        let refuse = format!(
            "static int refuse({args}, int status, const char *failure)\n{{\n    args->failure = failure;\n    return status;\n}}\n\n"
        );
        let run = [&args, "void *workspace", "size_t workspace_bytes", &options];
        let next_frame =
            self.next_frame().map(|code| code.function(&format!("void {name}_next_frame"), &[&args]));
        [
            refuse,
            self.init().function(&format!("void {name}_init"), &[&args]),
            self.sizes().function(&format!("int {name}_sizes"), &[&args]),
            self.workspace_bytes()
                .function(&format!("size_t {name}_workspace_bytes"), &[&format!("const {args}"), &options]),
            self.run().function(&format!("int {name}_run"), &run),
            next_frame.unwrap_or_default(),
        ]
        .concat()
    }

    fn init(&self) -> Code {
        let mut code = Code::default();
        code.line("memset(args, 0, sizeof *args);");
        for (_, port, member) in self.interface.members().filter(|it| it.0 == Role::Param) {
            let mut default = port.default.iter().map(|&it| Operand::literal(it).text);
            if self.interface.first_frame() == Some(member) {
                code.line(format!("args->{member} = 1;"));
            } else if port.ty.is_single() {
                code.line(format!("args->{member} = {};", default.next().unwrap_or_default()));
            } else {
                code.line(format!(
                    "static const {} default_{member}[] = {};",
                    c_type(port.storage),
                    initialiser(default)
                ));
                code.line(format!("memcpy(args->{member}, default_{member}, sizeof args->{member});"));
            }
        }
        code
    }

    fn resolved(&self) -> Code {
        let mut code = Code::default();
        code.line("struct sides size;");
        code.line(format!("if (!args) return {};", self.interface.status("BAD_ARGUMENT")));
        code.line("args->failure = resolve_sides(args, &size);");
        code.line(format!("if (args->failure) return {};", self.interface.status("BAD_SIZE")));
        declare_sides(&mut code, self.symbols.sides, "size.");
        code
    }

    fn sizes(&self) -> Code {
        let mut code = self.resolved();
        for (_, port, member, _) in self.images().filter(|it| it.0 != Role::Input) {
            for (name, length) in
                ["width", "height"].into_iter().zip(port.ty.size().into_iter().flat_map(sides))
            {
                code.line(format!("args->{member}.{name} = {length};"));
            }
        }
        code.line(format!("return {};", self.interface.status("OK")));
        code
    }

    fn workspace_bytes(&self) -> Code {
        let mut code = Code::default();
        code.line("struct sides size;");
        code.line(self.temporaries());
        code.line("struct crew crew = {hooks_or_none(options), NULL, 0};");
        code.line("if (!args || resolve_sides(args, &size)) return 0;");
        code.constant("uint64_t", "bytes", "arrange(&size, NULL, temporary, &crew) + 63");
        code.line("return bytes <= (uint64_t)PTRDIFF_MAX ? (size_t)bytes : 0;");
        code
    }

    fn run(&self) -> Code {
        let (mut code, interface) = (self.resolved(), self.interface);
        let refuse = |code: &mut Code, fails: &str, status: &str, message: &str| {
            code.open(format!("if ({fails})"));
            code.line(format!("return refuse(args, {}, {});", interface.status(status), string(message)));
            code.close();
        };
        code.constant("size_t", "needed", format!("{}_workspace_bytes(args, options)", interface.name));
        refuse(
            &mut code,
            "!workspace || !needed || workspace_bytes < needed",
            "SMALL_WORKSPACE",
            "the workspace is missing or too small",
        );
        code.pointer("char", "start", "(char *)workspace + (64 - (uintptr_t)workspace % 64) % 64");
        code.pointer("struct frame", "f", "(void *)start");
        code.line("f->args = args;");
        code.line("f->size = size;");
        code.line("f->zero = 0;");
        code.line("f->crew.options = hooks_or_none(options);");
        code.line("arrange(&size, start, f->temporary, &f->crew);");
        for (role, port, member, image) in self.images() {
            if let Some([width, height]) = port.ty.size().filter(|_| role != Role::Input).map(sides) {
                let differs = format!("args->{member}.width != {width} || args->{member}.height != {height}");
                refuse(
                    &mut code,
                    &differs,
                    "BAD_SIZE",
                    &format!("`{member}` lacks the size that {}_sizes gives it", interface.name),
                );
            }
            let (row, bytes) = (row_bytes(port), port.storage.bytes());
            let fails = format!(
                "!adopt_image(&f->{image}, args->{member}.pixels, args->{member}.stride, {row}, {bytes})"
            );
            refuse(
                &mut code,
                &fails,
                "BAD_ARGUMENT",
                &format!("`{member}` has no pixels, misaligned ones, or too short a stride"),
            );
        }
        for (_, _, member) in interface
            .members()
            .filter(|it| it.0 == Role::Input && !it.1.ty.is_image() && !it.1.ty.is_single())
        {
            refuse(&mut code, &format!("!args->{member}"), "BAD_ARGUMENT", &format!("`{member}` is missing"));
        }
        let (count, inputs) = (self.images().count(), self.images().filter(|it| it.0 == Role::Input).count());
        if count > inputs.max(1) {
            let pixels = initialiser(self.images().map(|(_, _, member, _)| format!("args->{member}.pixels")));
            code.line(format!("const void *const images[] = {pixels};"));
            let message = "an output or a state has the pixels of another image";
            refuse(&mut code, &format!("is_in_place(images, {inputs}, {count})"), "BAD_ARGUMENT", message);
        }
        if let Some(is_first) = interface.first_frame() {
            code.open(format!("if (args->{is_first})"));
            for (_, port, member) in interface.members().filter(|it| it.0 == Role::State) {
                code.line(match port.ty.size() {
                    Some(size) => format!(
                        "clear_image(f->in_{member}, (size_t)({}), {});",
                        row_bytes(port),
                        side(size[Axis::Y])
                    ),
                    None => format!("memset(&args->{member}, 0, sizeof args->{member});"),
                });
            }
            code.close();
        }
        code.line(format!(
            "return compute(f) ? {} : refuse(args, {}, \"it was told to stop\");",
            interface.status("OK"),
            interface.status("STOPPED")
        ));
        code
    }

    fn next_frame(&self) -> Option<Code> {
        let (mut code, interface) = (Code::default(), self.interface);
        code.line(format!("args->{} = 0;", interface.first_frame()?));
        let states = interface.members().filter(|it| it.0 == Role::State);
        let next =
            &interface.ports.outputs[interface.ports.outputs.len() - interface.module.states().len()..];
        for ((_, port, member), next) in states.zip(next) {
            if port.ty.is_image() {
                code.constant(
                    interface.image_type(port.storage, false),
                    &format!("old_{member}"),
                    format!("args->{member}"),
                );
                code.line(format!("args->{member} = args->{next};"));
                code.line(format!("args->{next} = old_{member};"));
            } else {
                code.line(format!("memcpy(&args->{member}, &args->{next}, sizeof args->{member});"));
            }
        }
        Some(code)
    }
}
