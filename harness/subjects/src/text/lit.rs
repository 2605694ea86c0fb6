//! Makes a reduced LLVM case into a `lit` test, which fails for as long as the bug is there.

use phizz_case::{Language, in_form};
use phizz_formats::llvm;
use phizz_ir::{Linkage, Module, Symbol};

use super::TextPass;
use super::test_case::Facts;
use crate::command::for_lit;
use crate::dialect::Driver;
use crate::transform::LOST_EXPORT;

impl TextPass {
    /// The LLVM program of this name that goes with the command's `opt`.
    pub(super) fn llvm_tool(&self, name: &str) -> String {
        self.opt().map_or(name.to_owned(), |opt| opt.sibling(name))
    }

    /// The `RUN` and `CHECK` lines, and the text of the driver if they need one.
    pub(super) fn lit_test(
        &self,
        pass: &str,
        facts: &Facts<'_>,
    ) -> anyhow::Result<(String, Option<String>)> {
        let run = format!("\nRUN: {} < %s", for_lit(pass));
        let module = in_form(&facts.case.module, Language::Llvm, self.dialect().style);
        let input = self.dialect().write(&module)?;
        let words = facts.poison.and_then(|origin| opcode_and_flags(origin.line.as_deref()?));
        // If the input has the same flags, a right pass may keep them, so `CHECK-NOT` would be wrong.
        if let Some(words) = words.filter(|words| !input.contains(words)) {
            return Ok((format!("{run} | FileCheck %s\nCHECK-NOT: {words}"), None));
        } else if facts.is_hidden_from_machines {
            let prove = "phizz prove edit %s %t.ll > %t.txt || grep -E '^(bounded|unknown)' %t.txt";
            return Ok((format!("{run} > %t.ll\nRUN: {prove}"), None));
        }
        if facts.failure.site == LOST_EXPORT {
            return Ok((format!("{run} | FileCheck %s{}", exports(&module)), None));
        }
        let Some(driver) =
            facts.sample.and_then(|sample| Driver::of(self.dialect(), &module, sample))
        else {
            return Ok((
                format!("{run} | {} -passes=verify -disable-output", self.llvm_tool("opt")),
                None,
            ));
        };
        let lli = format!("{} --extra-module=%S/{} -", self.llvm_tool("lli"), Driver::FILE);
        Ok((format!("{run} | {}", driver.checked(&lli)), Some(driver.text)))
    }
}

/// Gives `add nsw i8` for `%y = add nsw i8 %x, 1`.
fn opcode_and_flags(line: &str) -> Option<&str> {
    Some(line.split_once(" = ")?.1.split(['%', ',']).next()?.trim())
}

fn exports(module: &Module) -> String {
    let check = |symbol: Symbol| match (symbol, llvm::printed_name(module.name(symbol))) {
        (Symbol::Function(_), name) => format!("\nCHECK-DAG: define {{{{.*}}}}{name}("),
        (Symbol::Global(_), name) => {
            format!("\nCHECK-DAG: {name} = {{{{(local_unnamed_addr )?}}}}global")
        }
    };
    module
        .symbols()
        .filter(|&symbol| module.linkage(symbol) == Linkage::Exported)
        .map(check)
        .collect()
}
