//! Summarizes what a pass did to a program, without names, numbers or widths, as in `ashr to lshr`.
//!
//! The instructions before and after are paired by name and operation, and then by operation alone, so
//! renaming and reordering do not count. Whatever is left unpaired was removed or added. On a reduced
//! case the pass does little besides its mistake, so the summary tells one bug of a pass from another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use phizz_ir::{
    Block, Constant, Derived, Effect, Flags, Form, Function, Inst, Module, Op, Operation, Type,
    Value, VectorOp,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::circumstances::circumstances;
use crate::{Failure, Input};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diff {
    /// Each change, with the name of the operation that it affects.
    changes: BTreeSet<(Change, String)>,
    /// The operations that compute the operands of what was changed.
    context: BTreeSet<String>,
    /// The operations with flags that the pass introduced, as opposed to those that it kept.
    promising: BTreeSet<String>,
    /// Whether the program is one function that never branches.
    is_straight: bool,
    /// What is unusual in the types and numbers of a program that a back end was given.
    #[serde(default)]
    circumstances: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    Removed,
    Added,
    SwappedOperands,
    OtherConstant,
    OtherOperand,
    OtherTargets,
    Moved,
    /// Neither this nor `OtherData` names an operation.
    UndefToPoison,
    OtherData,
    /// No instruction differs. The text says what the program does that has become undefined.
    Forbidden,
    /// The program contains this operation. It is used when the subject runs programs instead of editing
    /// them.
    Ran,
}

/// An instruction, described so that it can be compared across an edit.
struct Node<'a> {
    function: &'a Function,
    inst: Inst,
    op: Op,
    block: String,
    /// Its result's name, or else its block's.
    name: String,
    operands: Vec<Operand>,
    targets: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    /// The index of a node, and the index of one of its results.
    Result(usize, usize),
    Param(usize),
    /// A variable that is assigned more than once, and so is identified by its name.
    Variable(String),
    Number(u128),
    Undef,
    Poison,
    Other(String),
}

/// Whether passes add and remove `op` routinely whenever they change control flow, or make vectors.
fn is_plumbing(op: Op) -> bool {
    matches!(
        op,
        Op::Jump
            | Op::Phi
            | Op::Copy
            | Op::Sync
            | Op::Return
            | Op::Unreachable
            | Op::Pi(_)
            | Op::Derived(Derived::Noundef)
            | Op::Vector(VectorOp::Build | VectorOp::Splat | VectorOp::Extract | VectorOp::Insert)
    )
}

fn value_name(function: &Function, value: Value) -> String {
    function.label(value).map_or_else(|| value.to_string(), str::to_owned)
}

fn block_name(function: &Function, block: Block) -> String {
    function.block_label(block).map_or_else(|| block.to_string(), str::to_owned)
}

fn nodes(module: &Module) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    for function in module.functions.values() {
        let (cfg, assignments) = (function.cfg(), function.assignments());
        let params = function.params().iter().enumerate();
        let mut sources: FxHashMap<Value, Operand> =
            params.map(|(index, &param)| (param, Operand::Param(index))).collect();
        for (node, inst) in (nodes.len()..).zip(function.insts()) {
            let results = function.results(inst).iter().enumerate();
            sources.extend(results.map(|(index, &result)| (result, Operand::Result(node, index))));
        }
        let operand = |&value: &Value| match (function.as_constant(value), sources.get(&value)) {
            (Some(Constant::Int(bits)), _) => Operand::Number(bits),
            (Some(Constant::Symbol(symbol)), _) => Operand::Other(module.name(symbol).to_string()),
            // Slots are not told apart, because they are renumbered when one is removed.
            (Some(Constant::Slot(_)), _) => Operand::Other(String::new()),
            (Some(Constant::Poison), _) => Operand::Poison,
            (Some(_), _) => Operand::Undef,
            (None, Some(source)) if assignments[value] <= 1 => source.clone(),
            (None, _) => Operand::Variable(value_name(function, value)),
        };
        for inst in function.insts() {
            let (op, block) = (function.op(inst), function.block_of(inst));
            let block = block.expect("it was found in a block");
            let mut operands: Vec<Operand> = function.operands(inst).iter().map(operand).collect();
            if op == Op::Phi {
                let sources = cfg.predecessors(block).map(|source| block_name(function, source));
                let mut inputs = Vec::from_iter(sources.zip(operands));
                inputs.sort();
                operands = inputs.into_iter().map(|(_, input)| input).collect();
            }
            let targets = cfg.successors(block).filter(|_| op.is_terminator());
            let result = function.data_results(inst).first();
            nodes.push(Node {
                function,
                inst,
                op,
                block: block_name(function, block),
                name: result.map_or(block_name(function, block), |&own| value_name(function, own)),
                operands,
                targets: targets.map(|target| block_name(function, target)).collect(),
            });
        }
    }
    nodes
}

