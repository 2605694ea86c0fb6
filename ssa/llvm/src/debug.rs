//! Removes debug information, whose parts must stay consistent with each other and with the code.

use crate::rules::calls_any;
use crate::{Function, Module, PartMut, Walk};

/// The attachments that may lead to debug information.
const ATTACHMENTS: [&str; 4] = ["dbg", "llvm.loop", "heapallocsite", "DIAssignID"];

fn detach(part: PartMut<'_>) {
    if let PartMut::Attachments(list) = part {
        list.retain(|attachment| !ATTACHMENTS.contains(&&*attachment.kind));
    }
}

impl Function {
    pub fn strip_debug_information(&mut self) {
        for block in &mut self.blocks {
            block.instructions.retain(|instruction| !calls_any(instruction, &["llvm.dbg."]));
        }
        self.instructions_mut().for_each(|instruction| instruction.records.clear());
        self.walk_mut(&mut detach);
    }
}

impl Module {
    /// The named metadata that lists the compile units.
    pub const COMPILE_UNITS: &str = "llvm.dbg.cu";

    pub fn has_debug_information(&self) -> bool {
        self.named_metadata.iter().any(|(name, _)| &**name == Module::COMPILE_UNITS)
    }

    /// The nodes themselves stay, until the module is [swept](Module::sweep).
    pub fn strip_debug_information(&mut self) {
        if self.has_debug_information() {
            self.functions.iter_mut().for_each(Function::strip_debug_information);
            self.globals.walk_mut(&mut detach);
            self.named_metadata.retain(|(name, _)| &**name != Module::COMPILE_UNITS);
        }
    }
}
