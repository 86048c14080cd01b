//! Rewrites selections as guarded moves through memory or over the links, which leave the arithmetic slot free.
//!
//! A move *fetches* a value from a *spare* copy: the place that it was loaded or received from, a scratch word, or a
//! neighbour to which it was sent. It overwrites the register of the other value, so later users of that one must fetch
//! it again.
//!
//! ```text
//! b = load p; r = select(c, b, a)    =>    r = a; if c: r = load p
//! ```

use codegen::mir::{Object, ObjectInfo, Role, Unit};
use codegen::select::Selector;
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Axis, Kind, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sites::{Move, MoveSite, Test};
use super::survey::{BlockSurvey, Legalised, RawBuilder};
use lir::{Access, Args, Compared, Inst, Op, Relation, Val, Word, to_args};

/// How many cycles another slot may run ahead of the arithmetic slot, or behind it.
const SLACK: f32 = 6.0;
/// A value unused for this many instructions is reloaded if possible, which frees its register.
const STALE: usize = 100;

const SEND: Op = Op::Neighbour { axis: Axis::X, higher: false };
const TAKE_BACK: Op = Op::Neighbour { axis: Axis::X, higher: true };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Route {
    Memory,
    Links,
}

impl Route {
    const BOTH: [Self; 2] = [Self::Memory, Self::Links];

    /// Every combination of routes for `moves` moves.
    pub fn choices(moves: usize) -> impl Iterator<Item = [Self; 2]> {
        Self::BOTH
            .into_iter()
            .flat_map(move |first| Self::BOTH.into_iter().take(moves).map(move |second| [first, second]))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Routing<'p> {
    /// Take each site for which the other slots have room, if they may be busy for this share of the time.
    Fill(f32),
    /// The routes of each site that is taken.
    Given(&'p [Option<[Route; 2]>]),
}

#[derive(Clone, Copy)]
enum Spare {
    /// The load or the hop that made the value can be repeated.
    Source,
    /// This instruction of the new function fetches it.
    Made(Op, Args),
}

/// The estimated use of one kind of slot, up to the current instruction.
#[derive(Clone, Copy, Default)]
struct SlotClock {
    cycles: f32,
    /// What one more operation adds.
    step: f32,
}

struct Mover<'m> {
    survey: &'m BlockSurvey<'m>,
    selector: &'m Selector<'m>,
    sites: &'m [MoveSite],
    plan: Routing<'m>,
    /// The sites that are not yet decided, by their results.
    open: FxHashMap<Val, usize>,
    /// The objects that each block stores to.
    stored: FxHashSet<(u32, Object)>,
    writer: RawBuilder,
    /// The current instruction. A site may emit later ones early.
    position: Val,
    written: EntitySet<Val>,
    /// Each value in the new function and when it was last read, unless a move has overwritten it.
    held: SecondaryMap<Val, Option<(Val, usize)>>,
    spares: FxHashMap<(Val, Route), Spare>,
    /// The operands of the loads and hops that serve as spares.
    pinned: EntitySet<Val>,
    /// The open constructs of the new function.
    constructs: Vec<Val>,
    arithmetic: f32,
    clocks: [SlotClock; 2],
}

/// The function with the planned sites taken, if there are any.
pub(super) fn rewrite(
    survey: &BlockSurvey,
    selector: &Selector,
    sites: &[MoveSite],
    plan: Routing,
) -> Option<Legalised> {
    let position = sites.first()?.moves[0].result;
    let results = sites
        .iter()
        .enumerate()
        .flat_map(|(index, site)| site.moves.iter().map(move |each| (each.result, index)));
    let stored = survey.live.iter().filter_map(|&value| match survey.inst(value).op {
        Op::Store(access) => Some((survey.block[value], access.object)),
        _ => None,
    });
    let mut mover = Mover {
        survey,
        selector,
        sites,
        plan,
        open: results.collect(),
        stored: stored.collect(),
        writer: RawBuilder::like(survey),
        position,
        written: EntitySet::new(),
        held: SecondaryMap::new(),
        spares: FxHashMap::default(),
        pinned: EntitySet::new(),
        constructs: Vec::new(),
        arithmetic: 0.0,
        clocks: Default::default(),
    };
    mover.set_steps();
    for &value in &survey.live {
        mover.position = value;
        mover.writer.origin = survey.inst(value).origin;
        mover.visit(value);
    }
    mover.writer.finish()
}

fn scratch(object: Object) -> Access {
    Access { object, offset: 0, storage: Storage::I32, stride: 1 }
}

impl Mover<'_> {
    /// Prices the routes in arithmetic operations. A route that shares the arithmetic slot never has room.
    fn set_steps(&mut self) {
        let fill = if let Routing::Fill(fill) = self.plan { fill } else { 1.0 };
        let slots = |op| self.selector.info(op, Unit::Vector).map_or(0, |info| info.slots);
        let count = |slots| self.selector.target.tables().places(slots) as f32;
        let arithmetic = slots(Op::Word(Word::Select));
        let load = Op::Load(scratch(self.survey.function.objects.next_key()));
        for (clock, op) in self.clocks.iter_mut().zip([load, SEND]) {
            clock.step = count(arithmetic) / (count(slots(op) & !arithmetic) * fill);
        }
    }

