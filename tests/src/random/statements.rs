//! Random statements. Every loop ends after a few rounds.

use super::generator::{Generator, Kind, Named, TRACE, Type};
use super::script::{Script, Statement};

impl Generator {
    /// A statement in which blocks nest at most `depth` deep.
    pub fn statement(&mut self, depth: usize) -> Statement {
        let canvas = if self.masks == 0 && self.dice.percent(50) { self.any_canvas() } else { self.canvas };
        self.on(canvas, |this| this.statement_on_canvas(depth))
    }

    fn statement_on_canvas(&mut self, depth: usize) -> Statement {
        let has_variable = self.names.iter().any(|named| self.can_store(named));
        match self.dice.below(20) {
            0..=2 if depth > 0 && has_variable => self.choice(true, depth - 1),
            3 if depth > 0 && has_variable => self.choice(false, depth - 1),
            4..=5 if depth > 0 && has_variable => self.for_loop(depth - 1),
            6..=7 if depth > 0 && has_variable => self.while_loop(depth - 1),
            8 | 9 if self.in_step => self.assignment(),
            8 if self.masks == 0 && self.dice.percent(30) => self.growth_loop(),
            8 if self.masks == 0 && self.dice.percent(40) => self.settling_loop(),
            9 if has_variable && self.dice.percent(30) => self.exchange(),
            9..=11 if has_variable => self.assignment(),
            0..=7 if !has_variable => self.definition(true),
            choice => self.definition(choice == 12),
        }
    }

    fn depth(&mut self) -> usize {
        self.dice.pick(&[1, 1, 2, 2, 3])
    }

    fn definition(&mut self, is_variable: bool) -> Statement {
        let result = self.functions.last().map(|function| function.result);
        let ty = result.filter(|_| self.dice.percent(40)).unwrap_or_else(|| self.any_type());
        let depth = self.depth();
        let value = self.expression(ty, depth);
        let is_typed = self.dice.percent(if is_variable { 70 } else { 15 });
        let annotation =
            if is_typed { format!(": {}", ty.written(self.storage(ty.kind))) } else { String::new() };
        let keyword = if is_variable { "var" } else { "let" };
        Statement::Valued {
            start: format!("{keyword} {}{annotation} =", self.declare("v", ty, is_variable)),
            value,
        }
    }

    fn can_store(&self, named: &Named) -> bool {
        named.is_seen_from(self.canvas)
            && named.assignable.is_some_and(|masks| named.ty.is_image || masks == self.masks)
    }

    /// A store, or a definition where nothing can be stored to.
    fn assignment(&mut self) -> Statement {
        let targets: Vec<usize> =
            (0..self.names.len()).filter(|&at| self.can_store(&self.names[at])).collect();
        if targets.is_empty() {
            return self.definition(false);
        }
        let target = self.dice.pick(&targets);
        self.store_to(target)
    }

    /// `target` is a position in the names.
    pub fn store_to(&mut self, target: usize) -> Statement {
        let (name, ty) = (self.names[target].name.clone(), self.names[target].ty);
        let (part, ty) = match (ty.length, self.dice.below(5)) {
            (Some(length), 0..=1) => (format!("[{}]", self.index(length, false, 0)), ty.element()),
            (Some(2..=4), 2) => (self.dice.pick(&[".x", ".g"]).into(), ty.element()),
            (Some(2..=4), 3) => (".yx".into(), ty.array(2)),
            _ => (String::new(), ty),
        };
        let operator = self.dice.pick::<&str>(match ty.kind {
            Kind::Bool => &["=", "=", "&=", "|=", "^="],
            Kind::Int => &[
                "=", "=", "=", "=", "+=", "+=", "+=", "-=", "-=", "^=", "^=", "*=", "|=", "&=", "/=", "%=",
                ">>=", "<<=",
            ],
            Kind::F32 => &["=", "=", "+=", "-=", "*=", "/="],
        });
        let depth = self.depth() - 1;
        let value = if self.dice.percent(25) { self.partner(ty, depth) } else { self.expression(ty, depth) };
        Statement::Valued { start: format!("{name}{part} {operator}"), value }
    }

