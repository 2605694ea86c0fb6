//! Prints a module, laid out much as LLVM does.

mod instructions;
mod values;

use std::fmt::{self, Display, Formatter, from_fn};

use crate::{
    Block, CastOp, Function, Global, GlobalKind, Linkage, Module, Name, Op, Type, UseOrder, Value,
};

/// Shows `items` with commas between them.
fn commas<I: IntoIterator<Item: Display> + Clone>(items: I) -> impl Display {
    from_fn(move |f| {
        for (index, item) in items.clone().into_iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            item.fmt(f)?;
        }
        Ok(())
    })
}

/// Shows each of `items` after `prefix`.
fn each<I: IntoIterator<Item: Display> + Clone>(prefix: &str, items: I) -> impl Display {
    from_fn(move |f| {
        items
            .clone()
            .into_iter()
            .try_for_each(|item| f.write_str(prefix).and_then(|()| item.fmt(f)))
    })
}

/// The end of a list of parameters or arguments, which has `count` others.
fn ellipsis(is_variadic: bool, count: usize) -> &'static str {
    match (is_variadic, count) {
        (false, _) => "",
        (true, 0) => "...",
        (true, _) => ", ...",
    }
}

/// Writes groups of lines, with an empty line between groups.
struct Paragraphs<'a, 'f> {
    f: &'a mut Formatter<'f>,
    has_started: bool,
}

impl Paragraphs<'_, '_> {
    fn write(&mut self, lines: impl IntoIterator<Item: Display>) -> fmt::Result {
        for (index, line) in lines.into_iter().enumerate() {
            let needs_gap = std::mem::replace(&mut self.has_started, true) && index == 0;
            writeln!(self.f, "{}{line}", if needs_gap { "\n" } else { "" })?;
        }
        Ok(())
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.is_numbered_in_order() {
            let mut copy = self.clone();
            copy.renumber();
            return copy.write(f);
        }
        self.write(f)
    }
}

impl Module {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut out = Paragraphs { f, has_started: false };
        let settings = [
            ("source_filename", self.source_filename.as_ref()),
            ("target datalayout", self.data_layout.as_ref().map(|(text, _)| text)),
            ("target triple", self.triple.as_ref().map(|(text, _)| text)),
        ];
        out.write(
            settings.iter().filter_map(|(key, text)| Some(format!("{key} = \"{}\"", (*text)?))),
        )?;
        out.write(self.assembly.iter().map(|line| format!("module asm \"{line}\"")))?;
        out.write(self.types.iter().map(|(name, ty)| match ty {
            Some(ty) => format!("%{name} = type {ty}"),
            None => format!("%{name} = type opaque"),
        }))?;
        out.write(self.comdats.iter().map(|(name, kind)| format!("${name} = comdat {kind}")))?;
        out.write(&self.globals)?;
        self.functions.iter().try_for_each(|function| out.write([function]))?;
        out.write(&self.use_orders)?;
        out.write(self.attribute_groups.iter().map(|(id, attributes)| {
            from_fn(move |f| write!(f, "attributes #{id} = {{{} }}", each(" ", attributes)))
        }))?;
        out.write(
            self.named_metadata.iter().map(|(name, nodes)| {
                from_fn(move |f| write!(f, "!{name} = !{{{}}}", commas(nodes)))
            }),
        )?;
        out.write(self.metadata.iter().map(|(id, definition)| {
            let distinct = if definition.is_distinct { "distinct " } else { "" };
            from_fn(move |f| write!(f, "!{id} = {distinct}{}", definition.node))
        }))?;
        out.write(&self.summary)
    }
}

impl Display for Global {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "@{} =", self.name)?;
        if self.linkage != Linkage::External || self.value.is_none() {
            write!(f, " {}", self.linkage.keyword())?;
        }
        write!(f, "{} {} {}", each(" ", &self.leading), self.kind.keyword(), self.ty)?;
        match (&self.value, self.kind) {
            (None, _) => {}
            (Some(value), GlobalKind::Variable | GlobalKind::Constant) => {
                write!(f, " {}", value.untyped())?
            }
            (Some(target), _) if implies_its_type(&target.value) => {
                write!(f, ", {}", target.untyped())?
            }
            (Some(target), _) => write!(f, ", {target}")?,
        }
        let (properties, attachments) =
            (each(", ", &self.properties), each(", ", &self.attachments));
        write!(f, "{properties}{attachments}{}", each(" ", &self.trailing))
    }
}

/// Whether an alias of `value` is written without the type of `value`.
fn implies_its_type(value: &Value) -> bool {
    use CastOp::{AddrSpaceCast, BitCast, IntToPtr};
    matches!(value, Value::Expression(expression) if matches!(
        expression.op,
        Op::GetElementPtr { .. } | Op::Cast(BitCast | AddrSpaceCast | IntToPtr, ..)
    ))
}

/// Unlike a module, a function that is printed alone keeps the numbers that it has.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let attachments = each(" ", &self.attachments);
        if self.is_declaration() {
            write!(f, "declare{attachments}")
        } else {
            f.write_str("define")
        }?;
        if self.linkage != Linkage::External {
            write!(f, " {}", self.linkage.keyword())?;
        }
        let parameters = commas(self.parameters.iter().map(|parameter| {
            from_fn(move |f| {
                write!(f, "{}{}", parameter.ty, each(" ", &parameter.attributes))?;
                match &parameter.name {
                    Name::Numbered(_) if self.is_declaration() => Ok(()),
                    name => write!(f, " %{name}"),
                }
            })
        }));
        let rest = ellipsis(self.is_variadic, self.parameters.len());
        let (leading, trailing) = (each(" ", &self.leading), each(" ", &self.trailing));
        write!(f, "{leading} {} @{}({parameters}{rest}){trailing}", self.result, self.name)?;
        if self.is_declaration() {
            return Ok(());
        }
        write!(f, "{attachments} {{")?;
        for (index, Block { name, instructions }) in self.blocks.iter().enumerate() {
            match (index, name) {
                (0, Name::Numbered(_)) => {}
                (0, _) => write!(f, "\n{name}:")?,
                _ => write!(f, "\n\n{name}:")?,
            }
            for instruction in instructions {
                write!(f, "{}\n  {instruction}", each("\n    ", &instruction.records))?;
            }
        }
        write!(f, "{}\n}}", each("\n  ", &self.use_orders))
    }
}

impl Display for UseOrder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.operand.ty, &self.operand.value) {
            (Type::Label, Value::BlockAddress { function, block }) => {
                write!(f, "uselistorder_bb @{function}, %{block}")
            }
            _ => write!(f, "uselistorder {}", self.operand),
        }?;
        write!(f, ", {{ {} }}", commas(&self.indices))
    }
}
