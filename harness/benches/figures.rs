//! Brings `docs/benchmarks.md` up to date: `cargo bench --bench figures`.
//!
//! The page shows each measurement as a `console` block, whose first line is a command. This runs every such
//! command from the top of the repository, and puts what it prints in place of the rest of the block.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use rayon::prelude::*;

const OPENING: &str = "```console\n$ ";
const CLOSING: &str = "```\n";

fn main() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let path = root.join("docs/benchmarks.md");
    let page = std::fs::read_to_string(&path)?;
    let mut pieces: Vec<String> = page.split(OPENING).map(str::to_owned).collect();
    // Every figure is processor time, so the commands can run side by side.
    pieces.iter_mut().skip(1).par_bridge().try_for_each(|piece| {
        let (command, rest) = piece.split_once('\n').context("a block has no command")?;
        let (_, prose) = rest.split_once(CLOSING).context("a block has no end")?;
        *piece = format!("{command}\n{}{CLOSING}{prose}", output_of(command, &root)?);
        anyhow::Ok(())
    })?;
    Ok(std::fs::write(path, pieces.join(OPENING))?)
}

/// `phizz` in a command is the binary that was built with this benchmark.
fn output_of(command: &str, root: &Path) -> anyhow::Result<String> {
    eprintln!("running {command}");
    let script = format!("phizz() {{ \"$0\" \"$@\"; }}\n{command}");
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-c", &script, env!("CARGO_BIN_EXE_phizz")]);
    let output = shell.current_dir(root).stdin(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "`{command}` failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let printed = String::from_utf8(output.stdout)?.trim_matches('\n').to_owned() + "\n";
    eprint!("$ {command}\n{printed}");
    Ok(printed)
}