/// For each node of `after`, finds the node of `before` that corresponds to it.
fn pair(before: &[Node<'_>], after: &[Node<'_>]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; after.len()], vec![false; before.len()]);
    // Each round uses a weaker key. The first includes operands, so that the other stores of a block stay
    // paired when one is removed.
    let keys: [fn(&Node<'_>) -> String; 4] = [
        |node| {
            let operands = node.function.operands(node.inst).iter().zip(&node.operands);
            let names = operands.map(|(&value, operand)| match operand {
                Operand::Number(bits) => bits.to_string(),
                Operand::Other(name) => name.clone(),
                _ => value_name(node.function, value),
            });
            format!("{} {} {}", node.function.name, node.name, Vec::from_iter(names).join(" "))
        },
        |node| format!("{} {}", node.function.name, node.name),
        |node| node.function.name.to_string(),
        |_| String::new(),
    ];
    for key in keys {
        let mut free: FxHashMap<(Op, String), VecDeque<usize>> = FxHashMap::default();
        for (index, node) in before.iter().enumerate().filter(|&(index, _)| !is_taken[index]) {
            free.entry((node.op, key(node))).or_default().push_back(index);
        }
        for (node, partner) in after.iter().zip(&mut partners).filter(|(_, own)| own.is_none()) {
            *partner = free.get_mut(&(node.op, key(node))).and_then(VecDeque::pop_front);
            partner.iter().for_each(|&index| is_taken[index] = true);
        }
    }
    partners
}

/// Two programs, and which of their instructions are the same.
struct Pairing<'a> {
    before: Vec<Node<'a>>,
    after: Vec<Node<'a>>,
    partners: Vec<Option<usize>>,
    kept: BTreeSet<usize>,
}

impl Pairing<'_> {
    /// How the operands of `new` differ from those of `old`, beyond what was removed or added.
    fn rewiring(&self, old: &Node<'_>, new: &Node<'_>) -> Option<Change> {
        let in_old_terms = |operand: &Operand| match *operand {
            Operand::Result(node, index) => Some(Operand::Result(self.partners[node]?, index)),
            _ => Some(operand.clone()),
        };
        let is_kept = |operand: &Operand| !matches!(operand, Operand::Result(node, _) if !self.kept.contains(node));
        let (mut was, mut is): (Vec<Operand>, Vec<Operand>) = (old.operands.iter())
            .zip(&new.operands)
            .filter_map(|(was, is)| Some((was.clone(), in_old_terms(is)?)))
            .filter(|(was, is)| was != is && is_kept(was))
            .unzip();
        was.sort();
        is.sort();
        if old.operands.len() != new.operands.len() {
            Some(Change::OtherOperand)
        } else if was.is_empty() {
            None
        } else if (&was[..1], &is[..1]) == (&[Operand::Undef], &[Operand::Poison]) {
            Some(Change::UndefToPoison)
        } else if was == is {
            Some(Change::SwappedOperands)
        } else if was.iter().chain(&is).all(|operand| matches!(operand, Operand::Number(_))) {
            Some(Change::OtherConstant)
        } else {
            Some(Change::OtherOperand)
        }
    }
}

