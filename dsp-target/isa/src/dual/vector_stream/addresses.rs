//! Translates the SU's arithmetic to the VU's address registers.
//!
//! These only add and subtract, and no value can pass to them from the lanes. So each needed multiple of a scalar is
//! kept in a register of its own (strength reduction). Any other value is chosen by jumps on what the lanes compute.

use codegen::mir::Operand::{self, Int};
use codegen::mir::{Guard, Node, Op, Reg};

use super::lanes::in_lanes;
use super::{Obstacle, Thrift, Translator, VectorRole};
use crate::isa::{ADDRESSES, MASKS, VECTORS};

/// A minimum or a select with more possible values than this picks an operand, not a value from a list.
const MOST_LISTED_CHOICES: usize = 3;

/// A scalar with more values than this is looked up only once.
const MOST_REPEATED: usize = 4;

/// Address registers, each with the multiple of a scalar that it is to hold.
type Multiples = [(Reg, i32)];

impl Translator<'_> {
    /// Computes multiples of the result of `op`, its guard aside.
    pub(super) fn multiples(&mut self, op: &Op, multiples: &Multiples) -> Result<(), Obstacle> {
        let (values, mnemonic) = (&self.planner.values, self.isa.mnemonic(op));
        let few = values.few(op.dests[0]);
        let has_simple_terms = few.is_none() || op.reads().all(|reg| values.few(reg).is_some());
        let is_choice = ["min", "max", "minu", "maxu", "sel"].contains(&mnemonic);
        match (self.terms(op), op.address, multiples) {
            (_, Some(address), &[(dest, 1)]) if mnemonic == "add:address" => {
                let address = self.address(address);
                self.point(dest, address);
            }
            (Some(terms), ..) if has_simple_terms => {
                multiples.iter().for_each(|&(dest, factor)| self.sum(dest, &terms, factor));
            }
            _ if is_choice && few.as_ref().is_none_or(|few| few.len() > MOST_LISTED_CHOICES) => {
                self.choose(op, multiples);
            }
            _ => {
                let lanes = Operand::Reg(in_lanes(self, op).ok_or(mnemonic)?);
                match few {
                    Some(few) => self.look_up(lanes, &few, multiples),
                    None => self.bit_by_bit(lanes, multiples),
                }
            }
        }
        Ok(())
    }

    /// Recomputes a multiple of a scalar into a new register, if the stream must save address registers.
    pub(super) fn look_up_again(&mut self, reg: Reg, factor: i32) -> Option<Reg> {
        let is_due = self.thrift == Thrift::AddressRegisters && !self.is_in_innermost_loop;
        let few = is_due.then(|| self.planner.values.few(reg))?.filter(|few| few.len() <= MOST_REPEATED)?;
        let (lanes, dest) = (self.name(reg, VectorRole::Lanes), self.add(ADDRESSES));
        self.look_up(Operand::Reg(lanes), &few, &[(dest, factor)]);
        Some(dest)
    }

    /// The result as a sum of operands, each times a constant.
    fn terms(&self, op: &Op) -> Option<Vec<(Operand, i32)>> {
        let constant = |operand| self.planner.values.constant(operand);
        let product = |a, b| constant(b).map(|factor| (a, factor)).or_else(|| Some((b, constant(a)?)));
        let terms = match (self.isa.mnemonic(op), &op.sources[..]) {
            ("mov", &[a]) => vec![(a, 1)],
            ("not", &[a]) => vec![(a, -1), (Int(-1), 1)],
            ("add", &[a, b]) => vec![(a, 1), (b, 1)],
            ("sub", &[a, b]) => vec![(a, 1), (b, -1)],
            ("shl", &[a, b]) => vec![(a, 1_i32.checked_shl(constant(b)?.cast_unsigned())?)],
            ("mul", &[a, b]) => vec![product(a, b)?],
            ("mad", &[a, b, c]) => vec![product(a, b)?, (c, 1)],
            _ => return None,
        };
        Some(terms)
    }

    fn sum(&mut self, dest: Reg, terms: &[(Operand, i32)], factor: i32) {
        let (mut constant, mut variables) = (0_i32, Vec::new());
        for &(term, own) in terms {
            match (self.planner.values.constant(term), own.wrapping_mul(factor)) {
                (Some(value), factor) => constant = constant.wrapping_add(value.wrapping_mul(factor)),
                (None, factor) => variables.push((factor < 0, term, factor.wrapping_abs())),
            }
        }
        variables.sort_by_key(|&(is_negative, ..)| is_negative);
        let total = variables.into_iter().fold(Int(constant), |total, (is_negative, term, factor)| {
            match (total, is_negative, self.operand(term, VectorRole::Address(factor))) {
                (Int(0), false, term) => term,
                (_, false, term) => Operand::Reg(self.compute("aadd", ADDRESSES, &[term, total])),
                (_, true, term) => Operand::Reg(self.compute("asub", ADDRESSES, &[total, term])),
            }
        });
        self.emit("amov", dest, &[total]);
    }

    fn take(&mut self, operand: Operand, multiples: &Multiples) {
        multiples.iter().for_each(|&(dest, factor)| self.sum(dest, &[(operand, 1)], factor));
    }

    /// A taken jump is slow, so the rarer operand takes it.
    fn choose(&mut self, op: &Op, multiples: &Multiples) {
        let (mnemonic, pair) = (self.isa.mnemonic(op), &op.sources[op.sources.len() - 2..]);
        let takes_first = if mnemonic == "sel" {
            self.operand(op.sources[0], VectorRole::Test).reg().expect("a selection is by a register")
        } else {
            let compare = if mnemonic.starts_with("min") { "vle" } else { "vge" };
            let sign = if mnemonic.ends_with('u') { "u" } else { "i" };
            let lanes = [pair[0], pair[1]].map(|operand| self.operand(operand, VectorRole::Lanes));
            self.compute(&format!("{compare}.{sign}32"), MASKS, &lanes)
        };
        let values = &self.planner.values;
        let is_rare = |operand| {
            let (constant, results) =
                (values.constant(operand), values.series(op.dests[0]).unwrap_or_default());
            constant.map(|constant| {
                2 * results.iter().filter(|&&result| result == constant).count() <= results.len()
            })
        };
        let is_first_rare = is_rare(pair[0]).or(is_rare(pair[1]).map(|is_rare| !is_rare)).unwrap_or(false);
        self.take(pair[usize::from(!is_first_rare)], multiples);
        let condition = Guard { reg: takes_first, negated: is_first_rare };
        self.only_if(condition, |this| this.take(pair[usize::from(is_first_rare)], multiples));
    }

    /// Tries the values in turn. Only the last takes no jump.
    fn look_up(&mut self, lanes: Operand, values: &[i32], multiples: &Multiples) {
        self.take(Int(values[0]), multiples);
        if values.len() > 1 {
            let differs = self.compute("vne.32", MASKS, &[lanes, Int(values[0])]);
            let condition = Guard { reg: differs, negated: false };
            self.only_if(condition, |this| this.look_up(lanes, &values[1..], multiples));
        }
    }

    /// Adds up the weights of the bits that are set, from the lowest to the highest of them.
    fn bit_by_bit(&mut self, lanes: Operand, multiples: &Multiples) {
        let (rest, origin) = (self.compute("vmov.32", VECTORS, &[lanes]), self.origin);
        self.take(Int(0), multiples);
        let weight = |&(dest, factor): &(Reg, i32)| [dest, self.compute("amov", ADDRESSES, &[Int(factor)])];
        let weights: Vec<[Reg; 2]> = multiples.iter().map(weight).collect();
        let body = self.apart(|this| {
            let lowest = this.compute("vand.32", VECTORS, &[Operand::Reg(rest), Int(1)]);
            let is_set = this.compute("vne.32", MASKS, &[Operand::Reg(lowest), Int(0)]);
            this.only_if(Guard { reg: is_set, negated: false }, |this| {
                weights.iter().for_each(|pair| this.emit("aadd", pair[0], &pair.map(Operand::Reg)));
            });
            weights.iter().for_each(|&[_, weight]| this.emit("aadd", weight, &[Operand::Reg(weight); 2]));
            this.emit("vshr.u32", rest, &[Operand::Reg(rest), Int(1)]);
            let is_left = this.compute("vne.32", MASKS, &[Operand::Reg(rest), Int(0)]);
            this.output.push(Node::Break { condition: Some(Guard { reg: is_left, negated: true }), origin });
        });
        self.output.push(Node::Loop { body, origin });
    }
}
