//! Verifies class declarations, and the `method` instructions that refer to them.

use super::{Checked, Verifier};
use crate::{Class, FuncId, GlobalId, Inst, Linkage, Module};

pub(super) fn check_class(module: &Module, id: GlobalId) -> Result<(), String> {
    let global = &module.globals[id];
    let Some(Class { parent, methods }) = &global.class else { return Ok(()) };
    if global.linkage == Linkage::Exported || !global.data.is_empty() {
        return Err("a class is internal, and has no data".to_owned());
    }
    if !methods.iter().all(|&method| module.functions.is_valid(method)) {
        return Err("one of its methods is not in the module".to_owned());
    }
    let Some(parent) = *parent else { return Ok(()) };
    let earlier =
        module.globals.get(parent).filter(|_| parent < id).and_then(|parent| parent.class.as_ref());
    let inherited = &earlier.ok_or("a class extends only a class that comes before it")?.methods;
    if methods.len() < inherited.len() {
        return Err(format!(
            "it has to list a method for each of the {} of @{}",
            inherited.len(),
            module.globals[parent].name
        ));
    }
    let differs = |&(&own, &old): &(&FuncId, &FuncId)| {
        let (Some(own), Some(old)) = (module.functions.get(own), module.functions.get(old)) else {
            return false;
        };
        !own.param_types().eq(old.param_types()) || own.result_types() != old.result_types()
    };
    methods.iter().zip(inherited).find(differs).map_or(Ok(()), |(&own, &old)| {
        Err(format!(
            "@{} overrides @{}, whose types differ",
            module.functions[own].name, module.functions[old].name
        ))
    })
}

impl Verifier<'_> {
    pub(super) fn check_method(&self, inst: Inst) -> Checked {
        let named = self
            .function
            .method_of(inst)
            .and_then(|(id, number)| Some((self.module.globals[id].class.as_ref()?, number)));
        match named {
            None => Err(self.blame(inst, "needs an object, the name of a class and a number")),
            Some((class, number)) if number >= class.methods.len() => Err(self.blame(
                inst,
                format!(
                    "wants method {number} of a class that has {}, counted from 0",
                    class.methods.len()
                ),
            )),
            Some(_) => Ok(()),
        }
    }
}
