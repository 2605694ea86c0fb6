//! Links the C++ runtime into the fuzz targets.

fn main() {
    // The workspace turns the C++ runtime off for Z3's sake, and libFuzzer needs it.
    println!("cargo::rustc-link-lib=stdc++");
}
