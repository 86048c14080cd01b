//! Rewrites what a target cannot do in one nest in terms of what every target can: element-wise stages, reads of
//! neighbours, gathers, reductions and loops. The planner then makes nests of those like any other code.
//!
//! | Rewrite | Module |
//! |---|---|
//! | Scans, recurrences, scatters, histograms, regions and single pixels, where the target has no routine | `routines` |
//! | Shifts that can go far, border rules of gathers, and gathers that can be made one axis at a time | `gathers` |
//! | Wide templates, as filters down the columns and then along the rows | `templates` |
//! | Erosions and dilations by discs, as chains of short steps | `chords` |
//! | Templates that are too large for a kernel, where the target slides no window | `taps` |
//! | Distance transforms from both ends of a line, as one after the other | `envelopes` |
//! | Reductions that follow from a histogram, or from what a routine finds on the way | `summaries` |
//! | A loop that gives both images and scalars, as one loop for each (loop fission) | This one |

mod chords;
mod envelopes;
mod gathers;
mod routines;
mod summaries;
mod taps;
mod templates;

use ir::build::{Rebuild, Rewrite, TemplateRead};
use ir::taps::is_too_large;
use ir::{Definitions, Filter, InstKind, Kind, Loop, Module, Op, Pass, Passes, Value};
use rustc_hash::FxHashMap;

use crate::access::Accesses;
use crate::facts::Facts;
use crate::nest::{Direction, Routine};
use crate::sliding::SlidingWindow;
use crate::space::{PerAxis, Point};
use crate::target::{Target, support};

/// Gives no module if nothing needs rewriting.
pub(crate) fn expand(facts: &Facts, target: &dyn Target, passes: &Passes) -> Option<Module> {
    let accesses = Accesses { facts, target, passes: *passes };
    let mut expander = Expander { facts, answers: summaries::find(&accesses), accesses };
    let is_needed = !expander.answers.is_empty()
        || facts.module.body.any(&|inst| match inst {
            InstKind::Eval { dest, op } => {
                expander.lacks(*dest, op)
                    || expander.needs_folding(op)
                    || expander.opposite_envelopes(op).is_some()
                    || expander.separable(op).is_some()
                    || expander.template_form(op).is_some()
            }
            InstKind::Loop(looped) => expander.needs_fission(looped) || expander.lacks_recurrence(looped),
            _ => false,
        });
    is_needed.then(|| {
        let mut module = facts.module.clone();
        ir::rewrite(&mut module, passes, &mut expander);
        module
    })
}

pub(crate) fn lacks_routines(facts: &Facts, target: &dyn Target, passes: &Passes) -> bool {
    let expander = Expander {
        facts,
        answers: FxHashMap::default(),
        accesses: Accesses { facts, target, passes: *passes },
    };
    facts.module.body.any(&|inst| matches!(inst, InstKind::Eval { dest, op } if expander.lacks(*dest, op)))
}

struct Expander<'a> {
    facts: &'a Facts<'a>,
    accesses: Accesses<'a>,
    answers: FxHashMap<Value, summaries::Answer>,
}

enum TemplateForm {
    Columns,
    Chords(Vec<Point>),
    Loops,
}

