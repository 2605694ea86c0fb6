//! Prints instructions.

use std::fmt::{self, Display, Formatter, from_fn};

use super::{commas, each, ellipsis};
use crate::{Access, Bundle, Call, CallArgument, Clause, Instruction, Name, Op};

/// Shows the instruction without its debug records.
impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.result {
            write!(f, "%{name} = ")?;
        }
        if let Some(tail) = self.op.call().and_then(|call| call.tail.as_ref()) {
            write!(f, "{tail} ")?;
        }
        let gap = if matches!(self.op, Op::Unreachable | Op::Fence(_)) { "" } else { " " };
        let (flags, attachments) = (each(" ", &self.flags), each(", ", &self.attachments));
        write!(f, "{}{flags}{gap}{}{attachments}", self.op.opcode(), self.op.after_flags())
    }
}

fn labels(names: &[Name]) -> impl Display {
    commas(names.iter().map(|name| from_fn(move |f| write!(f, "label %{name}"))))
}

fn unwind_target(target: &Option<Name>) -> impl Display {
    from_fn(move |f| match target {
        Some(name) => write!(f, "unwind label %{name}"),
        None => f.write_str("unwind to caller"),
    })
}

/// Starts a line that continues an instruction.
const CONTINUED: &str = "\n          ";

impl Op {
    /// Shows what follows the opcode and the flags.
    pub(super) fn after_flags(&self) -> impl Display {
        from_fn(move |f| self.write_after_flags(f))
    }

    fn write_after_flags(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Binary(_, [left, right]) => write!(f, "{left}, {}", right.untyped()),
            Op::FNeg(one) | Op::Freeze(one) | Op::Resume(one) | Op::Ret(Some(one)) => one.fmt(f),
            Op::Cast(_, operand, ty) => write!(f, "{operand} to {ty}"),
            Op::ICmp(predicate, [left, right]) => {
                write!(f, "{} {left}, {}", predicate.keyword(), right.untyped())
            }
            Op::FCmp(predicate, [left, right]) => {
                write!(f, "{predicate} {left}, {}", right.untyped())
            }
            Op::Select(three) | Op::InsertElement(three) | Op::ShuffleVector(three) => {
                commas(three).fmt(f)
            }
            Op::Phi(ty, inputs) => {
                let inputs = inputs.iter().map(|(input, block)| {
                    from_fn(move |f| write!(f, "[ {}, %{block} ]", input.untyped()))
                });
                write!(f, "{ty} {}", commas(inputs))
            }
            Op::ExtractValue(aggregate, path) => write!(f, "{aggregate}{}", each(", ", path)),
            Op::InsertValue(two, path) => write!(f, "{}{}", commas(two), each(", ", path)),
            Op::ExtractElement(two) => commas(two).fmt(f),
            Op::Alloca { ty, count, align, space } => {
                write!(
                    f,
                    "{ty}{}{}{}",
                    each(", ", count),
                    each(", align ", align),
                    each(", ", space)
                )
            }
            Op::Load { ty, pointer, access } => write!(f, "{ty}, {pointer}{access}"),
            Op::Store { value, pointer, access } => write!(f, "{value}, {pointer}{access}"),
            Op::GetElementPtr { ty, pointer, indices, in_range } => {
                write!(f, "{ty}, {pointer}")?;
                indices.iter().enumerate().try_for_each(|(position, index)| {
                    write!(
                        f,
                        ", {}{index}",
                        if *in_range == Some(position) { "inrange " } else { "" }
                    )
                })
            }
            Op::Fence(access) => access.fmt(f),
            Op::CmpXchg(three, access) => write!(f, "{}{access}", commas(three)),
            Op::AtomicRmw(op, two, access) => write!(f, "{op} {}{access}", commas(two)),
            Op::Call(call) => call.fmt(f),
            Op::VaArg(list, ty) => write!(f, "{list}, {ty}"),
            Op::LandingPad { ty, is_cleanup, clauses } => {
                let cleanup = each(CONTINUED, is_cleanup.then_some("cleanup"));
                write!(f, "{ty}{cleanup}{}", each(CONTINUED, clauses))
            }
            Op::CatchPad { parent, arguments } | Op::CleanupPad { parent, arguments } => {
                write!(f, "within {} [{}]", parent.untyped(), commas(arguments))
            }
            Op::Ret(None) => f.write_str("void"),
            Op::Br(target) => write!(f, "label %{target}"),
            Op::CondBr(condition, targets) => write!(f, "{condition}, {}", labels(targets)),
            Op::Switch { value, default, cases } => {
                write!(f, "{value}, label %{default} [")?;
                cases.iter().try_for_each(|(case, to)| write!(f, "\n    {case}, label %{to}"))?;
                f.write_str("\n  ]")
            }
            Op::IndirectBr(address, targets) => write!(f, "{address}, [{}]", labels(targets)),
            Op::Invoke { call, normal, unwind } => {
                write!(f, "{call}{CONTINUED}to label %{normal} unwind label %{unwind}")
            }
            Op::CallBr { call, normal, indirect } => {
                write!(f, "{call}{CONTINUED}to label %{normal} [{}]", labels(indirect))
            }
            Op::CatchSwitch { parent, handlers, unwind } => {
                let (parent, unwind) = (parent.untyped(), unwind_target(unwind));
                write!(f, "within {parent} [{}] {unwind}", labels(handlers))
            }
            Op::CatchRet { pad, target } => write!(f, "from {} to label %{target}", pad.untyped()),
            Op::CleanupRet { pad, unwind } => {
                write!(f, "from {} {}", pad.untyped(), unwind_target(unwind))
            }
            Op::Unreachable => Ok(()),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", each(" ", &self.ordering), each(", align ", self.align))
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.leading.iter().try_for_each(|attribute| write!(f, "{attribute} "))?;
        let rest = ellipsis(self.forwards_variadic, self.arguments.len());
        write!(f, "{} {}({}{rest})", self.ty, self.callee.untyped(), commas(&self.arguments))?;
        each(" ", &self.trailing).fmt(f)?;
        if self.bundles.is_empty() { Ok(()) } else { write!(f, " [ {} ]", commas(&self.bundles)) }
    }
}

impl Display for CallArgument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} {}", self.operand.ty, each(" ", &self.attributes), self.operand.untyped())
    }
}

impl Display for Bundle {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"({})", self.tag, commas(&self.operands))
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_filter { "filter" } else { "catch" }, self.operand)
    }
}
