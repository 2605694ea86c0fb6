//! A user's module, and what a pass made of it.

use std::sync::Arc;

use phizz_case::Language;
use phizz_ir::SourceError;
use phizz_llvm::{Function, GlobalKind, Linkage, Module};
use rustc_hash::FxHashSet;

use crate::edit::{EditedModule, Side};
use crate::unchanged::unchanged_functions;

pub(crate) struct Program {
    pub(crate) text: Arc<str>,
    module: Module,
}

pub(crate) struct Translation {
    /// The meaning of both sides, or else why one of them cannot be read.
    pub(crate) edit: Result<EditedModule, String>,
    unchanged: FxHashSet<String>,
    /// The functions that the pass did not have to keep for callers outside the module.
    dispensable: FxHashSet<String>,
}

impl Program {
    pub(crate) fn parse(text: &str) -> Result<Program, String> {
        let module = phizz_llvm::parse(text).map_err(|error| error.with_line(text))?;
        Ok(Program { text: text.into(), module })
    }

    /// The names of the functions that it defines.
    pub(crate) fn functions(&self) -> Vec<String> {
        self.definitions().map(|function| symbol_name(&function.name)).collect()
    }

    fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.module.functions.iter().filter(|function| !function.is_declaration())
    }

    /// A copy in which a pass must keep every function and variable as callers know it, unless that is
    /// so already.
    pub(crate) fn with_internals_exported(&self) -> Option<Program> {
        let mut module = self.module.clone();
        let variables =
            module.globals.iter_mut().filter(|global| global.kind == GlobalKind::Variable);
        let functions = module.functions.iter_mut().map(|function| &mut function.linkage);
        let mut is_changed = false;
        for linkage in variables.map(|global| &mut global.linkage).chain(functions) {
            is_changed |= std::mem::replace(linkage, kept(*linkage)) != *linkage;
        }
        is_changed.then(|| Program { text: module.to_string().into(), module })
    }

    /// The text, for the target of `edited`. `opt` takes a layout from its options or from the triple,
    /// and its work is right only under that one.
    fn text_for_target_of(&self, edited: &Module) -> String {
        let stated = |module: &Module| {
            [&module.data_layout, &module.triple].map(|setting| Some(setting.as_ref()?.0.clone()))
        };
        match &edited.data_layout {
            Some((layout, _))
                if self.module.data_layout.is_none()
                    && stated(&self.module)[1] == stated(edited)[1] =>
            {
                // At the end, it leaves the numbers of the other lines alone.
                format!("{}\ntarget datalayout = \"{layout}\"\n", self.text)
            }
            Some(_) if stated(&self.module) != stated(edited) => {
                let (data_layout, triple) = (edited.data_layout.clone(), edited.triple.clone());
                Module { data_layout, triple, ..self.module.clone() }.to_string()
            }
            _ => self.text.to_string(),
        }
    }
}

/// The name that the lowered module has for a symbol.
fn symbol_name(name: &phizz_llvm::Name) -> String {
    match name {
        phizz_llvm::Name::Named(text) => {
            let plain = String::from_utf8(text.unescaped()).ok();
            let is_plain =
                |name: &String| !name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'));
            plain.filter(is_plain).unwrap_or_else(|| text.replace("\\\\", "\\5C"))
        }
        number => number.to_string(),
    }
}

/// The nearest linkage under which an unused definition may not be deleted.
fn kept(linkage: Linkage) -> Linkage {
    match linkage {
        Linkage::Private | Linkage::Internal | Linkage::AvailableExternally => Linkage::External,
        Linkage::LinkOnce => Linkage::Weak,
        Linkage::LinkOnceOdr => Linkage::WeakOdr,
        other => other,
    }
}

impl Translation {
    /// It is an error if `edited` is not LLVM IR at all.
    pub(crate) fn new(original: &Program, edited: &str) -> Result<Translation, String> {
        let after = Program::parse(edited)
            .map_err(|why| format!("what the command writes is not valid, at {why}"))?;
        let read = |text: &str, side: &str| {
            Side::read(text, Language::Llvm).map_err(|error: SourceError| {
                format!("the {side} cannot be read, at {}", error.with_line(text))
            })
        };
        let before = read(&original.text_for_target_of(&after.module), "original");
        let edit = before.and_then(|before| Ok(EditedModule::new(before, read(edited, "edit")?)));
        let remaining = FxHashSet::from_iter(after.definitions().map(|function| &function.name));
        let dispensable = original.definitions().filter(|function| match function.linkage {
            Linkage::Private | Linkage::Internal | Linkage::AvailableExternally => true,
            linkage => kept(linkage) != linkage && !remaining.contains(&function.name),
        });
        Ok(Translation {
            edit,
            unchanged: unchanged_functions(&original.module, &after.module)
                .iter()
                .map(symbol_name)
                .collect(),
            dispensable: dispensable.map(|function| symbol_name(&function.name)).collect(),
        })
    }

    pub(crate) fn is_unchanged(&self, function: &str) -> bool {
        self.unchanged.contains(function)
    }

    pub(crate) fn keeps_export(&self, function: &str) -> bool {
        !self.dispensable.contains(function)
    }
}
