//! Promises about the project itself.

use std::collections::BTreeSet;
use std::path::Path;

use phizz_ir::Op;
use phizz_passes::plant::Bug;

use crate::binary::root;
use crate::folder::contents;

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

/// The rows of the table in `docs/architecture.md`. A crate may use only the rows above its own.
const LAYERS: [&[&str]; 11] = [
    &["ir", "process", "support"],
    &["llvm"],
    &["tiger", "formats", "passes", "interpreter", "execute", "z3"],
    &["generators", "x64", "cranelift", "smt", "guest"],
    &["case"],
    &["reduce"],
    &["subjects"],
    &["validate"],
    &["campaign"],
    &["phizz"],
    &["fuzz", "my-pass", "cranelift-pass"],
];

fn layer_of(name: &str) -> usize {
    let name = name.strip_prefix("phizz-").unwrap_or(name);
    LAYERS
        .iter()
        .position(|layer| layer.contains(&name))
        .unwrap_or_else(|| panic!("{name} has no layer"))
}

#[test]
fn crates_use_only_the_layers_above_them() {
    let metadata = metadata();
    for package in metadata["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        for dependency in dependencies(&metadata, name) {
            assert!(layer_of(&dependency) < layer_of(name), "{name} uses {dependency}");
        }
    }
}

/// An oracle that shared code with the compiler could share its bugs.
#[test]
fn oracles_and_generators_use_nothing_of_the_compiler() {
    let metadata = metadata();
    for name in ["generators", "formats", "execute", "guest", "interpreter", "cranelift", "smt"] {
        let used = dependencies(&metadata, &format!("phizz-{name}"));
        assert!(!used.contains("phizz-passes") && !used.contains("phizz-x64"), "{name}: {used:?}");
        assert_eq!(used.contains("phizz-z3"), name == "smt", "{name}: {used:?}");
    }
}

#[test]
fn modules_use_only_those_before_them() {
    let subjects = "command transform draw coverage signals tally reach observe exhibit pipeline dialect subject patch batch built_in text engine back_end";
    let campaign = "failed_case inquiry plan job finding summary assessment folder run";
    for (folder, order) in [("harness/subjects/src", subjects), ("harness/campaign/src", campaign)]
    {
        let (folder, order) = (root().join(folder), Vec::from_iter(order.split(' ')));
        let place = |name: &str| order.iter().position(|&own| own == name).expect(name);
        for (path, bytes) in
            contents(&folder).into_iter().filter(|(path, _)| !path.ends_with("lib.rs"))
        {
            let top = path.strip_prefix(&folder).unwrap_or(&path).iter().next().unwrap();
            let own = place(top.to_str().unwrap().trim_end_matches(".rs"));
            let text = String::from_utf8(bytes).unwrap();
            for line in text.lines().filter_map(|line| line.strip_prefix("use crate::")) {
                let used = line.split([':', ';']).next().unwrap();
                assert!(place(used) <= own, "{} uses {used}", path.display());
            }
        }
    }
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
