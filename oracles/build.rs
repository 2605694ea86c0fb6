//! Provides Z3, so that plain `cargo` commands work on a machine that has none.
//!
//! Compiling Z3 takes an hour, and the versions that distributions ship are too old for the `z3`
//! crate. Its makers publish the built library as a Python wheel, which `pip` fetches here, without
//! root, checked against a pinned hash. Nothing is installed, and nothing of Python is needed later.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const REQUIREMENT: &str = "z3-solver==5.5.0.0 \
    --hash=sha256:fd14a8733748c4e5a6f8aa458ab592753436c97ee0900a17bcfd6f618bc7d060";
const PLATFORM: &str = "manylinux_2_27_x86_64";

/// Names a folder that already holds `libz3.so`, for builds with no network.
const OVERRIDE: &str = "PHIZZ_Z3_DIR";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    match env::var_os(OVERRIDE).map_or_else(fetch, |folder| Ok(folder.into())) {
        Ok(folder) if folder.join("libz3.so").exists() => {
            println!("cargo::rustc-link-search=native={}", folder.display());
            // A binary that depends on this crate reads this, to find the library when it runs.
            println!("cargo::metadata=folder={}", folder.display());
        }
        Ok(folder) => println!("cargo::error=there is no libz3.so in {}", folder.display()),
        Err(why) => {
            why.lines().for_each(|line| println!("cargo::warning={line}"));
            println!(
                "cargo::error=cannot fetch Z3. Install python3 with pip, or set {OVERRIDE} to a \
                 folder that holds libz3.so from Z3 5.5."
            );
        }
    }
}

fn fetch() -> Result<PathBuf, String> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
    let (requirements, wheel) = (out.join("requirements.txt"), out.join("wheel"));
    let library = wheel.join("z3/lib");
    // The file is written last, so it says that this very version is there, whole.
    let receipt = library.join("receipt");
    if fs::read_to_string(&receipt).is_ok_and(|text| text == REQUIREMENT) {
        return Ok(library);
    }
    let _ = fs::remove_dir_all(&wheel);
    write(&requirements, REQUIREMENT)?;
    let mut pip = Command::new("python3");
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
        "--no-compile",
    ]);
    pip.args(["--only-binary=:all:", "--platform", PLATFORM, "--require-hashes", "--target"]);
    let output = pip.arg(&wheel).arg("--requirement").arg(&requirements).output();
    let output = output.map_err(|error| format!("python3: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    write(&receipt, REQUIREMENT).map(|()| library)
}

fn write(path: &Path, text: &str) -> Result<(), String> {
    fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}