    fn visit(&mut self, value: Val) {
        if let Some(&index) = self.open.get(&value) {
            let site = &self.sites[index];
            site.moves.iter().for_each(|each| _ = self.open.remove(&each.result));
            let routes = match self.plan {
                Routing::Fill(_) => self.routes_with_room(site),
                Routing::Given(routes) => routes[index],
            };
            if let Some(routes) = routes {
                self.take(site, routes);
            }
        }
        if self.written.insert(value) {
            let new = self.repeat(value);
            self.hold(value, new);
            self.follow_structure(new);
        }
    }

    fn follow_structure(&mut self, new: Val) {
        let op = self.writer.function.insts[new].op;
        match op {
            Op::Repeat { .. } | Op::Loop | Op::If => self.constructs.push(new),
            Op::End => _ = self.constructs.pop(),
            _ => {}
        }
        if op.is_marker() {
            self.spares.clear();
            self.clocks.iter_mut().for_each(|clock| clock.cycles = self.arithmetic);
        }
    }

    /// The routes that leave the busier slot least busy, if it keeps up with the arithmetic.
    fn routes_with_room(&self, site: &MoveSite) -> Option<[Route; 2]> {
        let ends = |routes: [Route; 2]| {
            let mut cycles = self.clocks.map(|clock| clock.cycles.max(self.arithmetic - SLACK));
            let mut operations = 0.0;
            for (each, route) in site.moves.iter().zip(routes) {
                let count = if self.spare(each.fetched, route).is_some() { 1.0 } else { 2.0 };
                cycles[route as usize] += count * self.clocks[route as usize].step;
                operations += count;
            }
            (cycles[0].max(cycles[1]), operations, routes)
        };
        let with_room =
            Route::choices(site.moves.len()).map(ends).filter(|end| end.0 <= self.arithmetic + SLACK);
        with_room.min_by(|a, b| (a.0 + 2.0 * a.1).total_cmp(&(b.0 + 2.0 * b.1))).map(|(.., routes)| routes)
    }

    fn take(&mut self, site: &MoveSite, routes: [Route; 2]) {
        self.writer.note("guarded loads and hops choose between values, to spare the arithmetic");
        let flag = match site.test {
            Test::Set(flag) => self.operand(flag),
            Test::Clear(flag) => {
                let flag = self.operand(flag);
                self.writer.word(Word::FlagNot, &[flag])
            }
            Test::Less(sign, a, b) => {
                let operands = [self.operand(a), self.operand(b)];
                self.emit(
                    Op::Word(Word::Compare(Relation::Lt, Compared::Int(sign))),
                    to_args(&operands),
                    Kind::Bool,
                )
            }
        };
        for (each, route) in site.moves.iter().zip(routes) {
            self.make_spare(each.fetched, route);
        }
        for (&Move { result, kept, fetched }, route) in site.moves.iter().zip(routes) {
            let (old, overwrites) = self.expendable(kept, route);
            // Instruction selection turns a select of the preceding instruction into a guard on that instruction.
            let new = self.fetch(fetched, route);
            let select = self.writer.copy(
                &Inst { op: Op::Word(Word::Select), ..*self.survey.inst(result) },
                to_args(&[flag, new, old]),
            );
            if overwrites {
                self.held[kept] = None;
            }
            self.written.insert(result);
            self.hold(result, select);
        }
    }

    /// `value` in a register that a move may overwrite, and whether that is the register that normally holds it.
    fn expendable(&mut self, value: Val, route: Route) -> (Val, bool) {
        let BlockSurvey { block, last_user, uses, .. } = self.survey;
        let last = last_user[value].unwrap_or(value);
        let is_local = block[value] == block[last] && !matches!(self.survey.inst(value).op, Op::Get(_));
        let dies = is_local && (uses[value] == 1 || last <= self.position) && !self.pinned.contains(value);
        if !dies && self.idlest_spare(value).is_none() {
            self.make_spare(value, route);
        }
        if is_local { (self.operand(value), true) } else { (self.fetch_again(value), false) }
    }