    /// A block that ends in a store. `is_loop` says whether it is the body of a loop.
    fn body(&mut self, depth: usize, is_masked: bool, is_loop: bool) -> Script {
        let (outer_names, outer_may_break) = (self.names.len(), self.may_break);
        self.masks += usize::from(is_masked);
        self.may_break = !is_masked && (is_loop || outer_may_break);
        let mut body: Vec<Statement> =
            (0..self.dice.pick(&[0, 0, 1, 1, 2])).map(|_| self.statement(depth)).collect();
        if self.may_break && self.dice.percent(25) {
            body.push(Statement::Fixed(format!("if {} {{ break; }}", self.condition(false))));
        }
        body.push(self.assignment());
        for named in self.names.split_off(outer_names) {
            body.extend((!named.is_used && !self.in_function).then(|| traced(named)));
        }
        self.masks -= usize::from(is_masked);
        self.may_break = outer_may_break;
        Script(body)
    }

    fn condition(&mut self, is_image: bool) -> String {
        let depth = self.depth() - 1;
        self.expression(Type::scalar(Kind::Bool).with_spread(is_image), depth)
    }

    fn choice(&mut self, is_where: bool, depth: usize) -> Statement {
        let keyword = if is_where { "where" } else { "if" };
        let mut arms = Vec::new();
        for position in 0..self.dice.pick(&[1, 1, 1, 2, 3]) {
            let open = format!(
                "{}{keyword} {} {{",
                if position == 0 { "" } else { "} else " },
                self.condition(is_where)
            );
            arms.push((open, self.body(depth, is_where, false)));
        }
        if self.dice.percent(50) {
            arms.push(("} else {".into(), self.body(depth, is_where, false)));
        }
        Statement::Block { arms, close: "}".into() }
    }

    /// A loop whose body can read its counter, the last name declared.
    fn counted_loop(&mut self, open: String, close: String, is_masked: bool, depth: usize) -> Statement {
        let body = self.body(depth, is_masked, true);
        self.names.pop();
        Statement::Block { arms: vec![(open, body)], close }
    }

    fn for_loop(&mut self, depth: usize) -> Statement {
        let is_index = |named: &&Named| named.name.starts_with('i') && named.ty == Type::scalar(Kind::Int);
        let outer = self.names.iter().rfind(is_index).map(|named| named.name.clone()).unwrap_or_default();
        let end = match self.dice.below(10) {
            0..=2 => format!("{} % 5", self.expression(Type::scalar(Kind::Int), 0)),
            4..=5 if !outer.is_empty() => format!("3 - {outer} % 5"),
            3 if depth == 0 => self.dice.between(9..=20).to_string(),
            _ => self.dice.between(0..=4).to_string(),
        };
        let (start, dots) = (self.dice.pick(&[0, 0, 0, 1, -2]), self.dice.pick(&["..", "..="]));
        let index = self.declare("i", Type::scalar(Kind::Int), false);
        self.counted_loop(format!("for {index} in {start}{dots}{end} {{"), "}".into(), false, depth)
    }

    fn while_loop(&mut self, depth: usize) -> Statement {
        let ty = Type::scalar(Kind::Int).with_spread(self.dice.percent(60));
        let (first, rounds) = (self.expression(ty, 0), self.dice.between(2..=6));
        let also = if self.dice.percent(60) {
            format!(" && {}", self.condition(ty.is_image))
        } else {
            String::new()
        };
        let counter = self.declare("n", ty, false);
        let open =
            format!("var {counter}: {} = {first} & 3; while {counter} < {rounds}{also} {{", ty.written("u8"));
        self.counted_loop(open, format!("{counter} += 1; }}"), ty.is_image, depth)
    }

