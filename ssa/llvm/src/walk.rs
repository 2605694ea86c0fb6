//! Visits everything inside a part of a module, at any depth.

use crate::{
    Argument, Attachment, Attribute, Call, CallArgument, DebugRecord, Expression, Field, Function,
    FunctionType, Global, Instruction, Metadata, MetadataDefinition, Module, Name, Op, Operand,
    Parameter, Type, UseOrder, Value,
};

/// What a walk meets. It meets each thing before the things inside it, and does not follow names.
pub enum Part<'a> {
    Operand(&'a Operand),
    Type(&'a Type),
    /// A block that a terminator or a phi names.
    Label(&'a Name),
    Metadata(&'a Metadata),
    /// A list of attributes or flags.
    Attributes(&'a Vec<Attribute>),
    Attachments(&'a Vec<Attachment>),
}

/// Like [`Part`]. If the visitor replaces a thing, the walk goes on inside the replacement.
pub enum PartMut<'a> {
    Operand(&'a mut Operand),
    Type(&'a mut Type),
    Label(&'a mut Name),
    Metadata(&'a mut Metadata),
    Attributes(&'a mut Vec<Attribute>),
    Attachments(&'a mut Vec<Attachment>),
}

pub trait Walk {
    fn walk<'a>(&'a self, visit: &mut impl FnMut(Part<'a>));
    fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>));
}

/// Implements both walks from one body. In it, `walk!(…)` walks each of its arguments, `meet!` shows
/// one thing to the visitor, `part!` borrows a place, and `each!` picks the shared or the mutable method.
macro_rules! walks {
    ($d:tt $($ty:ty => |$this:ident| $body:block)*) => {$(
        #[allow(unused_macros, reason = "no body needs all of them")]
        impl Walk for $ty {
            fn walk<'a>(&'a self, visit: &mut impl FnMut(Part<'a>)) {
                macro_rules! walk { ($d($d inner:expr),*) => {{ $d($d inner.walk(visit);)* }} }
                macro_rules! meet { ($d kind:ident, $d it:expr) => { visit(Part::$d kind($d it)) } }
                macro_rules! part { ($d place:expr) => { &$d place } }
                macro_rules! each { ($d it:ident . $d shared:ident / $d _:ident) => { $d it.$d shared() } }
                let $this = self;
                $body
            }

            fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
                macro_rules! walk { ($d($d inner:expr),*) => {{ $d($d inner.walk_mut(visit);)* }} }
                macro_rules! meet { ($d kind:ident, $d it:expr) => { visit(PartMut::$d kind($d it)) } }
                macro_rules! part { ($d place:expr) => { &mut $d place } }
                macro_rules! each { ($d it:ident . $d _:ident / $d mutable:ident) => { $d it.$d mutable() } }
                let $this = self;
                $body
            }
        }
    )*};
}

impl<T: Walk> Walk for [T] {
    fn walk<'a>(&'a self, visit: &mut impl FnMut(Part<'a>)) {
        self.iter().for_each(|item| item.walk(visit));
    }

    fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
        self.iter_mut().for_each(|item| item.walk_mut(visit));
    }
}

walks! { $
    Module => |module| {
        let Module { types, attribute_groups, named_metadata, metadata, .. } = module;
        for ty in each!(types.values / values_mut).flatten() {
            walk!(ty);
        }
        for group in each!(attribute_groups.values / values_mut) {
            walk!(group);
        }
        for (_, nodes) in named_metadata {
            walk!(nodes);
        }
        for MetadataDefinition { node, .. } in each!(metadata.values / values_mut) {
            walk!(node);
        }
        walk!(module.globals, module.functions, module.use_orders);
    }
    Global => |global| {
        walk!(global.leading, global.ty);
        if let Some(value) = part!(global.value) {
            walk!(value);
        }
        walk!(global.properties, global.attachments, global.trailing);
    }
    Function => |function| {
        walk!(function.leading, function.result);
        for Parameter { ty, attributes, .. } in part!(function.parameters) {
            walk!(ty, attributes);
        }
        walk!(function.trailing, function.attachments);
        for block in part!(function.blocks) {
            walk!(block.instructions);
        }
        walk!(function.use_orders);
    }
    UseOrder => |order| { walk!(order.operand) }
    Instruction => |instruction| {
        for DebugRecord { arguments, .. } in part!(instruction.records) {
            walk!(arguments);
        }
        walk!(instruction.flags, instruction.op, instruction.attachments);
    }
    Op => |op| {
        match op {
            Op::Cast(_, _, ty) | Op::Alloca { ty, .. } | Op::Load { ty, .. } | Op::VaArg(_, ty)
            | Op::GetElementPtr { ty, .. } | Op::LandingPad { ty, .. } => walk!(ty),
            Op::Phi(ty, inputs) => {
                walk!(ty);
                for (_, block) in inputs {
                    meet!(Label, block);
                }
            }
            _ => {}
        }
        if let Some(Call { leading, ty, arguments, trailing, .. }) = each!(op.call / call_mut) {
            walk!(leading, ty);
            for CallArgument { attributes, .. } in arguments {
                walk!(attributes);
            }
            walk!(trailing);
        }
        for operand in each!(op.operands / operands_mut) {
            walk!(operand);
        }
        for successor in each!(op.successors / successors_mut) {
            meet!(Label, successor);
        }
    }
    Operand => |operand| {
        meet!(Operand, operand);
        walk!(operand.ty);
        match part!(operand.value) {
            Value::Aggregate(_, members) | Value::Applied(_, members) => walk!(members),
            Value::Expression(expression) => {
                let Expression { flags, op } = part!(**expression);
                walk!(flags, op);
            }
            Value::Metadata(metadata) => walk!(metadata),
            _ => {}
        }
    }
    Type => |ty| {
        meet!(Type, ty);
        match ty {
            Type::Pointer { pointee: Some(inner), .. } | Type::Array(_, inner)
            | Type::Vector { element: inner, .. } => walk!(inner),
            Type::Struct { fields, .. } => walk!(fields),
            Type::Target { types, .. } => walk!(types),
            Type::Function(function) => {
                let FunctionType { result, parameters, .. } = part!(**function);
                walk!(result, parameters);
            }
            _ => {}
        }
    }
    Vec<Attribute> => |attributes| {
        meet!(Attributes, attributes);
        for attribute in attributes {
            match attribute {
                Attribute::Keyword(_, Argument::Type(ty)) => walk!(ty),
                Attribute::Keyword(_, Argument::Operand(operand)) => walk!(operand),
                _ => {}
            }
        }
    }
    Vec<Attachment> => |attachments| {
        meet!(Attachments, attachments);
        for Attachment { node, .. } in attachments {
            walk!(node);
        }
    }
    Metadata => |metadata| {
        meet!(Metadata, metadata);
        match metadata {
            Metadata::Value(operand) => walk!(operand),
            Metadata::Tuple(members) | Metadata::Braced(members) => walk!(members),
            Metadata::Node(_, fields) => {
                for Field { value, .. } in fields {
                    walk!(value);
                }
            }
            _ => {}
        }
    }
}
