//! Tells the loader where Z3 is: beside the binary, or else where `oracles/build.rs` put it.

fn main() {
    let folder = std::env::var("DEP_PHIZZ_Z3_FOLDER").expect("the oracles crate provides Z3");
    println!("cargo::rerun-if-changed=build.rs");
    for path in ["$ORIGIN", &folder] {
        ["-Xlinker", "-rpath", "-Xlinker", path]
            .iter()
            .for_each(|arg| println!("cargo::rustc-link-arg={arg}"));
    }
}
