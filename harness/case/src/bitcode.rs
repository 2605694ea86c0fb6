//! Reads a program's text, and has `llvm-dis` make text of LLVM bitcode.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use phizz_process::shell::{End, Finished, Invocation, Shell};
use phizz_support::files::{decode_text, read_bytes, shown};

use crate::{Language, language_of};

const DISASSEMBLER: &str = "llvm-dis";
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TEXT_BYTES: usize = 256 << 20;

/// Bitcode starts with one of two marks. The second is that of the wrapper which Apple's targets use.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

/// The text of a program, and its language if its contents or its name say. `preferred` is the
/// `llvm-dis` to try first.
pub fn read_program(
    path: &Path,
    preferred: Option<&str>,
) -> anyhow::Result<(String, Option<Language>)> {
    let bytes = read_bytes(path)?;
    if !is_bitcode(&bytes) {
        return Ok((decode_text(&bytes), language_of(path)));
    }
    let text = disassemble(&bytes, preferred)
        .with_context(|| format!("{} is LLVM bitcode", shown(path)))?;
    Ok((text, Some(Language::Llvm)))
}

/// Runs `preferred` on `bitcode` if that can start, and otherwise the newest `llvm-dis` on the `PATH`.
pub fn disassemble(bitcode: &[u8], preferred: Option<&str>) -> anyhow::Result<String> {
    let mut shell = Shell::default();
    for program in preferred.map(PathBuf::from).into_iter().chain(newest_disassembler()) {
        let invocation = Invocation {
            command: "exec \"$1\"",
            argument: Some(program.as_os_str()),
            input: bitcode,
            timeout: TIMEOUT,
            max_output: Some(MAX_TEXT_BYTES),
        };
        let Finished { end, output, errors } = shell.run(&invocation, &|| false)?;
        match end {
            End::Exited(status) if status.success() => return Ok(decode_text(&output)),
            _ if end.could_not_start() => {}
            _ => bail!(
                "{} cannot read it: {:.300}",
                program.display(),
                errors.lines().next().unwrap_or("it gives no reason").escape_debug().to_string()
            ),
        }
    }
    bail!("phizz reads bitcode through `{DISASSEMBLER}`, and there is none on the PATH")
}

/// LLVM reads the bitcode of every earlier version, so the highest number is the best choice.
fn newest_disassembler() -> Option<PathBuf> {
    let version = |path: &Path| match path.file_name()?.to_str()?.strip_prefix(DISASSEMBLER)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('-')?.parse::<u32>().ok(),
    };
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH")?));
    // Of equals the last is chosen, so the folders are searched backwards.
    let entries = folders.iter().rev().flat_map(std::fs::read_dir).flatten().flatten();
    let programs =
        entries.map(|entry| entry.path()).filter_map(|path| Some((version(&path)?, path)));
    programs.max_by_key(|&(version, _)| version).map(|(_, path)| path)
}
