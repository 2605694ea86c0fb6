//! Groups failures, and keeps the first case of each group on disk.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::job::FailedCase;
use crate::check::Kind;
use crate::files::write_whole;

/// The version of `finding.json` and of the folder that it is in.
const FORMAT_VERSION: u32 = 1;

const CASE_FILE: &str = "original.ssa";
const RECORD_FILE: &str = "finding.json";

/// One kind of failure in one stage, however many cases hit it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub pass: String,
    pub count: u64,
    /// The lowest-numbered case with this failure, which the rest of the fields describe.
    pub case: u64,
    pub instructions: usize,
    pub function: Option<String>,
    pub args: Vec<String>,
    pub message: String,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    #[serde(skip)]
    detail: String,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    seed: u64,
    #[serde(flatten)]
    finding: &'a Finding,
}

pub(super) struct Findings {
    folder: PathBuf,
    seed: u64,
    most: Option<usize>,
}

impl Findings {
    pub(super) fn new(out: &Path, seed: u64, most: Option<usize>) -> Findings {
        Findings { folder: out.join("findings"), seed, most }
    }

    pub(super) fn is_full(&self, found: &[Finding]) -> bool {
        self.most.is_some_and(|most| found.len() >= most)
    }

    pub(super) fn record(
        &mut self,
        found: &mut Vec<Finding>,
        failed: FailedCase,
    ) -> anyhow::Result<()> {
        let FailedCase { case, failure, text, instructions } = failed;
        let group = (failure.kind, &failure.stage, &failure.detail);
        if let Some(known) =
            found.iter_mut().find(|known| (known.kind, &known.pass, &known.detail) == group)
        {
            known.count += 1;
            return Ok(());
        }
        if self.is_full(found) {
            return Ok(());
        }
        let program =
            text.as_deref().unwrap_or("; The generator did not get as far as a program.\n");
        let text = format!(
            "; {} in {}: case {case} of seed {}\n{program}",
            failure.kind, failure.stage, self.seed
        );
        let path = self.place(&format!("{}-{}", failure.stage, failure.kind), &text);
        write_whole(&path, text.as_bytes())?;

        let (function, args) = failure
            .input
            .map(|input| (input.function.to_string(), input.shown_arguments()))
            .unzip();
        let (kind, pass, message, detail) =
            (failure.kind, failure.stage, failure.message, failure.detail);
        let args = args.unwrap_or_default();
        found.push(Finding {
            kind,
            pass,
            count: 1,
            case,
            instructions,
            function,
            args,
            message,
            path,
            detail,
        });
        self.write_counts(&found[found.len() - 1..])
    }

    /// A place for the case `text` that holds no other, so that nothing found earlier is lost.
    fn place(&self, stem: &str, text: &str) -> PathBuf {
        let hash =
            text.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let candidates = (hash % 0x1_0000..)
            .map(|tag| self.folder.join(format!("{stem}-{tag:04x}")).join(CASE_FILE));
        let mut free = candidates
            .filter(|path| std::fs::read(path).ok().is_none_or(|held| held == text.as_bytes()));
        free.next().expect("there is no end of tags")
    }

    pub(super) fn write_counts(&self, found: &[Finding]) -> anyhow::Result<()> {
        found.iter().try_for_each(|finding| {
            let record = Record { version: FORMAT_VERSION, seed: self.seed, finding };
            let json = serde_json::to_string_pretty(&record)? + "\n";
            write_whole(&finding.path.with_file_name(RECORD_FILE), json.as_bytes())
        })
    }
}
