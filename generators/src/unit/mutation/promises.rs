//! Adds and removes what lets a pass assume more: flags, attributes, metadata and assumptions.

use phizz_llvm::rules::{callee, is_intrinsic, lane_of, starts_a_block};
use phizz_llvm::{Argument, Attachment, Attribute, Instruction, Metadata, Op, Type};

use super::editor::{Editor, Point};
use super::numbers::{is_scalar, read};
use super::vocabulary::{Operation, assumption, is_float};

/// The other fast-math flags allow so many results that hardly any is wrong.
const FLOAT_FLAGS: [(&str, u32); 3] = [("nnan", 0), ("ninf", 0), ("nsz", 0)];
const FLOAT_CLASSES: [&str; 10] =
    ["nan", "inf", "zero", "nzero", "pzero", "ninf", "pinf", "sub", "qnan", "nan inf"];

const FUNCTION_ATTRIBUTES: [&str; 6] =
    ["mustprogress", "willreturn", "nounwind", "nofree", "optsize", "minsize"];
const PARAMETER_ATTRIBUTES: [&str; 4] = ["noalias", "readonly", "writeonly", "nocapture"];

/// No list may have two words from one of these.
const CONFLICTS: [&[&str]; 4] = [
    &["readonly", "writeonly", "readnone", "writable", "initializes"],
    &["nocapture", "captures"],
    &["optsize", "optnone"],
    &["minsize", "optnone"],
];

/// The flags that `op` may have, each with the release that brought it.
fn flags_for(op: &Op, result: Option<&Type>) -> &'static [(&'static str, u32)] {
    match op.opcode() {
        "add" | "sub" | "mul" | "shl" => &[("nsw", 0), ("nuw", 0)],
        "udiv" | "sdiv" | "lshr" | "ashr" => &[("exact", 0)],
        "or" => &[("disjoint", 18)],
        "zext" => &[("nneg", 18)],
        "uitofp" => &[("nneg", 19)],
        "trunc" => &[("nsw", 19), ("nuw", 19)],
        "icmp" => &[("samesign", 20)],
        "getelementptr" => &[("inbounds", 0), ("nuw", 19), ("nusw", 19)],
        "fpext" | "fptrunc" => &[("nnan", 20), ("ninf", 20), ("nsz", 20)],
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "fcmp" => &FLOAT_FLAGS,
        "select" | "phi" | "call" if result.is_some_and(is_float) => &FLOAT_FLAGS,
        _ => &[],
    }
}

/// A call has its flags among the attributes of its result.
fn flags_of(instruction: &mut Instruction) -> &mut Vec<Attribute> {
    match &mut instruction.op {
        Op::Call(call) => &mut call.leading,
        _ => &mut instruction.flags,
    }
}

/// Removes the attribute that has the keyword of `new`. If there is none, it puts `new` at `index`.
fn toggle(list: &mut Vec<Attribute>, new: Attribute, index: usize) {
    match list.iter().position(|own| own.keyword() == new.keyword()) {
        Some(known) => drop(list.remove(known)),
        None => list.insert(index.min(list.len()), new),
    }
}

fn listed(keyword: &str, items: &[&str]) -> Attribute {
    Attribute::Keyword(keyword.into(), Argument::List(items.iter().map(|&it| it.into()).collect()))
}

impl Editor<'_, '_, '_> {
    fn possible_flags(&self, op: &Op) -> Vec<&'static str> {
        let flags = flags_for(op, self.module.result_type(op).as_ref()).iter();
        flags.filter(|&&(_, since)| since <= self.vocabulary.release).map(|it| it.0).collect()
    }

    pub(super) fn toggle_flag_at(&mut self, point: Point) -> Option<()> {
        let flag = self.dice.among(self.possible_flags(&self[point].op).into_iter())?;
        toggle(flags_of(&mut self[point]), Attribute::word(flag), 0);
        Some(())
    }

    /// Gives the instruction at `point` those of `old`'s flags that it may have.
    pub(super) fn inherit_flags(&mut self, point: Point, mut old: Instruction) {
        let possible = self.possible_flags(&self[point].op);
        let kept = flags_of(&mut old).drain(..).filter(|flag| possible.contains(&flag.keyword()));
        *flags_of(&mut self[point]) = kept.collect();
    }

    /// Two different numbers of type `ty`, as the ends of a range.
    fn ends(&mut self, ty: &Type) -> Option<[phizz_llvm::Operand; 2]> {
        let ends = [self.constant(lane_of(ty))?, self.constant(lane_of(ty))?];
        (ends[0] != ends[1]).then_some(ends)
    }

    /// A promise that could be made of a value of type `ty`.
    fn promise(&mut self, ty: &Type, is_parameter: bool) -> Option<Attribute> {
        let is_recent = self.vocabulary.release >= 19;
        Some(match (lane_of(ty), self.dice.below(5)) {
            (Type::Void | Type::Metadata | Type::Token, _) => return None,
            (Type::Int(_), 2..) if is_recent => {
                let [low, high] = self.ends(ty)?.map(|end| read(&end));
                listed("range", &[&format!("{} {}", lane_of(ty), low?), &high?.to_string()])
            }
            (Type::Float(_), 1..) if is_recent => {
                listed("nofpclass", &[self.dice.pick(&FLOAT_CLASSES)])
            }
            (_, 0) => Attribute::word("noundef"),
            _ if !matches!(ty, Type::Pointer { .. }) => Attribute::word("noundef"),
            (_, 1) => Attribute::word("nonnull"),
            (_, 2) => Attribute::Keyword("align".into(), Argument::Number(1 << self.dice.below(5))),
            (_, 3) if is_parameter => Attribute::word(self.dice.pick(&PARAMETER_ATTRIBUTES)),
            _ => {
                let kind = self.dice.pick(&["dereferenceable", "dereferenceable_or_null"]);
                listed(kind, &[self.dice.pick(&["1", "4", "8", "16", "64"])])
            }
        })
    }
}

