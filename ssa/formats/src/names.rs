//! Makes names that are unique and that follow the spelling rules of a format.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Function, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Namer {
    taken: FxHashSet<String>,
    suffixes: FxHashMap<String, u32>,
}

impl Namer {
    /// Returns `wish` with each unusual character replaced by `_`, and with a suffix if it is taken.
    pub(crate) fn fresh(&mut self, wish: &str) -> String {
        self.fresh_with(wish, '.')
    }

    /// Like `fresh`, for a format whose only punctuation besides `_` is `separator`.
    pub(crate) fn fresh_with(&mut self, wish: &str, separator: char) -> String {
        let stem = wish.replace(|c: char| !c.is_ascii_alphanumeric() && c != separator, "_");
        let mut name = stem.clone();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(stem.clone()).or_default();
            *suffix += 1;
            name = format!("{stem}{separator}{suffix}");
        }
        name
    }

    /// Like `fresh`, but adds `prefix` unless the name starts with a letter or `_`.
    pub(crate) fn identifier(&mut self, wish: &str, prefix: char) -> String {
        if wish.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            self.fresh(wish)
        } else {
            self.fresh(&format!("{prefix}{wish}"))
        }
    }
}

/// Converts the name of a function or a global to the form that a module stores. `"`, `\` and bytes that
/// are not printable text are escaped as in LLVM, like `\0A`, so different names stay different.
pub(crate) fn symbol_name(bytes: &[u8]) -> String {
    let escaped =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02X}")).collect::<String>();
    let mut name = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || matches!(c, '"' | '\\') {
                name += &escaped(c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                name.push(c);
            }
        }
        name += &escaped(chunk.invalid());
    }
    if name.is_empty() { "\\".to_owned() } else { name }
}

/// The names within one function. Values and blocks share a name space.
pub(crate) struct Locals {
    pub(crate) values: SecondaryMap<Value, String>,
    pub(crate) blocks: SecondaryMap<Block, String>,
    pub(crate) namer: Namer,
}

impl Locals {
    pub(crate) fn of(function: &Function) -> Locals {
        let (mut namer, mut values, mut blocks) =
            (Namer::default(), SecondaryMap::<_, String>::new(), SecondaryMap::new());
        let results = function.insts().flat_map(|inst| function.results(inst));
        for &value in function.params().iter().chain(results) {
            if values[value].is_empty() {
                let wish = function.label(value).map_or_else(|| value.to_string(), str::to_owned);
                values[value] = namer.identifier(&wish, 'v');
            }
        }
        for &block in function.cfg().blocks() {
            let wish = function.block_label(block).map_or_else(|| block.to_string(), str::to_owned);
            blocks[block] = namer.identifier(&wish, 'b');
        }
        Locals { values, blocks, namer }
    }
}

pub(crate) fn commas(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
