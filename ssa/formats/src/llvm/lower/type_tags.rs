//! Turns `!tbaa` metadata into [`TypeTag`]s.
//!
//! A tag is `!{base type, access type, offset}`. A type is its name, followed by each member's type and
//! offset. A scalar type has one member, which is its more general type, and a root has none.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use cranelift_entity::EntityRef;
use phizz_ir::{Inst, Omission, TypeTag};
use phizz_llvm::Metadata;
use rustc_hash::FxHashMap;

use super::Scope;
use super::attributes::Attributes;
use super::body::Body;
use super::metadata::{members, number};

/// The most types on a path, which also ends a cycle.
const MAX_PATH: usize = 64;

/// The number of each type so far.
type Numbers<'a> = FxHashMap<&'a [Metadata], u64>;

#[derive(Default)]
pub(super) struct TypeTags<'a> {
    numbers: Numbers<'a>,
    known: FxHashMap<&'a Metadata, Option<TypeTag>>,
}

impl<'a> Scope<'a> {
    /// Returns `None` for a tag in another format, and for one that marks its memory as constant.
    pub(super) fn type_tag(&self, node: &'a Metadata) -> Option<TypeTag> {
        let TypeTags { numbers, known } = &mut *self.type_tags.borrow_mut();
        known.entry(node).or_insert_with(|| self.type_path(node, numbers)).clone()
    }

    /// Reads `!tbaa.struct`, which lists the offset, the size and the tag of each field.
    pub(super) fn field_tags(&self, node: &'a Metadata) -> Option<Vec<(Range<u64>, TypeTag)>> {
        let field = |[start, size, tag]: &'a [Metadata; 3]| {
            let start = number(start)? as u64;
            Some((start..start.checked_add(number(size)? as u64)?, self.type_tag(tag)?))
        };
        members(self.source, node)?.as_chunks().0.iter().map(field).collect()
    }

    fn type_path(&self, tag: &'a Metadata, numbers: &mut Numbers<'a>) -> Option<TypeTag> {
        let (mut ty, mut offset) = match members(self.source, tag)? {
            [base, _, offset] => (base, number(offset)?),
            [base, _, offset, is_constant] if number(is_constant) == Some(0) => {
                (base, number(offset)?)
            }
            _ => return None,
        };
        let mut path: Vec<(u64, u64)> = Vec::new();
        while path.len() < MAX_PATH {
            let node = members(self.source, ty)?;
            let [Metadata::String(_), fields @ ..] = node else { return None };
            path.push((self.type_number(node, numbers, MAX_PATH)?, offset as u64));
            if fields.is_empty() {
                return Some(TypeTag(path.into()));
            }
            let start = |field: &[Metadata]| field.get(1).and_then(number).unwrap_or(0);
            let field = fields.chunks(2).rfind(|field| start(field) <= offset)?;
            (ty, offset) = (&field[0], offset - start(field));
        }
        None
    }

    /// Hashes all that a type is made of. So equal nodes are one type, as they are to LLVM, even if they
    /// are in two modules.
    fn type_number(
        &self,
        node: &'a [Metadata],
        numbers: &mut Numbers<'a>,
        depth: usize,
    ) -> Option<u64> {
        if let Some(&known) = numbers.get(node) {
            return Some(known);
        }
        let mut hasher = DefaultHasher::new();
        for member in node {
            match members(self.source, member) {
                Some(inner) => {
                    self.type_number(inner, numbers, depth.checked_sub(1)?)?.hash(&mut hasher)
                }
                None => member.hash(&mut hasher),
            }
        }
        numbers.insert(node, hasher.finish());
        Some(hasher.finish())
    }
}

impl Body<'_, '_> {
    /// Gives the tags that are left in `found` to the move of many bytes or the call of a declared function that was
    /// just lowered, which began at the instruction numbered `first`. No other instruction can have them.
    pub(super) fn tag_call(&mut self, first: usize, found: &mut Attributes<'_>) {
        let (mut fields, whole) = (std::mem::take(&mut found.field_tags), found.type_tag.take());
        fields.extend(whole.map(|tag| (0..u64::MAX, tag)));
        if fields.is_empty() || !self.scope.is_exact() {
            return;
        }
        let function = &mut self.code.function;
        let callee = |inst: Inst| {
            let id = function.as_function(*function.operands(inst).first()?)?;
            let notes = &self.module.functions[id].notes;
            (function.op(inst).is_call() && (notes.bulk.is_some() || notes.is_declared))
                .then_some((inst, notes.is_declared))
        };
        let last = (first..function.inst_capacity()).map(Inst::new).rev().find_map(callee);
        let Some((inst, is_declared)) = last else {
            return self.scope.leave_out_metadata("tbaa", self.at);
        };
        function.notes.field_tags.insert(inst, fields);
        if is_declared {
            self.scope.leave_out(self.at, Omission::InductivePromise, "`!tbaa` on a call");
        }
    }
}
