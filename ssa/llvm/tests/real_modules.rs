//! Other people's modules, with LLVM itself as the judge of whether they print back.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&end| end == "ll").map(|_| path.into())),
    }
}

/// What `llvm-as | llvm-dis` makes of `text`, if LLVM takes it.
fn reassembled(text: &str, version: &str) -> Option<Vec<u8>> {
    let mut shell = Command::new("bash");
    shell.args(["-o", "pipefail", "-c", &format!("llvm-as-{version} | llvm-dis-{version}")]);
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = shell.spawn().unwrap();
    // LLVM reads all of its input before it writes anything.
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(output.stdout)
}

/// `PHIZZ_MODULES` names a folder, and `PHIZZ_LLVM` the version of LLVM. A file that LLVM refuses is left out.
#[test]
#[ignore = "needs LLVM 22"]
fn every_module_of_a_folder_prints_back() {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/modules");
    let folder = std::env::var_os("PHIZZ_MODULES").map_or_else(own, PathBuf::from);
    let version = std::env::var("PHIZZ_LLVM").unwrap_or("22".to_owned());
    let (mut tried, mut faults) = (0, Vec::new());
    for path in files_under(&folder) {
        let Ok(text) = std::fs::read_to_string(&path) else { continue };
        let Some(expected) = reassembled(&text, &version) else { continue };
        tried += 1;
        let fault = match phizz_llvm::parse(&text) {
            Err(error) => error.with_line(&text),
            Ok(module) => match reassembled(&module.to_string(), &version) {
                Some(actual) if actual == expected => continue,
                Some(_) => "it prints as another module".to_owned(),
                None => "LLVM refuses it as it is printed".to_owned(),
            },
        };
        faults.push(format!("{}: {fault}", path.display()));
    }
    println!("{} of {tried} modules print back", tried - faults.len());
    assert!(tried > 0 && faults.is_empty(), "{}", faults.join("\n"));
}
