//! Recognizes the register names of real machines.
//!
//! Treating `rax` and `eax` as two registers would prove wrong sequences right. So names like these are
//! mapped to one register, and overlaps that a move cannot express, such as `ah` and `rax`, are detected.

use super::Width;

/// x86-64's first eight registers, by their names of 64, 32, 16 and 8 bits.
const X86: [[&str; 4]; 8] = [
    ["rax", "eax", "ax", "al"],
    ["rbx", "ebx", "bx", "bl"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    ["rbp", "ebp", "bp", "bpl"],
    // `sp` is left out, because it is a whole register on other machines.
    ["rsp", "esp", "", "spl"],
];

/// RISC-V's `x0` to `x31`, as its calling convention names them.
const RISC_V: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
    "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
    "t5", "t6",
];

/// RISC-V's `f0` to `f31`, as its calling convention names them.
const RISC_V_FLOATS: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2",
    "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9",
    "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

/// The register that a name stands for, and how many of its low bits.
pub(super) struct Meaning {
    pub(super) register: String,
    /// `None` if the name implies no width, so that the move decides.
    pub(super) width: Option<Width>,
}

impl Meaning {
    pub(super) fn of(name: &str) -> Meaning {
        let plain = plain(name);
        let sized = |register: &str, width| Meaning { register: register.to_owned(), width };
        for names in X86 {
            let mut widths = names.into_iter().zip(Width::SCALAR.into_iter().rev());
            if let Some((_, width)) = widths.find(|&(known, _)| known == plain && !known.is_empty())
            {
                return sized(names[0], Some(width));
            }
        }
        let (prefix, number, width) = match (&*plain, numbered(&plain)) {
            ("ah" | "bh" | "ch" | "dh", _) => return sized(&plain, Some(Width::W8)),
            ("wsp", _) => return sized("sp", Some(Width::W32)),
            ("sp", _) => return sized("sp", None),
            (_, Some((prefix @ ("r" | "x"), number, ""))) => (prefix, number, Width::W64),
            (_, Some(("w", number, ""))) => ("x", number, Width::W32),
            (_, Some(("r", number, "d"))) => ("r", number, Width::W32),
            (_, Some(("r", number, "w"))) => ("r", number, Width::W16),
            (_, Some(("r", number, "b" | "l"))) => ("r", number, Width::W8),
            _ => return sized(name, None),
        };
        sized(&format!("{prefix}{number}"), Some(width))
    }
}

/// Whether it is AArch64's register that always reads as 0.
pub(super) fn is_zero_register(name: &str) -> bool {
    matches!(&*plain(name), "xzr" | "wzr")
}

/// Whether it is a vector register of x86-64 or of AArch64.
pub(super) fn is_vector_register(name: &str) -> bool {
    let plain = plain(name);
    let prefix = plain.trim_end_matches(|c: char| c.is_ascii_digit());
    prefix != plain && matches!(prefix, "xmm" | "ymm" | "zmm" | "q" | "v")
}

/// Finds the first two of `registers` that overlap on some machine in a way that a move cannot express.
/// Returns their indices and the name of the machine.
pub(super) fn first_overlap(registers: &[String]) -> Option<(usize, usize, &'static str)> {
    let names: Vec<String> = registers.iter().map(|name| plain(name)).collect();
    // Only these names identify RISC-V. Others, such as `s0` and `t0`, are common elsewhere.
    let is_risc_v = names.iter().any(|name| {
        RISC_V.contains(&&**name) && name.starts_with('a')
            || RISC_V_FLOATS.contains(&&**name)
            || matches!(&**name, "ra" | "gp" | "tp")
    });
    let mut users = rustc_hash::FxHashMap::default();
    for (second, name) in names.iter().enumerate() {
        for (machine, storage) in storage_of(name, is_risc_v) {
            if let Some(first) = users.insert((machine, storage), second) {
                return Some((first, second, machine));
            }
        }
    }
    None
}

/// Lists each machine that has a register of this name, with the whole register that contains it.
fn storage_of(name: &str, is_risc_v: bool) -> Vec<(&'static str, String)> {
    let x86 = match (name, numbered(name)) {
        ("ah" | "bh" | "ch" | "dh", _) => Some(format!("r{}x", &name[..1])),
        ("rax" | "rbx" | "rcx" | "rdx" | "rsp", _) => Some(name.to_owned()),
        ("sp", _) => Some("rsp".to_owned()),
        (_, Some(("xmm" | "ymm" | "zmm", number, ""))) => Some(format!("zmm{number}")),
        _ => None,
    };
    let aarch64 = match (name, numbered(name)) {
        ("ip0", _) => Some("x16".to_owned()),
        ("ip1", _) => Some("x17".to_owned()),
        ("fp", _) => Some("x29".to_owned()),
        ("lr", _) => Some("x30".to_owned()),
        (_, Some(("x", _, ""))) => Some(name.to_owned()),
        (_, Some(("b" | "h" | "s" | "d" | "q" | "v" | "z", number, ""))) => {
            Some(format!("v{number}"))
        }
        _ => None,
    };
    let in_table = |prefix: &str, names: [&str; 32]| {
        names.iter().position(|&known| known == name).map(|number| format!("{prefix}{number}"))
    };
    let risc_v = match (name, numbered(name)) {
        ("fp", _) => Some("x8".to_owned()),
        (_, Some(("x" | "f", _, ""))) => Some(name.to_owned()),
        _ => in_table("x", RISC_V).or(in_table("f", RISC_V_FLOATS)),
    };
    let arm = match name {
        "r12" | "ip" => Some("r12"),
        "r13" | "sp" => Some("r13"),
        "r14" | "lr" => Some("r14"),
        _ => None,
    };
    let storage = [
        ("x86-64", x86),
        ("AArch64", aarch64.filter(|_| !is_risc_v)),
        ("RISC-V", risc_v.filter(|_| is_risc_v)),
        ("32-bit Arm", arm.map(str::to_owned)),
    ];
    storage.into_iter().filter_map(|(machine, storage)| Some((machine, storage?))).collect()
}

/// Removes the prefix and the upper case, in which assemblers differ.
fn plain(name: &str) -> String {
    name.strip_prefix(['%', '$']).unwrap_or(name).to_ascii_lowercase()
}

/// Splits a name such as `r10d` into prefix, number and suffix, if the number is below 32.
fn numbered(name: &str) -> Option<(&str, usize, &str)> {
    let (prefix, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &rest[..rest.len() - suffix.len()];
    let number: usize = digits.parse().ok()?;
    (number < 32 && number.to_string() == digits).then_some((prefix, number, suffix))
}
