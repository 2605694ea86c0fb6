//! Programs that are kept as LLVM modules, because phizz IR cannot say all that is in them.

mod mutation;

use std::fmt;

use arbitrary::Unstructured;
pub use mutation::Vocabulary;
use phizz_llvm::intrinsics::declarations;
use phizz_llvm::{Function, FunctionType, Linkage, Linker, Module, Name};
use rustc_hash::FxHashMap;

use crate::dice::Dice;

/// One function, which is the *entry*, and all that it refers to. It prints as a module that starts with the entry.
#[derive(Clone)]
pub struct Unit {
    pub module: Module,
}

impl Unit {
    /// Cuts `entry` out of `module`, and exports it.
    pub fn cut(module: &Module, entry: &Name) -> Unit {
        let mut module = module.part(entry);
        // The rest only says where a module came from, and would pile up as units are linked and cut out again.
        module.named_metadata.retain(|(name, _)| &**name == Module::FLAGS);
        module.sweep(|| true);
        let index = module.functions.iter().position(|function| function.name == *entry);
        module.functions[..=index.expect("the entry is a function")].rotate_right(1);
        module.functions[0].linkage = Linkage::External;
        module.functions.iter_mut().for_each(|function| function.use_orders.clear());
        Unit { module }
    }

    /// A unit for each function that `module` defines. Debug information would outweigh the code, and is left out.
    pub fn all_in(mut module: Module) -> Vec<Unit> {
        module.strip_debug_information();
        let definitions = module.functions.iter().filter(|function| !function.is_declaration());
        definitions.map(|function| Unit::cut(&module, &function.name)).collect()
    }

    /// Reads what a unit has printed.
    pub fn parse(text: &str) -> Option<Unit> {
        let module = phizz_llvm::parse(text).ok()?;
        (!module.functions.first()?.is_declaration()).then_some(Unit { module })
    }

    /// Divides `units` into lists of the indices of those that can be linked.
    pub fn batches(units: &[&Unit]) -> Vec<Vec<usize>> {
        let mut batches: Vec<(Vec<usize>, FxHashMap<&Name, FunctionType>)> = Vec::new();
        for (index, Unit { module }) in units.iter().enumerate() {
            // LLVM rewrites a call of an intrinsic whose type has changed, so a pass's output may differ from its input there.
            let intrinsics = Vec::from_iter(declarations(module).map(|it| (&it.name, it.ty())));
            let place = batches.iter().position(|(members, known)| {
                module.has_same_target(&units[members[0]].module)
                    && intrinsics.iter().all(|(name, ty)| known.get(name).is_none_or(|it| it == ty))
            });
            let (members, known) = match place {
                Some(place) => &mut batches[place],
                None => batches.push_mut(Default::default()),
            };
            members.push(index);
            known.extend(intrinsics);
        }
        batches.into_iter().map(|(members, _)| members).collect()
    }

    /// The module that has all of `units`, and the name of each one's entry. They must be of one [batch](Self::batches).
    pub fn link(units: &[&Unit]) -> (Module, Vec<Name>) {
        let mut linker = Linker::default();
        let add = |unit: &&Unit| linker.add(unit.module.clone(), &unit.entry().name);
        let entries = units.iter().map(add).collect();
        (linker.whole, entries)
    }

    /// The unit that has `entry`, in a [linked](Self::link) module or in what a pass has made of one.
    pub fn unlink(whole: &Module, entry: &Name) -> Option<Unit> {
        whole.function(entry).filter(|function| !function.is_declaration())?;
        let (part, entry) = Linker::unlink(whole, entry);
        Some(Unit::cut(&part, &entry))
    }

    pub fn entry(&self) -> &Function {
        &self.module.functions[0]
    }

    pub fn instruction_count(&self) -> usize {
        self.module.functions.iter().flat_map(Function::instructions).count()
    }

    /// Makes a few changes, some of them with code from `donor`. The unit stays valid, but need not stay defined.
    pub fn mutate(&mut self, donor: &Unit, vocabulary: Vocabulary, bytes: &mut Unstructured<'_>) {
        mutation::mutate(&mut self.module, &donor.module, vocabulary, &mut Dice::new(bytes));
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.fmt(f)
    }
}