    /// The new function's form of a value.
    fn operand(&mut self, value: Val) -> Val {
        if !self.written.contains(value) {
            self.visit(value);
        }
        let is_local =
            self.survey.last_user[value].is_some_and(|last| self.is_here(last)) && self.is_here(value);
        let new = match self.held[value] {
            None => self.fetch_again(value),
            Some((_, read))
                if is_local && self.now() - read > STALE && self.spare(value, Route::Memory).is_some() =>
            {
                self.fetch(value, Route::Memory)
            }
            Some((new, _)) => new,
        };
        self.hold(value, new);
        new
    }

    fn spare(&self, value: Val, route: Route) -> Option<Spare> {
        let inst = self.survey.inst(value);
        let can_repeat = match (inst.op, route) {
            (Op::Load(access), Route::Memory) => {
                !self.stored.contains(&(self.survey.block[value], access.object))
            }
            (Op::Neighbour { .. }, Route::Links) => true,
            _ => false,
        };
        let is_at_hand = || self.is_here(value) && inst.operands().all(|source| self.held[source].is_some());
        self.spares.get(&(value, route)).copied().or((can_repeat && is_at_hand()).then_some(Spare::Source))
    }

    fn make_spare(&mut self, value: Val, route: Route) {
        let spare = self.spare(value, route).unwrap_or_else(|| {
            let new = self.operand(value);
            match route {
                Route::Links => {
                    Spare::Made(TAKE_BACK, to_args(&[self.emit(SEND, to_args(&[new]), Kind::Int)]))
                }
                Route::Memory => Spare::Made(Op::Load(self.save(new)), [None; 3]),
            }
        });
        if let Spare::Source = spare {
            self.pinned.extend(self.survey.inst(value).operands());
        }
        self.spares.insert((value, route), spare);
    }

    fn save(&mut self, new: Val) -> Access {
        let function = &mut self.writer.function;
        let access = scratch(function.objects.push(ObjectInfo::new(Unit::Vector, 4, Role::Scratch)));
        self.writer.share_memory_in(&self.constructs);
        self.emit(Op::Store(access), [None, Some(new), None], Kind::Int);
        access
    }

    fn idlest_spare(&mut self, value: Val) -> Option<Route> {
        let cycles = |route: &Route| self.clocks[*route as usize].cycles;
        let routes = Route::BOTH.into_iter().filter(|&route| self.spare(value, route).is_some());
        let route = routes.min_by(|a, b| cycles(a).total_cmp(&cycles(b)))?;
        self.make_spare(value, route);
        Some(route)
    }

    fn fetch_again(&mut self, value: Val) -> Val {
        let route =
            self.idlest_spare(value).expect("a value that is overwritten before its last use has a spare");
        self.fetch(value, route)
    }

    fn fetch(&mut self, value: Val, route: Route) -> Val {
        match self.spare(value, route).expect("the route has a spare") {
            Spare::Source => self.repeat(value),
            Spare::Made(op, args) => self.emit(op, args, self.survey.inst(value).ty.kind),
        }
    }

    /// Copies an instruction of the old function into the new one.
    fn repeat(&mut self, value: Val) -> Val {
        let inst = self.survey.inst(value);
        let args = inst.args.map(|arg| arg.map(|arg| self.operand(arg)));
        if inst.ty.unit == Unit::Vector || matches!(inst.op, Op::Store(_)) {
            self.count(inst.op);
        }
        self.writer.copy(inst, args)
    }

    fn emit(&mut self, op: Op, args: Args, kind: Kind) -> Val {
        self.count(op);
        self.writer.vector(op, args, kind)
    }

    fn count(&mut self, op: Op) {
        let route = match op {
            Op::Load(_) | Op::Store(_) => Route::Memory,
            Op::Neighbour { .. } | Op::AnyLane => Route::Links,
            _ => return self.arithmetic += f32::from(matches!(op, Op::Word(_))),
        };
        let clock = &mut self.clocks[route as usize];
        clock.cycles = clock.cycles.max(self.arithmetic - SLACK) + clock.step;
    }

    fn hold(&mut self, value: Val, new: Val) {
        self.held[value] = Some((new, self.now()));
    }

    fn now(&self) -> usize {
        self.writer.function.insts.len()
    }

    fn is_here(&self, value: Val) -> bool {
        self.survey.block[value] == self.survey.block[self.position]
    }
}
