//! A user's module, and what a pass made of it.

use std::sync::{Arc, OnceLock};

use phizz_case::{Failure, FailureKind, Language, Oracle};
use phizz_generators::Unit;
use phizz_ir::SourceError;
use phizz_llvm::{Function, GlobalKind, Linkage, Module};
use phizz_reduce::llvm::instruction_count;
use phizz_subjects::Setback;
use phizz_subjects::command::{printable, without_particulars};
use rustc_hash::FxHashSet;

use crate::edit::{EditedModule, Pair, Side, Unpaired};
use crate::excerpt::excerpt;
use crate::unchanged::unchanged_functions;

/// A module of LLVM IR, with the text that it was read from.
#[derive(Clone)]
pub struct Program {
    pub text: Arc<str>,
    pub(crate) module: Arc<Module>,
}

pub(crate) struct Translation {
    /// What the pass was given, and what it made of that.
    pub(crate) sides: [Program; 2],
    /// The meaning of both sides, or else why the original cannot be read.
    pub(crate) edit: Result<EditedModule, String>,
    /// Whether its tests soon give up on long runs.
    pub(crate) is_hasty: bool,
    /// A function that is just as it is here counts as unchanged.
    baseline: Arc<Module>,
    unchanged: OnceLock<FxHashSet<String>>,
    /// The functions that the pass did not have to keep for callers outside the module.
    dispensable: FxHashSet<String>,
}

impl Program {
    /// The error says what is wrong, and on which line.
    pub fn parse(text: &str) -> Result<Program, String> {
        let module = phizz_llvm::parse(text).map_err(|error| error.with_line(text))?;
        Ok(Program { text: text.into(), module: module.into() })
    }

    /// The name by which a row knows `function`.
    pub fn name_of(function: &Function) -> String {
        symbol_name(&function.name)
    }

    /// A unit for each function that it defines.
    pub fn units(&self) -> Vec<Unit> {
        Unit::all_in(Module::clone(&self.module))
    }

    pub(crate) fn unit(&self, function: &str) -> Option<Unit> {
        let entry = self.definitions().find(|own| symbol_name(&own.name) == function)?;
        Some(Unit::cut(&self.module, &entry.name))
    }

    pub fn instruction_count(&self) -> usize {
        instruction_count(&self.module)
    }

    /// Each function that it defines, with something in it that is not modelled, if there is anything.
    pub fn survey(&self) -> Result<Vec<(String, Option<String>)>, String> {
        let identity = self.identity()?;
        let gap = |function: &str| match identity.pair(function, &[]) {
            Ok(pair) => pair.unmodelled().map(ToString::to_string),
            Err(Unpaired::Unsupported(spot)) => Some(spot.to_string()),
            Err(Unpaired::Mismatched(why)) => Some(why),
        };
        Ok(self.functions().into_iter().map(|name| (name.clone(), gap(&name))).collect())
    }

    /// Whether testing finds any input on which `function` is defined and ends.
    pub fn ever_runs(&self, function: &str) -> bool {
        let pair = self.identity().ok().and_then(|identity| identity.pair(function, &[]).ok());
        pair.is_some_and(|pair| pair.test().compared() > 0)
    }

    /// The edit that changes nothing.
    fn identity(&self) -> Result<EditedModule, String> {
        let side =
            read(self.with_internals_exported().as_ref().map_or(&self.text, |own| &own.text))?;
        Ok(EditedModule::new(side.clone(), side))
    }

    /// The names of the functions that it defines.
    pub(crate) fn functions(&self) -> Vec<String> {
        self.definitions().map(|function| symbol_name(&function.name)).collect()
    }

    fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.module.functions.iter().filter(|function| !function.is_declaration())
    }

    /// A copy in which a pass must keep every function and variable as callers know it, unless that is
    /// so already. Only the words of linkage differ, so every line keeps its number.
    pub(crate) fn with_internals_exported(&self) -> Option<Program> {
        let Module { globals, functions, .. } = &*self.module;
        let variables = globals.iter().filter(|global| global.kind == GlobalKind::Variable);
        let variables = variables.map(|global| (global.linkage_place, global.linkage));
        let functions = functions.iter().map(|function| (function.linkage_place, function.linkage));
        let mut words = Vec::from_iter(variables.chain(functions));
        words.retain(|&(_, linkage)| kept(linkage) != linkage);
        words.sort_by_key(|(place, _)| place.start);
        let (mut text, mut copied) = (String::new(), 0);
        for (place, linkage) in &words {
            // With the word `external`, a variable would be a declaration.
            let word = Some(kept(*linkage)).filter(|&linkage| linkage != Linkage::External);
            text.extend([
                &self.text[copied..place.span().start],
                word.map_or("", Linkage::keyword),
            ]);
            copied = place.span().end;
        }
        (!words.is_empty()).then(|| {
            Program::parse(&(text + &self.text[copied..])).expect("any linkage can be read")
        })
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
                Module { data_layout, triple, ..Module::clone(&self.module) }.to_string()
            }
            _ => self.text.to_string(),
        }
    }
}