pub(super) fn toggle_flag(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let module = editor.module;
    let has_flags = |op: &Op| !flags_for(op, module.result_type(op).as_ref()).is_empty();
    let point = editor.choose(|instruction| has_flags(&instruction.op))?;
    editor.toggle_flag_at(point)
}

/// Changes what is promised of a parameter, a result, an argument or the whole function.
pub(super) fn toggle_attribute(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let is_open = |op: &Op| {
        let is_plain = op.call().is_some_and(|call| !callee(call).is_some_and(is_intrinsic));
        is_plain || op.call().is_some() && Operation::of(op).is_some()
    };
    let (module, site) = (editor.module, editor.choose(|instruction| is_open(&instruction.op)));
    let (new, list) = match (editor.dice.below(8), site) {
        (0, _) => {
            let new = Attribute::word(editor.dice.pick(&FUNCTION_ATTRIBUTES));
            (new, &mut editor.function.trailing)
        }
        (1, _) => {
            (editor.promise(&editor.function.result.clone(), false)?, &mut editor.function.leading)
        }
        (2 | 3, Some(point)) => {
            let ty = editor[point].op.call()?.result_type().clone();
            (editor.promise(&ty, false)?, &mut editor[point].op.call_mut()?.leading)
        }
        (4, Some(point)) => {
            let call = editor[point].op.call()?.clone();
            let arity = Operation::of(&editor[point].op).map(Operation::arity);
            let index = editor.dice.among(0..arity.unwrap_or(call.arguments.len()))?;
            let new = editor.promise(&call.arguments[index].operand.ty, true)?;
            (new, &mut editor[point].op.call_mut()?.arguments[index].attributes)
        }
        _ => {
            let index = editor.dice.among(0..editor.function.parameters.len())?;
            let new = editor.promise(&editor.function.parameters[index].ty.clone(), true)?;
            (new, &mut editor.function.parameters[index].attributes)
        }
    };
    let clashes = |own: &Attribute| {
        let words = [own.keyword(), new.keyword()];
        let is_in = |group: &&[&str]| words.iter().all(|word| group.contains(word));
        words[0] != words[1] && CONFLICTS.iter().any(is_in)
    };
    (!module.expand(list).any(clashes)).then_some(())?;
    // These come after all attributes.
    const LATER: [&str; 7] =
        ["section", "partition", "comdat", "gc", "prefix", "prologue", "personality"];
    let index = list.iter().position(|own| LATER.contains(&own.keyword()));
    toggle(list, new, index.unwrap_or(usize::MAX));
    Some(())
}

/// Changes the alignment of a load or a store, whether it is volatile, or what is promised of a loaded value.
pub(super) fn change_access(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let point = editor.choose(|own| matches!(own.op, Op::Load { .. } | Op::Store { .. }))?;
    let loaded = editor.result_of(&editor[point]).map(|result| result.ty);
    let (kind, members) = match (editor.dice.below(6), &loaded) {
        (0 | 1, Some(ty)) if matches!(lane_of(ty), Type::Int(_)) => {
            ("range", editor.ends(ty)?.map(|end| Metadata::Value(end.into())).into())
        }
        (0 | 1, Some(Type::Pointer { .. })) => ("nonnull", Vec::new()),
        (2, Some(_)) => ("noundef", Vec::new()),
        (3, _) => {
            toggle(&mut editor[point].flags, Attribute::word("volatile"), usize::MAX);
            return Some(());
        }
        _ => {
            let align = 1 << editor.dice.below(5);
            let (Op::Load { access, .. } | Op::Store { access, .. }) = &mut editor[point].op else {
                return None;
            };
            return (access.align.replace(align) != Some(align)).then_some(());
        }
    };
    let attachments = &mut editor[point].attachments;
    match attachments.iter().position(|own| &*own.kind == kind) {
        Some(known) => drop(attachments.remove(known)),
        None => attachments.push(Attachment { kind: kind.into(), node: Metadata::Tuple(members) }),
    }
    Some(())
}

pub(super) fn assume(editor: &mut Editor<'_, '_, '_>) -> Option<()> {
    let mut point = editor.choose(|instruction| !starts_a_block(instruction))?;
    let subject = editor.local(point, is_scalar)?;
    let condition = editor.test(subject, &mut point)?;
    editor.emit(&mut point, assumption(condition));
    Some(())
}
