//! Declares and defines global variables, aliases, and the symbols that stand for blocks.

use phizz_ir::{
    Builder, Datum, Function, Global, GlobalId, Linkage, Module, Omission, Op, Symbol, Unmodelled,
};
use phizz_llvm::{self as llvm, GlobalKind, Part, Value, Walk};

use super::attributes::Position;
use super::constants::{Contents, Folded};
use super::functions::{absence, describe_linkage, is_internal};
use super::site::Site;
use super::types::Ty;
use super::{Entity, Scope, symbol_name};
use crate::{Imported, Parsed};

/// A global larger than this is aligned on this many bytes, unless it states an alignment.
const LARGE_GLOBAL: u64 = 16;

/// A global that has been declared, and whose contents are still to be laid out.
pub(super) struct Pending<'a> {
    id: GlobalId,
    source: &'a llvm::Global,
    ty: Ty,
}

fn is_variable(global: &llvm::Global) -> bool {
    matches!(global.kind, GlobalKind::Variable | GlobalKind::Constant)
}

/// Whether `global` is a list such as `@llvm.used`, which speaks to the linker.
fn is_special(global: &llvm::Global) -> bool {
    global.name.as_str().starts_with("llvm.")
}

impl<'a> Scope<'a> {
    pub(super) fn declare_globals(&mut self, imported: &mut Imported) -> Parsed<Vec<Pending<'a>>> {
        let mut pending = Vec::new();
        for source in &self.source.globals {
            let at = self.site(source.place);
            if !is_variable(source) || is_special(source) {
                let why = if is_special(source) {
                    "is a list for the linker"
                } else {
                    "is resolved by the linker"
                };
                self.introduce(&source.name, Entity::Unsupported(why), at)?;
                continue;
            }
            let is_exported = source.value.is_some() && !is_internal(source.linkage);
            let linkage = if is_exported { Linkage::Exported } else { Linkage::Internal };
            let id = imported.module.globals.push(Global::new(
                symbol_name(&source.name),
                linkage,
                Vec::new(),
            ));
            let symbol = Symbol::Global(id);
            self.introduce(
                &source.name,
                Entity::Address { symbol, offset: 0, caveat: self.caveat(source) },
                at,
            )?;
            let ty = self.declare_global(source, id, &mut imported.module.globals[id]);
            pending.extend(imported.tolerate(symbol, ty)?.map(|ty| Pending { id, source, ty }));
            self.file_notes(&mut imported.module, symbol, at);
        }
        Ok(pending)
    }

    fn caveat(&self, global: &llvm::Global) -> Option<(Omission, &'static str)> {
        if global.value.is_none() {
            return absence(global.linkage);
        }
        // Any caller may have written an exported variable, unless the only caller is `main`.
        let trusts_contents = || {
            global.kind == GlobalKind::Constant
                || self.entities.contains_key(&llvm::Name::from("main"))
        };
        let is_in_doubt = self.is_replaceable(global.linkage, &global.leading) && trusts_contents();
        is_in_doubt.then_some((Omission::Meaning, "is weak"))
    }

    fn declare_global(
        &mut self,
        source: &'a llvm::Global,
        id: GlobalId,
        global: &mut Global,
    ) -> Parsed<Ty> {
        let (at, is_declared) = (self.site(source.place), source.value.is_none());
        if source.linkage == llvm::Linkage::Appending || is_declared && !self.is_exact() {
            let word = source.linkage.keyword();
            return Err(at.on(word).unsupported(format_args!("a global that is `{word}`")));
        }
        let mut attributes = self.attributes(&source.leading, Position::Result, at)?;
        for list in [&source.properties, &source.trailing] {
            self.add_attributes(list, Position::Whole, &mut attributes, at)?;
        }
        self.add_attachments(&source.attachments, &mut attributes, at)?;
        let is_opaque = |name| matches!(self.source.types.get(name), Some(None));
        let ty = match &source.ty {
            llvm::Type::Named(name) if is_declared && is_opaque(name) => {
                self.types.of(&llvm::Type::Void, at)?
            }
            ty => self.types.of(ty, at)?,
        };
        self.sizes[id] = ty.object_size(1, at)?.into();
        let is_constant = source.kind == GlobalKind::Constant;
        self.read_only.extend((is_constant && !is_declared).then_some(id));
        if self.is_exact() {
            let notes = &mut *global.notes;
            let usual = match ty.size > LARGE_GLOBAL {
                _ if is_declared => ty.align,
                true => ty.preferred_align.max(LARGE_GLOBAL),
                false => ty.preferred_align,
            };
            describe_linkage(source.linkage, &attributes, notes);
            notes.interface.extend(is_constant.then(|| "constant".to_owned()));
            notes.alignment = Some(attributes.alignment.unwrap_or(usual));
            notes.is_mergeable = attributes.is_mergeable && is_constant;
            (notes.is_constant, notes.is_declared) = (is_constant, is_declared);
        }
        Ok(ty)
    }

    pub(super) fn define_global(&self, global: Pending<'a>, imported: &mut Imported) -> Parsed<()> {
        let Pending { id, source, ty } = global;
        let (at, mut contents) = (self.site(source.place), Contents::default());
        let value = source.value.as_ref().map_or(&Value::Undef, |initializer| &initializer.value);
        let laid_out = self.lay_out(value, &ty, &mut contents, at);
        let data = match imported.tolerate(Symbol::Global(id), laid_out)? {
            Some(()) => contents.data,
            None => vec![Datum::Unset(ty.size as u32)],
        };
        let global = &mut imported.module.globals[id];
        global.data = data;
        if self.is_exact() {
            global.notes.poisoned = contents.poisoned;
        }
        self.file_notes(&mut imported.module, Symbol::Global(id), at);
        Ok(())
    }

    /// Makes a use of an alias a use of its target. An exported alias of a function is also a function
    /// of its own, which calls the target.
    pub(super) fn declare_aliases(&mut self, imported: &mut Imported) -> Parsed<()> {
        for alias in self.source.globals.iter().filter(|global| !is_variable(global)) {
            let at = self.site(alias.place);
            let target = alias
                .value
                .as_ref()
                .filter(|_| alias.kind == GlobalKind::Alias)
                .map(|target| self.fold(&target.value, &self.types.of(&target.ty, at)?, at));
            let is_exact = self.left_out.take().unmodelled.is_empty();
            let target = match target {
                Some(Err(error)) if !error.is_unsupported => return Err(error),
                Some(Ok(Folded::Address(symbol, offset))) if is_exact => Some((symbol, offset)),
                _ => None,
            };
            if let Some((symbol, offset)) = target
                && !self.is_replaceable(alias.linkage, &alias.leading)
            {
                self.entities.insert(&alias.name, Entity::Address { symbol, offset, caveat: None });
            }
            if !is_internal(alias.linkage) {
                self.export_alias(alias, target, imported)?;
            }
        }
        Ok(())
    }

    fn export_alias(
        &self,
        alias: &'a llvm::Global,
        target: Option<(Symbol, i64)>,
        imported: &mut Imported,
    ) -> Parsed<()> {
        let (at, name, module) =
            (self.site(alias.place), symbol_name(&alias.name), &mut imported.module);
        if let Some((Symbol::Function(id), 0)) = target
            && let Some(header) = self.headers.get(&id)
        {
            let original = &module.functions[id];
            let results = original.result_types();
            let mut code = Builder::new(Function::new(
                &name,
                &Vec::from_iter(original.param_types()),
                results,
            ));
            let operands =
                [&[code.address_of(Symbol::Function(id))], code.function.params()].concat();
            let values = code.values(Op::Call, results, &operands);
            code.terminate(Op::Return, &values, &[]);
            code.function.linkage = Linkage::Exported;
            if self.is_exact() {
                let mut attributes = self.attributes(&alias.leading, Position::Result, at)?;
                attributes.convention = header.attributes.convention.clone();
                describe_linkage(alias.linkage, &attributes, &mut code.function.notes);
                code.function.notes.interface.extend(header.shape());
                code.function.notes.alignment = Some(1);
            }
            let symbol = Symbol::Function(module.functions.push(code.function));
            self.file_notes(module, symbol, at);
            return Ok(());
        }
        let symbol =
            Symbol::Global(module.globals.push(Global::new(name, Linkage::Exported, Vec::new())));
        let why = at.unsupported(format_args!("this `{}`", alias.kind.keyword()));
        // Callers can write the target through the alias.
        if let Some((target @ Symbol::Global(_), _)) = target
            && self.is_exact()
            && module.linkage(target) == Linkage::Internal
            && !module.notes(target).is_constant
        {
            module.notes_mut(target).leave_out(why.as_unmodelled(self.text));
        }
        imported.gaps.push((symbol, why));
        Ok(())
    }

    /// Gives each block that an `indirectbr` may reach a symbol, whose address is that of the block.
    pub(super) fn declare_labels(&mut self, module: &mut Module) {
        if !self.is_exact() {
            return;
        }
        for function in &self.source.functions {
            for last in function.blocks.iter().filter_map(|block| block.instructions.last()) {
                let llvm::Op::IndirectBr(_, targets) = &last.op else { continue };
                for block in targets {
                    self.labels.entry((&function.name, block)).or_insert_with(|| {
                        let name =
                            format!("{}.label.{}", symbol_name(&function.name), symbol_name(block));
                        let mut label = Global::new(name, Linkage::Internal, vec![Datum::Zero(1)]);
                        (label.notes.is_constant, label.notes.alignment) = (true, Some(1));
                        module.globals.push(label)
                    });
                }
            }
        }
    }

    /// Notes the code that runs without being called: assembly, constructors and destructors. Neither is
    /// run, so an edit of a module that has any is never proved as a whole.
    pub(super) fn note_hidden_users(&self, module: &mut Module) -> Parsed<()> {
        if !self.source.assembly.is_empty() {
            let whole = self.site(llvm::Place { start: 0, end: self.text.len() as u32, line: 1 });
            self.add_unseen(module, "module asm", whole.on("module"), "assembly")?;
        }
        for list in self.source.globals.iter().filter(|global| is_special(global)) {
            let (at, mut members) = (self.site(list.place), Vec::new());
            list.walk(&mut |part| {
                if let Part::Operand(llvm::Operand { value: Value::Global(name), .. }) = part
                    && let Some(&Entity::Address { symbol, .. }) = self.entities.get(name)
                {
                    members.push(symbol);
                }
            });
            let omission = match list.name.as_str() {
                _ if members.is_empty() => continue,
                name @ ("llvm.global_ctors" | "llvm.global_dtors") => {
                    self.add_unseen(module, name, at, "code that runs before or after `main`")?;
                    members = module.reached_from(members);
                    Omission::Meaning
                }
                _ => Omission::Instruction,
            };
            for symbol in members.into_iter().filter(|_| self.is_exact()) {
                let notes = module.notes_mut(symbol);
                if matches!(symbol, Symbol::Global(_)) && !notes.is_constant && !notes.is_declared {
                    let what = format!("what `@{}` lets happen to a global", list.name);
                    notes.leave_out(Unmodelled { what, line: at.line(), omission });
                }
            }
        }
        Ok(())
    }

    /// Adds an empty export whose note rules out a proof.
    fn add_unseen(&self, module: &mut Module, name: &str, at: Site<'_>, what: &str) -> Parsed<()> {
        if !self.is_exact() {
            return Err(at.unsupported(what));
        }
        let mut global = Global::new(name, Linkage::Exported, Vec::new());
        let notes = &mut *global.notes;
        (notes.is_constant, notes.is_discardable, notes.acts_unseen) = (true, true, true);
        let symbol = Symbol::Global(module.globals.push(global));
        self.leave_out(at, Omission::Instruction, what);
        self.file_notes(module, symbol, at);
        Ok(())
    }
}
