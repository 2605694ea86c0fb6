//! Promises about the project itself.

use std::collections::BTreeSet;
use std::path::Path;

use phizz_ir::Op;
use phizz_passes::plant::Bug;

use crate::binary::root;

/// The workspace crates that `name` depends on, directly or not, for any purpose.
fn dependencies(metadata: &serde_json::Value, name: &str) -> BTreeSet<String> {
    let package = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == name)
        .unwrap();
    let direct = package["dependencies"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|dependency| dependency["path"].is_string());
    let direct = direct.map(|dependency| dependency["name"].as_str().unwrap().to_owned());
    direct.flat_map(|name| dependencies(metadata, &name).into_iter().chain([name])).collect()
}

fn metadata() -> serde_json::Value {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = std::process::Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(root())
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn has_unit_tests(path: &Path) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.into_iter().any(|entry| has_unit_tests(&entry.unwrap().path())),
        Err(_) => std::fs::read_to_string(path).unwrap().contains("#[test]"),
    }
}

/// `test = false` saves compiling a library twice, and would skip a test in silence.
#[test]
fn every_unit_test_is_built() {
    let metadata = metadata();
    let packages = metadata["packages"].as_array().unwrap();
    for target in packages.iter().flat_map(|package| package["targets"].as_array().unwrap()) {
        if target["kind"][0] == "lib" && target["test"] == false {
            let sources = Path::new(target["src_path"].as_str().unwrap()).parent().unwrap();
            assert!(!has_unit_tests(sources), "{} has tests that never run", target["name"]);
        }
    }
}

#[test]
fn oracles_and_generators_share_only_the_ir_with_the_compiler() {
    let metadata = metadata();
    let only = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<BTreeSet<_>>();
    assert_eq!(dependencies(&metadata, "phizz-ir"), only(&[]));
    for independent in ["phizz-generators", "phizz-sandbox", "phizz-formats"] {
        assert_eq!(dependencies(&metadata, independent), only(&["phizz-ir"]));
    }
    assert_eq!(dependencies(&metadata, "phizz-oracles"), only(&["phizz-ir", "phizz-z3"]));
    assert_eq!(dependencies(&metadata, "phizz-x64"), only(&["phizz-ir", "phizz-passes"]));
}

#[test]
fn the_manual_names_every_operation() {
    let manual = std::fs::read_to_string(root().join("docs/ir.md")).unwrap();
    let missing: Vec<&str> = Op::ALL
        .iter()
        .map(|op| op.name())
        .filter(|name| !manual.contains(&format!("`{name}`")))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn each_listed_miscompile_has_a_planted_bug_or_a_reason() {
    let table = std::fs::read_to_string(root().join("docs/planted-sources.tsv")).unwrap();
    for row in table.lines().skip(1) {
        match row.split('\t').collect::<Vec<_>>()[..] {
            [_, "-", reason] => assert!(!reason.is_empty(), "{row}"),
            [_, name] => assert!(Bug::ALL.iter().any(|bug| bug.info().name == name), "{row}"),
            _ => panic!("{row}"),
        }
    }
}

/// `cargo install` keeps nothing else.
#[test]
fn the_binary_needs_nothing_from_the_build_folder() {
    let linked =
        std::process::Command::new("ldd").arg(env!("CARGO_BIN_EXE_phizz")).output().unwrap();
    let linked = String::from_utf8(linked.stdout).unwrap();
    assert!(linked.contains("libc.so") && !linked.contains("z3"), "{linked}");
}
