//! Encodes terms as bit-vector formulas for Z3. The semantics are written out again here, and tests
//! compare them with the interpreter's.
//!
//! An unknown value means one thing in LLVM IR and another in the other formats, so there are two
//! encodings: [sets] for LLVM and [masks] for the rest. In both, a memory is a chain of stores over
//! uninterpreted functions, so no query needs the theory of arrays.

mod arithmetic;
mod choosing;
mod floats;
mod layout;
mod masks;
mod pick;
mod provenance;
mod reading;
mod sets;

pub(super) use choosing::Choosing;
pub(super) use floats::{Rounding, cost_of_rounding};
pub(super) use layout::region_of;
use phizz_ir::Semantics;
use z3::ast::{BV, Bool, Dynamic};
use z3::{FuncDecl, Sort};

use super::solver::Question;
use super::term::Terms;

pub(super) struct Query {
    /// Asserts that the facts hold and the goal does not.
    pub(super) formula: Bool,
    /// The bits of each term that was asked about, if it is part of the formula.
    pub(super) wanted: Vec<Option<BV>>,
}

/// Builds the query, or returns `None` if it would use up the `picks` that are left.
pub(super) fn encode(terms: &Terms, question: &Question<'_>, picks: &mut u32) -> Option<Query> {
    let Question { facts, goal, .. } = *question;
    let all = terms.reachable(facts.iter().copied().chain(goal), |_| true);
    if terms.semantics == Semantics::Llvm {
        sets::encode(terms, &all, question, picks)
    } else {
        Some(masks::encode(terms, &all, question))
    }
}

/// Applies the uninterpreted function called `name`.
fn apply(name: impl Into<String>, arguments: &[&BV], width: u32) -> BV {
    let domain: Vec<Sort> =
        arguments.iter().map(|argument| Sort::bitvector(argument.get_size())).collect();
    let function =
        FuncDecl::new(name.into(), &domain.iter().collect::<Vec<_>>(), &Sort::bitvector(width));
    let arguments: Vec<&dyn z3::ast::Ast> =
        arguments.iter().map(|&argument| argument as _).collect();
    Dynamic::as_bv(&function.apply(&arguments)).expect("its range is bit-vectors")
}

/// The byte of `bits` at `offset`, counting from the least significant.
fn byte_at(bits: &BV, offset: &BV) -> BV {
    let width = bits.get_size().next_multiple_of(8);
    let whole = bits.zero_ext(width - bits.get_size());
    if width == 8 {
        return whole;
    }
    whole.bvlshr(offset.extract(3, 0).concat(number(0, 3)).zero_ext(width - 7)).extract(7, 0)
}

/// Joins `bytes` in little-endian order, and keeps the low `width` bits.
fn joined(bytes: impl Iterator<Item = BV>, width: u32) -> BV {
    bytes.reduce(|low, high| high.concat(low)).expect("a value has a byte").extract(width - 1, 0)
}

fn number(bits: u128, width: u32) -> BV {
    match width.checked_sub(64) {
        Some(high @ 1..) => {
            BV::from_u64((bits >> 64) as u64, high).concat(BV::from_u64(bits as u64, 64))
        }
        _ => BV::from_u64(bits as u64, width),
    }
}

fn ones(width: u32) -> BV {
    number(u128::MAX, width)
}

fn is_zero(bits: &BV) -> Bool {
    bits.eq(number(0, bits.get_size()))
}

fn bit(holds: &Bool) -> BV {
    holds.ite(&number(1, 1), &number(0, 1))
}