impl Expander<'_> {
    /// How a template is rewritten, unless it stays one stage.
    fn template_form(&self, op: &Op) -> Option<TemplateForm> {
        let &Op::Template { filter, source, ref taps, border } = op else { return None };
        let Accesses { facts, target, passes } = self.accesses;
        let kind = facts.module.values[source].ty.kind;
        let range = facts.ranges[source].union(facts.ranges[border.constant().unwrap_or(source)]);
        let is_extreme = matches!(filter, Filter::Min | Filter::Max);
        let is_too_large = is_too_large(filter, taps, kind) && (is_extreme || kind != Kind::Float);
        if self.splits_template(op) {
            Some(TemplateForm::Columns)
        } else if is_extreme
            && passes.enabled(Pass::PlanTemplates)
            && let Some(corners) = chords::corners(taps)
        {
            Some(TemplateForm::Chords(corners))
        } else {
            let slides = || {
                SlidingWindow::of(
                    |size, window| target.slides(size, window),
                    &passes,
                    (filter, taps),
                    (facts.size(source), kind, range),
                )
            };
            (is_too_large && slides().is_none()).then_some(TemplateForm::Loops)
        }
    }

    fn has(&self, routine: Routine) -> bool {
        support(self.accesses.target, routine, &self.accesses.passes).is_some()
    }

    fn lacks(&self, dest: Value, op: &Op) -> bool {
        self.accesses.routine(dest, op).is_some_and(|routine| !self.has(routine))
    }

    /// A loop on registers runs once for every few pixels, so its scalar results need a loop of their own.
    fn needs_fission(&self, looped: &Loop) -> bool {
        let Accesses { facts, target, passes } = self.accesses;
        let used =
            || looped.carried.iter().map(|carried| carried.result).filter(|&it| facts.use_count(it) > 0);
        passes.enabled(Pass::FuseLoops)
            && used().any(|result| facts.is_image(result))
            && used().any(|result| !facts.is_image(result))
            && looped.is_pointwise(facts)
            && target.pixel_loop(facts, looped).is_some()
    }

    fn lacks_recurrence(&self, looped: &Loop) -> bool {
        let Accesses { facts, target, passes } = self.accesses;
        looped.is_recurrence()
            && (passes.uses_generic_routines()
                || !looped.has_pointwise_body(facts)
                || !target.runs_recurrence(facts, looped))
    }
}

impl Rewrite for Expander<'_> {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        if let (Some(answer), &Op::Reduce { combine, .. }) = (self.answers.get(&dest), op) {
            let result = answer.build(self.facts, rebuild, combine);
            return Some(rebuild.new.clamp(result, self.facts.ranges[dest]));
        }
        if let Some((first, second)) = self.opposite_envelopes(op) {
            return Some(envelopes::chained(rebuild, first, second));
        }
        let (is_lacking, copy, builder) = (self.lacks(dest, op), rebuild.copy_of(op), &mut rebuild.new);
        let result = match copy {
            Op::Shift { .. } => self.shift(builder, op, copy, is_lacking),
            Op::At { source, x, y, border } => {
                self.at(builder, op, source, PerAxis::new(x, y), border, is_lacking)
            }
            Op::Template { filter, source, taps, border } if let Some(form) = self.template_form(op) => {
                let read = TemplateRead { source, taps, border };
                let result = match form {
                    TemplateForm::Columns => templates::rewrite(
                        builder,
                        filter,
                        source,
                        &read.taps,
                        border,
                        self.demanded(filter, dest),
                    ),
                    TemplateForm::Chords(corners) => chords::by_chords(builder, filter, &read, &corners),
                    TemplateForm::Loops => {
                        let result = taps::by_loops(builder, filter, &read);
                        builder.clamp(result, self.facts.ranges[dest])
                    }
                };
                builder.image(result, self.facts.size(dest))
            }
            _ if !is_lacking => return None,
            Op::Scan { combine, source, axis, backward } => {
                self.scan(builder, combine, Direction { axis, backward }, source)
            }
            Op::Histogram { combine, source, bins, weight } => {
                self.histogram(builder, combine, source, bins, weight, self.facts.ranges[dest])
            }
            Op::Scatter { combine, value, x, y } => {
                self.scatter(builder, combine, value, PerAxis::new(x, y), dest)
            }
            Op::Reshape(table) if self.facts.is_image(dest) => {
                let index = builder.pixel_number(self.facts.size(dest));
                builder.index(table, index)
            }
            Op::Reshape(source) => self.table_of(builder, source, dest),
            Op::Grow { seed, allowed, diagonal } => routines::grow(builder, seed, allowed, diagonal),
            Op::Label { mask, diagonal } => self.label(builder, mask, diagonal),
            _ => unreachable!("`{op}` needs no routine"),
        };
        // Later code may rely on the range that the operation had, which analysis cannot find in its expansion.
        Some(if is_lacking { builder.clamp(result, self.facts.ranges[dest]) } else { result })
    }

    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        if self.lacks_recurrence(looped) {
            return Some(self.recurrence(rebuild, looped));
        }
        // Dead-code elimination then strips each copy of what only the other gives.
        let [images, scalars] =
            self.needs_fission(looped).then(|| [(); 2].map(|()| rebuild.copy_loop(self, looped, 1)))?;
        let result = |(place, carried): (usize, &ir::Carried)| {
            if self.facts.is_image(carried.result) { images[place] } else { scalars[place] }
        };
        Some(looped.carried.iter().enumerate().map(result).collect())
    }
}
