//! Matches rules against instructions, and builds their replacements.

use phizz_ir::{Block, Conversion, FloatConversion, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Node, Pattern, Rewriter, Rule, Term};
use crate::meter::allow;
use crate::optimize::fold::fold;
use crate::plant::{Bug, planted};

/// A list of rules. The first one that matches is applied.
#[derive(Default)]
pub struct Rules<'a> {
    rules: Vec<Rule<'a>>,
    /// The kind of the results of each operation that is at or just below the root of some rule.
    kinds: FxHashMap<Op, Kind>,
    /// The candidates for each kind of root.
    index: Vec<Vec<Candidate>>,
}

/// The left side of a rule, in one of the orders that its operands can commute to.
struct Candidate {
    from: Term,
    rule: usize,
    /// The kinds that the rule requires of its operands, and the fields of [`Kinds`] that it cares about.
    needs: Kinds,
    mask: Kinds,
    /// The types that the rule fixes by itself, for each class of its terms.
    types: Vec<Option<Type>>,
    /// Whether a match may fail to be [well typed](Found::is_well_typed).
    converts: bool,
}

/// A match: the rule, a value for each of its operands, and a type for each class of its terms.
pub struct Found<'r, 'a> {
    pub(super) rule: &'r Rule<'a>,
    pub(super) values: SmallVec<[Option<Value>; 4]>,
    pub(super) types: SmallVec<[Option<Type>; 4]>,
}

impl<'a> FromIterator<Rule<'a>> for Rules<'a> {
    fn from_iter<I: IntoIterator<Item = Rule<'a>>>(rules: I) -> Rules<'a> {
        let (rules, mut all) = (Vec::from_iter(rules), Rules::default());
        for (number, rule) in rules.iter().enumerate() {
            let types = Vec::from_iter(rule.domains.iter().map(|domain| domain.only()));
            let converts =
                [&rule.from, &rule.to].into_iter().chain(&rule.guard).any(has_conversion);
            for from in commuted(&rule.from) {
                let Node::Apply(op, arguments) = &from.node else { continue };
                let (root, mut needs, mut mask) = (all.add_kind(*op), 0, 0);
                for (index, argument) in arguments.iter().enumerate() {
                    let kind = match argument.node {
                        Node::Operand(operand) if !rule.operands[operand].is_constant => continue,
                        Node::Operand(_) | Node::Literal(_) => NUMBER,
                        Node::Apply(op, _) => all.add_kind(op),
                    };
                    needs |= field(index, kind);
                    mask |= field(index, Kind::MAX);
                }
                all.index[usize::from(root)].push(Candidate {
                    from,
                    rule: number,
                    needs,
                    mask,
                    types: types.clone(),
                    converts,
                });
            }
        }
        Rules { rules, ..all }
    }
}

fn has_conversion(term: &Term) -> bool {
    let Node::Apply(op, arguments) = &term.node else { return false };
    matches!(op, Op::Convert(_) | Op::FloatConvert(_)) || arguments.iter().any(has_conversion)
}

fn commuted(term: &Term) -> Vec<Term> {
    let Node::Apply(op, arguments) = &term.node else { return vec![term.clone()] };
    let mut lists = vec![Vec::new()];
    for choices in arguments.iter().map(commuted) {
        lists = lists
            .iter()
            .flat_map(|list: &Vec<Term>| {
                choices.iter().map(|last| [list, std::slice::from_ref(last)].concat())
            })
            .collect();
    }
    let both_orders = |list: Vec<Term>| {
        let swapped =
            op.swapped().map(|swapped| Node::Apply(swapped, list.iter().rev().cloned().collect()));
        [Node::Apply(*op, list)].into_iter().chain(swapped)
    };
    lists.into_iter().flat_map(both_orders).map(|node| Term { node, class: term.class }).collect()
}

fn producer(function: &Function, value: Value) -> Option<Inst> {
    let inst = function.definition(value)?;
    match function.op(inst) {
        Op::Phi if planted(Bug::LooksThroughPhi) => {
            function.definition(*function.operands(inst).last()?)
        }
        _ => Some(inst),
    }
}

/// The operation as a rule would write it. A division in a rule also matches the unchecked form.
fn written_op(function: &Function, inst: Inst) -> Op {
    match function.op(inst) {
        Op::DivideUnchecked(division) => Op::Divide(division),
        op => op,
    }
}

/// A cheap summary of an operand, which is enough to reject most rules without matching them. It is [`NUMBER`],
/// [`OTHER`], or the number that the rules have given to the operation that computes the operand.
type Kind = u16;

const NUMBER: Kind = Kind::MAX;
const OTHER: Kind = Kind::MAX - 1;

/// The kinds of an instruction's first four operands side by side, so that one comparison tests them all.
type Kinds = u64;

fn field(index: usize, kind: Kind) -> Kinds {
    Kinds::from(kind).unbounded_shl(Kind::BITS * index as u32)
}

impl<'a> Rules<'a> {
    fn add_kind(&mut self, op: Op) -> Kind {
        *self.kinds.entry(op).or_insert_with(|| {
            self.index.push(Vec::new());
            (self.index.len() - 1) as Kind
        })
    }

    fn kind_of(&self, function: &Function, value: Value) -> Kind {
        match producer(function, value) {
            Some(inst) => self.kinds.get(&written_op(function, inst)).copied().unwrap_or(OTHER),
            None if function.as_int(value).is_some() => NUMBER,
            None => OTHER,
        }
    }