    /// Two variables, each of which takes a value made from the other's old one.
    fn exchange(&mut self) -> Statement {
        let ty = self.any_type();
        let (first, second) = (self.expression(ty, 1), self.expression(ty, 0));
        let moved = if ty.is_image { self.dice.pick(&["", "@(1, 0)", "@(0, -1, wrap)"]) } else { "" };
        let rounds = format!("{} % 4", self.expression(Type::scalar(Kind::Int), 0));
        let [a, b] = [(); 2].map(|()| self.declare("v", ty, true));
        let next = self.dice.pick(&["old", "min(old, B)", "max(old, B)"]).replace('B', &b);
        Statement::Fixed(format!(
            "var {a} = {first}; var {b} = {second}; \
             for round in 0..{rounds} {{ let old = {a}{moved}; {a} = {b}; {b} = {next}; }}"
        ))
    }

    /// A loop that runs until nothing changes, which the optimiser may rotate and test less often. Values only
    /// grow, up to a limit, so it ends.
    fn settling_loop(&mut self) -> Statement {
        let ty = Type::image(self.dice.pick(&[Kind::Bool, Kind::Int]));
        let (limit, name) = (self.expression(ty, 1), self.fresh("limit"));
        let storage = ty.written(if ty.kind == Kind::Bool { "bool" } else { "u8" });
        let value = self.declare("v", ty, true);
        let spread = self.dice.pick(&[
            "dilate(V, box(3, 3))",
            "dilate(V, disk(1), wrap)",
            "max(V, V@(1, 0), V@(0, -1))",
            "max(V, V@(-2, 1, mirror))",
        ]);
        let form = self.dice.pick(&[
            "while true { let next = NEXT; if all(next == V) { break; } V = next; }",
            "while true { let old = V; V = NEXT; if !any(old != V) { break; } }",
            "var L_changed = true; while L_changed { let next = NEXT; L_changed = any(next != V); V = next; }",
            "while any(NEXT != V) { V = NEXT; }",
            "for step in 0..7 { let next = NEXT; if all(next == V) { break; } V = next; }",
        ]);
        let looped =
            form.replace("NEXT", &format!("min({spread}, L)")).replace('V', &value).replace('L', &name);
        let seeds = self.dice.pick(&["X == 0", "X % 7 + Y % 5 == 0"]);
        Statement::Fixed(format!(
            "let {name}: {storage} = {limit}; var {value}: {storage} = min({name}, select({seeds}, {name}, false)); {looped}"
        ))
    }

    /// Region growing written as a loop, which the optimiser may turn into `grow`. It must not be under
    /// a mask, where the region could not take in its frontier.
    fn growth_loop(&mut self) -> Statement {
        let (allowed, seed) =
            (self.condition(true), self.dice.pick(&["X == 0", "X == Y", "X % 7 + Y % 5 == 0"]));
        let reach =
            self.dice.pick(&["disk(1)", "box(3, 3)", "[1, 1, 1]", "[[1, 0, 0], [0, 1, 1], [0, 1, 0]]"]);
        let border = self.dice.pick(&["nearest", "false", "wrap"]);
        let region = self.declare("v", Type::image(Kind::Bool), true);
        Statement::Fixed(format!(
            "var {region} = {allowed} && {seed}; while true {{ \
             let frontier = {allowed} && !{region} && dilate({region}, {reach}, {border}); \
             if !any(frontier) {{ break; }} where frontier {{ {region} = true; }} }}"
        ))
    }
}

/// Makes the outputs depend on a value that nothing used.
fn traced(Named { name, ty, canvas, .. }: Named) -> Statement {
    let value = match ty.length {
        Some(length) => format!("dot({name}, [k + 1 for k in 0..{length}])"),
        None => name,
    };
    Statement::Valued { start: format!("{TRACE}{canvas} +="), value }
}