fn read(text: &str) -> Result<Side, String> {
    Side::read(text, Language::Llvm).map_err(|error| error.with_line(text))
}

fn invalid(pass: &str, message: String, site: &str) -> Setback {
    let failure = Failure::new(FailureKind::InvalidIr, Oracle::Verifier, pass, printable(&message));
    Setback::Failure(failure.at(without_particulars(site)))
}

/// The name that the lowered module has for a symbol.
pub(crate) fn symbol_name(name: &phizz_llvm::Name) -> String {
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
    /// It is an error if what the pass called `pass` has written is not valid LLVM IR.
    pub(crate) fn new(
        original: &Program,
        edited: &str,
        pass: &str,
    ) -> Result<Translation, Setback> {
        if edited.trim().is_empty() && original.definitions().next().is_some() {
            return Err(invalid(
                pass,
                format!("{pass} writes nothing to standard output"),
                "no output",
            ));
        }
        let refuse = |error: SourceError| {
            let why = error.with_line(edited);
            match error.is_unsupported {
                true => {
                    Setback::Unsupported(format!("what {pass} writes cannot be read, at {why}"))
                }
                false => invalid(
                    pass,
                    format!("what {pass} writes is not valid, at {why}"),
                    &error.message,
                ),
            }
        };
        let module = phizz_llvm::parse(edited).map_err(refuse)?;
        let after = Program { text: edited.into(), module: module.into() };
        let edit = match read(&original.text_for_target_of(&after.module)) {
            Ok(before) => {
                Ok(EditedModule::new(before, Side::read(edited, Language::Llvm).map_err(refuse)?))
            }
            Err(why) => Err(format!("the original cannot be read, at {why}")),
        };
        let remaining = FxHashSet::from_iter(after.definitions().map(|function| &function.name));
        let dispensable = original.definitions().filter(|function| match function.linkage {
            Linkage::Private | Linkage::Internal | Linkage::AvailableExternally => true,
            linkage => kept(linkage) != linkage && !remaining.contains(&function.name),
        });
        Ok(Translation {
            edit,
            is_hasty: false,
            baseline: original.module.clone(),
            unchanged: OnceLock::new(),
            dispensable: dispensable.map(|function| symbol_name(&function.name)).collect(),
            sides: [original.clone(), after.clone()],
        })
    }

    /// If the pass gave an `earlier` answer before a patch, only what differs from that counts as a change.
    pub(crate) fn against(self, earlier: Option<&str>) -> Translation {
        let earlier = earlier.and_then(|text| phizz_llvm::parse(text).ok());
        Translation { baseline: earlier.map_or(self.baseline, Arc::new), ..self }
    }

    /// A small module on which the pass may take the same steps as it took to edit `pair`.
    pub(crate) fn excerpt(&self, pair: &Pair) -> String {
        let (exports, outside) = (pair.exports(), pair.outside_callees());
        let is_root = |name: &phizz_llvm::Name| exports.contains(&*symbol_name(name));
        let is_outside = |name: &phizz_llvm::Name| outside.contains(&*symbol_name(name));
        excerpt(self.sides.each_ref().map(|side| &*side.module), is_root, is_outside).to_string()
    }

    pub(crate) fn is_unchanged(&self, function: &str) -> bool {
        let find = || unchanged_functions(&self.baseline, &self.sides[1].module);
        self.unchanged.get_or_init(|| find().iter().map(symbol_name).collect()).contains(function)
    }

    /// Whether `function` uses an internal variable that something else uses too.
    pub(crate) fn shares_state(&self, function: &str) -> bool {
        self.edit.as_ref().is_ok_and(|edit| !edit.shared_state(function).is_empty())
    }

    pub(crate) fn keeps_export(&self, function: &str) -> bool {
        !self.dispensable.contains(function)
    }
}
