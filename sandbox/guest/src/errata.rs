//! Lists the instructions that some version of qemu runs wrongly. A guest tries each when it starts, so that the emulator's
//! mistake is never blamed on a back end.

use phizz_ir::Target;

pub(crate) struct Erratum {
    pub(crate) target: Target,
    pub(crate) mnemonic: &'static str,
    /// The instruction, with the first argument's register as its operand and its result.
    pub(crate) instruction: u32,
    /// The bits of that which name registers.
    registers: u32,
    /// An operand that shows the mistake, and what the architecture's manual makes of it.
    pub(crate) operand: u64,
    pub(crate) result: u64,
}

pub(crate) const ERRATA: [Erratum; 1] = [
    // qemu 7.2 goes on counting in the upper half of the register.
    Erratum {
        target: Target::Riscv64,
        mnemonic: "ctzw",
        instruction: 0x6015_151B,
        registers: 0x000F_8F80,
        operand: 1 << 33,
        result: 32,
    },
];

impl Erratum {
    /// A RISC-V instruction can start at any even address.
    pub(crate) fn may_be_in(&self, code: &[u8]) -> bool {
        let mut words = code.array_windows().step_by(2).map(|&bytes| u32::from_le_bytes(bytes));
        words.any(|word| (word ^ self.instruction) & !self.registers == 0)
    }
}
