//! Listens to what an outside pass tells of its own work: its remarks, its statistics and its coverage counters.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;

use phizz_process::scratch_file;
use rustc_hash::FxHashSet;

use crate::command::opt::Opt;
use crate::command::without_particulars;
use crate::coverage::CoveragePoint;
use crate::transform::LlvmPass;

/// These make `opt` say on standard error what it did, and what it declined to do.
const TALKATIVE: &str = "-stats -pass-remarks=. -pass-remarks-missed=.";

pub struct Listener {
    /// The pass, set up to tell all that it can.
    pub pass: LlvmPass,
    /// Where a program that was built with `-fprofile-instr-generate`, or Rust's `instrument-coverage`, leaves its counters.
    profile: File,
}

impl Listener {
    pub fn new(pass: &LlvmPass) -> anyhow::Result<Listener> {
        let profile = scratch_file()?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), profile.as_raw_fd());
        let pass = pass.with_command(|command| {
            let command = Opt::find(command).map_or(command.to_owned(), |opt| opt.with(TALKATIVE));
            format!("export LLVM_PROFILE_FILE={path}; {command}")
        });
        Ok(Listener { pass, profile })
    }

    /// What the last run showed, which wrote `errors` to standard error.
    pub fn heard(&mut self, errors: &str) -> anyhow::Result<FxHashSet<CoveragePoint>> {
        let mut profile = Vec::new();
        self.profile.rewind()?;
        self.profile.read_to_end(&mut profile)?;
        self.profile.set_len(0)?;
        let said = errors.lines().map(without_particulars).map(CoveragePoint::of_signal);
        let counted = counters_hit(&profile).into_iter().flatten().map(CoveragePoint::of_signal);
        Ok(said.chain(counted).collect())
    }
}

/// The indices of the counters that are not zero, in a raw profile of LLVM 14 or later.
///
/// After its header, a profile has the identity of the binary, a record for each function, padding, and the counters.
fn counters_hit(profile: &[u8]) -> Option<impl Iterator<Item = usize>> {
    const MAGIC: &[u8] = b"\x81rforpl\xFF";
    let (words, _) = profile.strip_prefix(MAGIC)?.as_chunks::<8>();
    let word = |index: usize| usize::try_from(u64::from_le_bytes(*words.get(index)?)).ok();
    let (header_words, record_bytes): (usize, usize) = match word(0)? as u32 {
        8 => (11, 48),
        9 => (14, 64),
        10 => (16, 64),
        _ => return None,
    };
    let (identity, records, padding, counters) = (word(1)?, word(2)?, word(3)?, word(4)?);
    let parts = [identity, records.checked_mul(record_bytes)?, padding];
    let start = parts.into_iter().try_fold(8 * header_words, usize::checked_add)?;
    let counters = profile.get(start..)?.as_chunks::<8>().0.get(..counters)?;
    Some(counters.iter().enumerate().filter(|(_, count)| **count != [0; 8]).map(|(index, _)| index))
}
