//! `rewrite`: folds constants, applies algebraic rules, and removes dead operations.
//!
//! The framework follows MLIR and xDSL. A [`Pattern`] looks at one instruction and may replace it,
//! [`Greedy`] tries several patterns in turn, and [`walk`] offers them every instruction.
//!
//! Most patterns are [`Rules`], which are written as text in the language of `docs/rules.md`. They are
//! sound because Z3 proves the same text that is matched. A user's file of rules is read in the same
//! way as the built-in ones.

mod floats;
mod matching;
mod negated_quotient;
mod obligation;
mod parse;
mod walker;

use floats::{ExactReciprocal, ExactRoundTrip};
pub use matching::{Found, Rules};
use negated_quotient::NegatedQuotient;
pub use obligation::Unknowns;
use phizz_ir::{Effect, Function, Inst, Op, Type};
pub use walker::{Direction, Greedy, Pattern, Rewriter, walk};

use crate::analysis::Analyses;
use crate::meter::{self, allow};
use crate::optimize::fold::folded;
use crate::optimize::fold_floats;
use crate::plant::Plants;

crate::rewrite_kinds! {
    CONSTANT_FOLDING "constant folding";
    DEAD_OPERATION "dead operation";
    EXACT_RECIPROCAL "exact reciprocal";
    EXACT_ROUND_TRIP "exact round trip";
}

/// The rules of the `rewrite` pass. Those in the first file build no instruction, so construction can
/// use them too.
const BUILT_IN: [&str; 5] = [
    include_str!("identities.rules"),
    include_str!("combining.rules"),
    include_str!("comparisons.rules"),
    include_str!("strength.rules"),
    include_str!("floats.rules"),
];
/// Wrong rules, each named after its planted bug.
const PLANTED: &str = include_str!("planted.rules");

/// A limit on sweeps, because two rules that undo each other would never finish.
const MOST_SWEEPS: usize = 4;
/// No sweep starts once the function has grown by this factor, because a rule may build what it
/// matches.
const MOST_GROWTH: usize = 4;

struct RuleSets {
    identities: Rules<'static>,
    all: Rules<'static>,
}

thread_local! {
    // These are per thread, because a fork could catch a process-wide copy half initialized.
    static RULE_SETS: RuleSets = RuleSets {
        identities: Rules::from_iter(read(BUILT_IN[0])),
        all: Rules::from_iter(built_in_rules()),
    };
}

fn read(text: &'static str) -> Vec<Rule<'static>> {
    Rule::parse_all(text).expect("the built-in rules are well formed")
}

/// A rule that rewrites `from` to `to`, provided that `guard` holds of the matched constants.
#[derive(Clone)]
pub struct Rule<'a> {
    pub name: &'a str,
    from: Term,
    guard: Option<Term>,
    to: Term,
    /// Its variables and constants, by number.
    operands: Vec<Operand<'a>>,
    /// The types that each class of terms may have.
    domains: Vec<Domain>,
}

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Only(Type),
    Integers,
    /// Those of [`FLOATS`].
    Floats,
}

/// The floats that rules apply to. Constants of the other kinds are not folded.
const FLOATS: [Type; 2] = [Type::F32, Type::F64];

impl Domain {
    fn contains(self, ty: Type) -> bool {
        match self {
            Domain::Only(only) => ty == only,
            Domain::Integers => ty.is_int(),
            Domain::Floats => FLOATS.contains(&ty),
        }
    }

    fn only(self) -> Option<Type> {
        if let Domain::Only(ty) = self { Some(ty) } else { None }
    }
}

#[derive(Clone, Copy)]
struct Operand<'a> {
    name: &'a str,
    class: usize,
    is_constant: bool,
}

#[derive(Clone)]
struct Term {
    node: Node,
    /// Terms of one class have one type.
    class: usize,
}

#[derive(Clone)]
enum Node {
    Operand(usize),
    Literal(Literal),
    Apply(Op, Vec<Term>),
}

/// A number in a rule. It is truncated or rounded to the type that it is used at.
#[derive(Clone, Copy)]
enum Literal {
    Number(i128),
    Float(f64),
    Min,
    Max,
    Width,
}

impl Literal {
    fn bits(self, ty: Type) -> u128 {
        match self {
            Literal::Number(number) => number as u128 & ty.mask(),
            Literal::Float(number) => {
                fold_floats::bits(ty, number).expect("it is a float's number")
            }
            Literal::Min => ty.mask() / 2 + 1,
            Literal::Max => ty.mask() / 2,
            Literal::Width => ty.width().into(),
        }
    }
}

pub fn built_in_rules() -> Vec<Rule<'static>> {
    BUILT_IN.into_iter().flat_map(read).collect()
}

pub(crate) fn with_identities<T>(work: impl FnOnce(&Rules<'static>) -> T) -> T {
    RULE_SETS.with(|sets| work(&sets.identities))
}

pub(crate) fn kinds() -> Vec<meter::RewriteKind> {
    REWRITE_KINDS
        .iter()
        .copied()
        .chain(built_in_rules().into_iter().map(|rule| rule.name))
        .collect()
}

/// The `rewrite` pass.
pub(crate) fn run(function: &mut Function, analyses: &mut Analyses) {
    let mistakes = Plants::current()
        .iter()
        .flat_map(|bug| read(PLANTED).into_iter().filter(move |rule| rule.name == bug.info().name));
    RULE_SETS.with(|sets| {
        let mistakes: Rules<'static> = mistakes.collect();
        let all =
            Greedy(&[&mistakes, &sets.all, &ExactReciprocal, &ExactRoundTrip, &NegatedQuotient]);
        simplify(function, analyses, &all)
    });
}

/// Folds constants and applies `pattern` in a few sweeps, and removes what that leaves unused.
pub fn simplify(function: &mut Function, analyses: &mut Analyses, pattern: &dyn Pattern) {
    let dominators = analyses.dominators(function.cfg());
    let (all, size) = (Greedy(&[&ConstantFolding, pattern]), function.inst_capacity());
    for _ in 0..MOST_SWEEPS {
        if !walk(function, &dominators, &all, Direction::Forward)
            || function.inst_capacity() > MOST_GROWTH * size
        {
            break;
        }
    }
    walk(function, &dominators, &DeadOperations, Direction::Reverse);
}

/// Folds an operation on constants. This is Rust code and not a rule, so it is tested against the
/// interpreter instead of being proved.
pub struct ConstantFolding;

impl Pattern for ConstantFolding {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let constant = folded(rewriter.function, inst).filter(|_| allow(CONSTANT_FOLDING));
        constant.inspect(|&constant| rewriter.replace(inst, constant)).is_some()
    }
}

/// Removes an unused operation, unless it can trap or has another effect.
pub struct DeadOperations;

impl Pattern for DeadOperations {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let function = &*rewriter.function;
        let is_dead =
            matches!(function.op(inst).effect(), Effect::None | Effect::Pinned | Effect::Reads)
                && matches!(function.data_results(inst), &[result] if !rewriter.is_used(result));
        (is_dead && allow(DEAD_OPERATION)).then(|| rewriter.erase(inst)).is_some()
    }
}