impl Diff {
    pub fn between(old_module: &Module, new_module: &Module) -> Diff {
        let (before, after) = (nodes(old_module), nodes(new_module));
        let partners = pair(&before, &after);
        let kept = partners.iter().flatten().copied().collect();
        let (pairing, mut edit) = (Pairing { before, after, partners, kept }, Diff::default());
        let Pairing { before, after, partners, kept } = &pairing;

        for (_, node) in before.iter().enumerate().filter(|(index, _)| !kept.contains(index)) {
            edit.note(Change::Removed, node, before, |_| true);
        }
        let [old_blocks, new_blocks] = [before, after].map(|nodes| {
            BTreeSet::from_iter(nodes.iter().map(|node| (&*node.function.name, &*node.block)))
        });
        let mut last_effects: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        for (new, partner) in after.iter().zip(partners) {
            let flags_of = |node: &Node<'_>| node.function.flags(node.inst);
            let old_flags = partner.map_or(Flags::NONE, |old| flags_of(&before[old]));
            if !old_flags.contains(flags_of(new)) {
                edit.promising.insert(new.op.with(flags_of(new)).to_string());
            }
            let &Some(index) = partner else {
                edit.note(Change::Added, new, after, |source| partners[source].is_some());
                continue;
            };
            let (old, function) = (&before[index], &*new.function.name);
            // A block that only one side has may just have been renamed.
            let lasts = |block: &String| {
                old_blocks.contains(&(function, block)) && new_blocks.contains(&(function, block))
            };
            let is_redirected =
                old.targets != new.targets && old.targets.iter().chain(&new.targets).all(lasts);
            let is_in_order = new.function.form() == Form::Graph
                || new.op.effect() == Effect::None
                || last_effects.insert((function, &new.block), index) < Some(index);
            let has_moved = if old.block == new.block {
                !is_in_order
            } else {
                lasts(&old.block) && lasts(&new.block)
            };
            let changes = [(is_redirected, Change::OtherTargets), (has_moved, Change::Moved)];
            let changes = changes.into_iter().filter_map(|(holds, change)| holds.then_some(change));
            for change in changes.chain(pairing.rewiring(old, new)) {
                edit.note(change, old, before, |_| true);
            }
        }
        let has_other_data = old_module.globals.values().any(|old| {
            let is_changed = |new: &phizz_ir::Global| new.name == old.name && new.data != old.data;
            new_module.globals.values().any(is_changed)
        });
        edit.changes.extend(has_other_data.then(|| (Change::OtherData, String::new())));
        edit.is_straight =
            old_module.functions.len() == 1 && before.iter().all(|node| node.targets.len() <= 1);
        edit
    }

    /// Lists the operations of a program. This takes the place of an edit for a subject that runs programs.
    pub fn of_program(module: &Module) -> Diff {
        let is_bare = module.ops().all(is_plumbing);
        let ops = module.ops().filter(|&op| is_bare || !is_plumbing(op));
        Diff {
            changes: ops.map(|op| (Change::Ran, op.name().to_owned())).collect(),
            ..Diff::default()
        }
    }

    /// A back end has other code for each unusual type, and so the same operations can meet another bug there.
    pub fn of_compiled_program(module: &Module, input: &Input) -> Diff {
        Diff { circumstances: circumstances(module, input), ..Diff::of_program(module) }
    }

    /// Makes all comparisons of floats alike, since a mistake with one is mostly made with several.
    pub fn without_predicates(mut self) -> Diff {
        let plain = |name: String| if name.starts_with("fcmp.") { "fcmp".to_owned() } else { name };
        self.changes = self.changes.into_iter().map(|(change, it)| (change, plain(it))).collect();
        self
    }

    /// Keeps the context only for straight-line code. There the reducer replaces every operand that it
    /// can by a parameter, so what remains matters. Elsewhere it is more likely to be a leftover.
    pub fn of_reduced_case(mut self) -> Diff {
        self.context.retain(|_| self.is_straight);
        self
    }

