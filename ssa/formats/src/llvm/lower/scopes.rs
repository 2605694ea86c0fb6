//! Lowers alias scopes, which `!alias.scope`, `!noalias` and `llvm.experimental.noalias.scope.decl` name.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use phizz_ir::{Foreign, Inst, Omission, Op, ScopeTag, Type};
use phizz_llvm::{self as llvm, Metadata};

use super::Scope;
use super::body::Body;
use super::metadata::members;

impl Scope<'_> {
    /// The number of each scope in the list `node`, and of its domain.
    fn scopes(&self, node: &Metadata) -> Option<Vec<(u64, u64)>> {
        let number = |node: &Metadata| {
            if let &Metadata::Reference(number) = node { Some(u64::from(number)) } else { None }
        };
        let scope =
            |node: &Metadata| Some((number(node)?, number(members(self.source, node)?.get(1)?)?));
        members(self.source, node)?.iter().map(scope).collect()
    }

    /// Adds the attachment `!kind node` to `tag`. Returns `None` if it is not a list of scopes.
    pub(super) fn add_scopes(&self, kind: &str, node: &Metadata, tag: &mut ScopeTag) -> Option<()> {
        let mut scopes = self.scopes(node)?;
        scopes.sort_by_key(|&(_, domain)| domain);
        let numbers =
            |scopes: &[(u64, u64)]| Vec::from_iter(scopes.iter().map(|&(scope, _)| scope));
        match kind {
            "noalias" => tag.apart_from = numbers(&scopes),
            _ => tag.within = scopes.chunk_by(|a, b| a.1 == b.1).map(numbers).collect(),
        }
        Some(())
    }
}

impl Body<'_, '_> {
    pub(super) fn declare_scopes(&mut self, call: &llvm::Call) {
        for argument in call.arguments.iter().filter(|_| self.scope.is_exact()) {
            let llvm::Value::Metadata(list) = &argument.operand.value else { continue };
            for (scope, _) in self.scope.scopes(list).unwrap_or_default() {
                let scope = self.code.int(Type::I64, scope.into());
                self.code.value(Op::Foreign(Foreign::StartScope), Type::I64, &[scope]);
            }
        }
    }

    /// Gives `tag` to each access that was emitted since the instruction numbered `first`.
    pub(super) fn tag_scopes(&mut self, first: usize, tag: ScopeTag) {
        if tag == ScopeTag::default() || !self.scope.is_exact() {
            return;
        }
        let (tag, function) = (Arc::new(tag), &mut self.code.function);
        for inst in (first..function.inst_capacity()).map(Inst::new) {
            let op = function.op(inst);
            let is_volatile =
                matches!(op, Op::Foreign(Foreign::VolatileLoad | Foreign::VolatileStore));
            if matches!(op, Op::Load | Op::Store) || is_volatile || op.is_call() {
                function.notes.scope_tags.insert(inst, tag.clone());
                self.scope.leave_out(
                    self.at,
                    Omission::Proof,
                    "what a proof would need of `!noalias`",
                );
            } else if matches!(op, Op::Free | Op::Foreign(Foreign::Reallocate)) {
                self.scope.leave_out(self.at, Omission::Promise, "`!noalias` on a call that frees");
            }
        }
    }
}
