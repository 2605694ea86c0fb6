//! Says how qemu is started for a target that this host is not.

use phizz_ir::Target;

/// Lanes that the code says it does not care about become ones, so that it shows if it does.
const AGNOSTIC: &str = "rvv_ta_all_1s=true,rvv_ma_all_1s=true";

/// The commands to try, as lists of words that the program's path follows. Each turns on every extension that its
/// version of qemu has. `vector_bits` is the least length of a RISC-V vector register that the code was compiled for.
pub(crate) fn commands(target: Target, vector_bits: u32) -> Vec<Vec<String>> {
    let processors = match target {
        _ if Target::host() == Some(target) => return vec![Vec::new()],
        Target::X86_64 | Target::Aarch64 => vec!["max".to_owned()],
        // qemu has had `max` for RISC-V only since 8.2.
        Target::Riscv64 => ["max", "rv64,v=true,vext_spec=v1.0,Zfh=true,zbkb=true"]
            .map(|model| format!("{model},vlen={vector_bits},{AGNOSTIC}"))
            .into(),
    };
    let command = |processor: String| vec![format!("qemu-{target}"), "-cpu".to_owned(), processor];
    processors.into_iter().map(command).collect()
}
