//! Finds out, from trivial programs, which version of its language a tool reads.

use anyhow::bail;
use phizz_case::{CaseFile, Language};
use phizz_formats::llvm::Pointers;
use phizz_generators::{Feature, Features};

use super::Dialect;

/// How much of the tool's standard error an error repeats.
const CHARACTERS_SHOWN: usize = 2000;

pub(crate) const ADDITION: &str = "%y: i64 = add %x, 1";
pub(crate) const ACCESS: &str = "slot $s 8\nstore $s, %x\n%y: i64 = load $s";

impl Dialect {
    /// A program whose `body` makes `%y` of `%x`.
    pub(crate) fn trivial(&self, body: &str) -> CaseFile {
        let text =
            format!("; run: @main(1)\nexport func @main(%x: i64) -> i64 {{\n{body}\nreturn %y\n}}");
        self.adapted(&CaseFile::parse(&text, Language::Ssa).expect("it is well formed"))
    }

    /// This dialect, with the pointers and the flags that an LLVM tool takes. `refusal` says why the tool does not take
    /// the [trivial](Self::trivial) program with some body.
    pub(crate) fn as_read_by(
        &self,
        allowed: Features,
        refusal: impl Fn(Dialect, &str) -> anyhow::Result<Option<String>>,
    ) -> anyhow::Result<Dialect> {
        let mut dialect = self.clone();
        if let Some(why) = refusal(dialect.clone(), ACCESS)? {
            dialect.pointers = Pointers::Typed;
            if allowed.has(Feature::Memory) && refusal(dialect.clone(), ACCESS)?.is_some() {
                bail!(
                    "the command fails on a trivial module with pointers, opaque or typed; if it takes none, give --without memory: {why}"
                );
            }
        }
        let promises = [
            "%y: i64 = or.disjoint %x, 2",
            "%n: i8 = trunc %x\n%y: i64 = zext.nneg %n",
            "%n: i8 = trunc.nuw %x\n%y: i64 = zext %n",
        ];
        for (op, body) in Dialect::RECENT.into_iter().zip(promises) {
            let refusal = refusal(dialect.clone(), body)?;
            dialect.too_new.extend(refusal.map(|_| op));
        }
        Ok(dialect)
    }
}

/// Adds what a tool `said` on standard error to `why` it is refused, unless that tells it already.
pub(crate) fn with_errors(why: String, said: &str) -> String {
    let is_told = said.trim().lines().all(|line| why.contains(line.trim()));
    if is_told { why } else { format!("{why}\n{:.CHARACTERS_SHOWN$}", said.trim_end()) }
}
