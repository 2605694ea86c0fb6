//! Says how qemu is started for a target that this host is not.

use phizz_ir::Target;

/// Lanes that the code says it does not care about become ones, so that it shows if it does.
const AGNOSTIC: &str = "rvv_ta_all_1s=true,rvv_ma_all_1s=true";

/// The commands to try, as lists of words that the program's path follows. Each turns on every extension that its
/// version of qemu has. `vector_bits` is the length of a vector register, if the code was compiled for one.
pub(crate) fn commands(target: Target, vector_bits: Option<u32>) -> Vec<Vec<String>> {
    let processors = match (target, vector_bits) {
        _ if Target::host() == Some(target) => return vec![Vec::new()],
        (Target::Aarch64, Some(bits)) => {
            vec![format!("max,sve-default-vector-length={}", bits / 8)]
        }
        (Target::X86_64 | Target::Aarch64, _) => vec!["max".to_owned()],
        // qemu has had `max` for RISC-V only since 8.2.
        (Target::Riscv64, _) => ["max", "rv64,v=true,vext_spec=v1.0,Zfh=true,zbkb=true"]
            .map(|model| format!("{model},vlen={},{AGNOSTIC}", vector_bits.unwrap_or(0).max(128)))
            .into(),
    };
    let command = |processor: String| vec![format!("qemu-{target}"), "-cpu".to_owned(), processor];
    processors.into_iter().map(command).collect()
}

/// The greatest length of a vector register that `text` names, as in `zvl256b` or `-aarch64-sve-vector-bits-min=256`.
pub fn vector_bits_in(text: &str) -> Option<u32> {
    let starts = ["zvl", "vector-bits=", "vector-bits-min=", "vector-bits-max="];
    let rests = starts.into_iter().flat_map(|start| text.split(start).skip(1));
    rests
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
        .filter(|&bits| bits > 0)
        .max()
}
