//! Holds the original to the attributes of the function under proof. Wherever it breaks one, nothing is
//! asked of the edit.

use phizz_ir::{Access, Conduct, Type};

use crate::edit::term::{Kind, Term, Terms};

pub(super) struct Vows<'a> {
    pub(super) conduct: &'a Conduct,
    pub(super) arguments: Vec<Term>,
}

impl Vows<'_> {
    pub(super) fn forbid_writing(&self, address: Term, terms: &Terms) -> bool {
        let base = terms.base(address);
        let spared = match (terms[base].kind, self.arguments.iter().position(|&it| it == base)) {
            (Kind::Variable { .. }, Some(index)) => self.conduct.spares_through(index),
            (Kind::Address(object), _) if !object.is_local() => self.conduct.spares_elsewhere(),
            _ => Access::empty(),
        };
        spared.contains(Access::WRITE)
    }

    /// `memory`, with poison in what each `dead_on_return` pointer points to.
    pub(super) fn after_return(&self, memory: Term, terms: &mut Terms) -> Term {
        let params = self.conduct.params.iter().zip(&self.arguments);
        params.filter(|(param, _)| param.dead_bytes > 0).fold(memory, |memory, (param, &start)| {
            let (poison, bytes) = (
                terms.make(Kind::Poison, Type::I8, &[]),
                terms.int(Type::I64, param.dead_bytes.into()),
            );
            let source = terms.make(Kind::Uniform, Type::Mem, &[poison]);
            terms.make(Kind::Copy, Type::Mem, &[memory, start, bytes, source, start])
        })
    }
}