    /// Records a change to `node`, which is in `side`. The operands that `counts` accepts become context.
    fn note(
        &mut self,
        change: Change,
        node: &Node<'_>,
        side: &[Node<'_>],
        counts: impl Fn(usize) -> bool,
    ) {
        if change == Change::UndefToPoison {
            self.changes.insert((change, String::new()));
            return;
        }
        self.changes.insert((change, node.op.name().to_owned()));
        for operand in node.operands.iter().filter(|_| !is_plumbing(node.op)) {
            if let &Operand::Result(index, _) = operand
                && let source = &side[index]
                && source.op.effect() == Effect::None
                && !is_plumbing(source.op)
                && source.function.ty(source.function.result(source.inst)) != Type::Ptr
                && counts(index)
            {
                self.context.insert(source.op.name().to_owned());
            }
        }
    }

    /// If no instruction differs, the pass must have added a promise, so this records `what` breaks it.
    pub fn or_forbidding(mut self, what: String) -> Diff {
        if self.changes.is_empty() && self.new_with(Flags::FAST_MATH).is_none() {
            self.changes.insert((Change::Forbidden, what));
        }
        self
    }

    /// An operation with a promise that the pass introduced, such as `add.nsw`.
    pub fn new_promise(&self) -> Option<&str> {
        self.new_with(Flags::all().promises())
    }

    /// An operation that the pass introduced, and that has one of `flags`.
    fn new_with(&self, flags: Flags) -> Option<&str> {
        let has_one = |name: &&String| {
            Operation::from_name(name).is_some_and(|it| it.flags.intersects(flags))
        };
        self.promising.iter().find(has_one).map(String::as_str)
    }

    pub fn size(&self) -> usize {
        self.changes.len()
    }

    pub fn includes(&self, part: &Diff) -> bool {
        part.changes.is_subset(&self.changes)
            && part.context.is_subset(&self.context)
            && part.circumstances.is_subset(&self.circumstances)
    }

    pub fn is_only(&self, parts: &[&Diff]) -> bool {
        let is_known = |it: &String| parts.iter().any(|part| part.circumstances.contains(it));
        self.changes.iter().all(|change| parts.iter().any(|part| part.changes.contains(change)))
            && self.circumstances.iter().all(is_known)
    }

    /// The changes that best identify the bug. Operations that were added or removed come first, since
    /// other changes mostly follow from them, and plumbing comes last.
    fn telling_changes(&self) -> Vec<(Change, &str)> {
        let is_exchange = |change: Change| matches!(change, Change::Removed | Change::Added);
        let rank = |&(change, name): &(Change, &str)| {
            (Op::from_name(name).is_some_and(is_plumbing), !is_exchange(change))
        };
        let changes = self.changes.iter().map(|(change, name)| (*change, &**name));
        let best = changes.clone().map(|change| rank(&change)).min();
        changes.filter(|change| Some(rank(change)) == best).collect()
    }

    /// Whether a program must contain `op` for this edit to apply to it.
    pub fn needs(&self, op: Op) -> bool {
        let is_needed =
            |&(change, name): &(Change, &str)| change != Change::Added && name == op.name();
        self.telling_changes().iter().any(is_needed)
    }

    /// Describes the edit of a reduced case in words that identify its bug. `site` is the failure's own
    /// site.
    pub fn described(&self, site: &str) -> String {
        let changes = self.telling_changes();
        let names = |wanted: Change| {
            let names = changes.iter().filter(|&&(change, _)| change == wanted);
            Vec::from_iter(names.map(|&(_, name)| name)).join(" and ")
        };
        let mut parts = match (names(Change::Removed), names(Change::Added)) {
            (old, new) if old.is_empty() && new.is_empty() => Vec::new(),
            (old, new) if new.is_empty() => vec![format!("{old} removed")],
            (old, new) if old.is_empty() => vec![format!("{new} added")],
            (old, new) => vec![format!("{old} to {new}")],
        };
        parts.extend(changes.iter().filter_map(|&(change, name)| {
            Some(match change {
                Change::Removed | Change::Added => return None,
                Change::SwappedOperands => format!("operands of {name} swapped"),
                Change::OtherConstant => format!("constant of {name} changed"),
                Change::OtherOperand => format!("operand of {name} changed"),
                Change::OtherTargets => format!("targets of {name} changed"),
                Change::Moved => format!("{name} moved"),
                Change::Ran => name.to_owned(),
                Change::UndefToPoison => "undef to poison".to_owned(),
                Change::OtherData => "contents of a global changed".to_owned(),
                Change::Forbidden => format!("undefined where it {name}"),
            })
        }));
        let is_told = |name: &&String| changes.iter().any(|&(_, told)| told == *name);
        let context = self.context.iter().filter(|name| !is_told(name)).map(String::as_str);
        let context = Vec::from_iter(context).join(" and ");
        parts.extend((!context.is_empty()).then(|| format!("after {context}")));
        let circumstances = Vec::from_iter(self.circumstances.iter().cloned()).join(" and ");
        parts.extend((!circumstances.is_empty()).then(|| format!("with {circumstances}")));
        // Mention a broken promise only if the pass added it. An older one merely exposed a wrong value.
        let is_its_own = site.rsplit(' ').next().is_some_and(|op| self.promising.contains(op));
        if is_its_own || parts.is_empty() || site == Failure::UNDEF_ARGUMENT {
            parts.push(match (site, self.new_with(Flags::FAST_MATH)) {
                ("", Some(operation)) => format!("flags of {operation} added"),
                ("", None) => "no instruction changed".to_owned(),
                _ => site.to_owned(),
            });
        }
        parts.join(", ").replace(".unchecked", "")
    }
}
