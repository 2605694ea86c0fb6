//! Provides Z3, so that plain `cargo` commands work on a Linux machine that has none.
//!
//! Compiling Z3 takes an hour, and the versions that distributions ship are too old for the `z3`
//! crate. Z3's makers publish the built library as a Python wheel, so this script fetches that with
//! `pip` and checks it against a pinned hash. It needs no root, installs nothing outside the build
//! folder, and the result does not need Python.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

const REQUIREMENT: &str = "z3-solver==5.5.0.0 \
    --hash=sha256:fd14a8733748c4e5a6f8aa458ab592753436c97ee0900a17bcfd6f618bc7d060 \
    --hash=sha256:c5b8e9128dc835a341ab603541e8439af2c8643ee90900f77dc37e8edd6442f4";

/// Names a folder that already holds `libz3.so`, for builds with no network.
const OVERRIDE: &str = "PHIZZ_Z3_DIR";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
        return println!("cargo::rustc-env=Z3_VERSION=from the system");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
    let folder = env::var_os(OVERRIDE).map_or_else(|| fetch(&out), |folder| Ok(folder.into()));
    if let Err(why) = folder.and_then(|folder| describe(&folder.join("libz3.so"), &out)) {
        why.lines().for_each(|line| println!("cargo::warning={line}"));
        println!(
            "cargo::error=cannot get Z3. Install python3 with pip, or set {OVERRIDE} to a folder that \
             holds libz3.so from Z3 5.5."
        );
    }
}

/// Gives `src/embedded.rs` the library, its version and the names of its functions.
fn describe(library: &Path, out: &Path) -> Result<(), String> {
    let blame = |error: &dyn std::error::Error| format!("{}: {error}", library.display());
    let bytes = fs::read(library).map_err(|error| blame(&error))?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).map_err(|error| blame(&error))?;
    let names = file
        .dynamic_symbols()
        .filter(ObjectSymbol::is_definition)
        .filter_map(|symbol| symbol.name().ok());
    let rows: String = names
        .filter(|name| name.starts_with("Z3_"))
        .enumerate()
        .map(|(index, name)| format!("{index} {name}\n"))
        .collect();
    write(&out.join("functions.rs"), &format!("functions! {{\n{rows}}}\n"))?;
    let version = file
        .section_by_name(".dynstr")
        .and_then(|section| section.data().ok())
        .and_then(version_in);
    println!("cargo::rustc-env=Z3_VERSION={}", version.unwrap_or("unknown"));
    fs::write(out.join("z3.bin"), bytes).map_err(|error| blame(&error))?;
    // `z3-sys` asks the linker for libz3. The stubs define every symbol, so an empty archive will do.
    write(&out.join("libz3.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(())
}

/// Reads the version from the library's soname, such as `libz3.so.5.5`.
fn version_in(strings: &[u8]) -> Option<&str> {
    strings
        .split(|&byte| byte == 0)
        .find_map(|name| str::from_utf8(name.strip_prefix(b"libz3.so.")?).ok())
}

fn fetch(out: &Path) -> Result<PathBuf, String> {
    let (requirements, wheel) = (out.join("requirements.txt"), out.join("wheel"));
    let library = wheel.join("z3/lib");
    // The receipt is written last, so it shows that this exact version was fetched completely.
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
    let architecture = env::var("CARGO_CFG_TARGET_ARCH").expect("cargo sets this");
    let platform = format!(
        "manylinux_{}_{architecture}",
        if architecture == "x86_64" { "2_27" } else { "2_38" }
    );
    pip.args(["--only-binary=:all:", "--platform", &platform, "--require-hashes", "--target"]);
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