    /// Finds the first rule that matches `inst`. `function` is mutable only so that constants can be
    /// added to it.
    pub fn find(&self, function: &mut Function, inst: Inst) -> Option<Found<'_, 'a>> {
        let candidates = &self.index[usize::from(*self.kinds.get(&written_op(function, inst))?)];
        let operands = function.data_operands(inst).iter().enumerate();
        let kinds: Kinds =
            operands.map(|(index, &it)| field(index, self.kind_of(function, it))).sum();
        let may_match = |candidate: &&Candidate| kinds & candidate.mask == candidate.needs;
        candidates.iter().filter(may_match).find_map(
            |Candidate { from, rule, types, converts, .. }| {
                let rule = &self.rules[*rule];
                let mut found = Found {
                    rule,
                    values: smallvec![None; rule.operands.len()],
                    types: SmallVec::from_slice(types),
                };
                let is_met = |guard: &Term, found: &Found<'_, '_>, function: &mut Function| {
                    found.emit(function, None, guard).and_then(|truth| function.as_int(truth))
                        == Some(1)
                };
                let applies = found.matches(function, from, function.result(inst))
                    && (!converts || found.is_well_typed())
                    && rule.guard.as_ref().is_none_or(|guard| is_met(guard, &found, function));
                applies.then_some(found)
            },
        )
    }
}

impl Pattern for Rules<'static> {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let Some((found, block)) =
            self.find(rewriter.function, inst).zip(rewriter.function.block_of(inst))
        else {
            return false;
        };
        if !allow(found.rule.name) {
            return false;
        }
        let value = found.build(rewriter.function, block);
        if let (Node::Apply(..), Some(label)) = (
            &found.rule.to.node,
            rewriter.function.label(rewriter.function.result(inst)).map(str::to_owned),
        ) {
            rewriter.function.name_value(value, &label);
        }
        rewriter.replace(inst, value);
        true
    }
}

impl Found<'_, '_> {
    /// Appends the replacement to `block`, and returns its value.
    pub fn build(&self, function: &mut Function, block: Block) -> Value {
        self.emit(function, Some(block), &self.rule.to)
            .expect("a block has room for what does not fold")
    }

    fn matches(&mut self, function: &Function, term: &Term, value: Value) -> bool {
        let ty = function.ty(value);
        self.rule.domains[term.class].contains(ty)
            && *self.types[term.class].get_or_insert(ty) == ty
            && match &term.node {
                &Node::Operand(index) => {
                    (!self.rule.operands[index].is_constant || function.as_int(value).is_some())
                        && *self.values[index].get_or_insert(value) == value
                }
                Node::Literal(literal) => function.as_int(value) == Some(literal.bits(ty)),
                Node::Apply(op, arguments) => producer(function, value).is_some_and(|inst| {
                    written_op(function, inst) == *op
                        && arguments
                            .iter()
                            .zip(function.operands(inst))
                            .all(|(argument, &operand)| self.matches(function, argument, operand))
                }),
            }
    }

    pub(super) fn ty(&self, term: &Term) -> Type {
        self.types[term.class].expect("the left side decides every type")
    }

    /// Whether each extension widens, and each truncation narrows.
    pub(super) fn is_well_typed(&self) -> bool {
        let mut pending: SmallVec<[&Term; 8]> =
            [&self.rule.from, &self.rule.to].into_iter().chain(&self.rule.guard).collect();
        while let Some(term) = pending.pop() {
            let Node::Apply(op, arguments) = &term.node else { continue };
            let (from, to) = (self.ty(&arguments[0]).width(), self.ty(term).width());
            let is_right_way = match *op {
                Op::Convert(Conversion::Trunc) | Op::FloatConvert(FloatConversion::Narrow) => {
                    from > to
                }
                Op::Convert(_) | Op::FloatConvert(FloatConversion::Extend) => from < to,
                _ => true,
            };
            if !is_right_way {
                return false;
            }
            pending.extend(arguments);
        }
        true
    }

    /// Returns the value of `term`. Constant parts are folded, and the rest is appended to `block`.
    /// Without a block, a term that does not fold gives `None`.
    pub(super) fn emit(
        &self,
        function: &mut Function,
        block: Option<Block>,
        term: &Term,
    ) -> Option<Value> {
        let ty = self.ty(term);
        let (op, arguments) = match &term.node {
            &Node::Operand(index) => return self.values[index],
            Node::Literal(literal) => return Some(function.int(ty, literal.bits(ty))),
            Node::Apply(op, arguments) => (*op, arguments),
        };
        let mut operands: SmallVec<[Value; 3]> = SmallVec::new();
        let mut constants: SmallVec<[u128; 3]> = SmallVec::new();
        for argument in arguments {
            let operand = self.emit(function, block, argument)?;
            operands.push(operand);
            if let Some(bits) = function.as_int(operand) {
                constants.push(bits);
            }
        }
        if constants.len() == operands.len()
            && let Some(bits) = fold(op, function.ty(operands[0]), ty, &constants)
        {
            return Some(function.int(ty, bits));
        }
        let (block, result) = (block?, function.add_value(ty));
        function.append(
            block,
            if let Op::Divide(division) = op { Op::DivideUnchecked(division) } else { op },
            &operands,
            &[result],
        );
        Some(result)
    }
}
