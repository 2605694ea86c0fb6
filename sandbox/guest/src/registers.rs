//! Holds the registers of a stopped guest, in the form in which the stub sends them.

/// Each kind is indexed by its number in the instruction encoding. On AArch64, number 31 is `sp`.
#[derive(Clone, Default)]
pub(crate) struct Registers {
    pub(crate) general: [u64; 32],
    /// Only as much of each as the target has, up to 128 bits.
    pub(crate) float: [u128; 32],
    /// Where the guest is to go on.
    pub(crate) pc: u64,
    /// The registers that have the rounding mode.
    pub(crate) control: u64,
}

impl Registers {
    /// x86-64 has no general register with this number, so its flags are sent there.
    pub(crate) const X86_FLAGS: usize = 16;

    pub(crate) const FLOAT: u32 = 256;
    pub(crate) const PC: u32 = Registers::FLOAT + 512;
    pub(crate) const CONTROL: u32 = Registers::PC + 8;
    pub(crate) const BYTES: usize = Registers::CONTROL as usize + 8;

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (general, float) =
            (self.general.map(u64::to_le_bytes), self.float.map(u128::to_le_bytes));
        let rest = [self.pc, self.control].map(u64::to_le_bytes);
        [general.as_flattened(), float.as_flattened(), rest.as_flattened()].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8; Registers::BYTES]) -> Registers {
        let (words, wide) = (bytes.as_chunks().0, bytes[Registers::FLOAT as usize..].as_chunks().0);
        let word = |index: usize| u64::from_le_bytes(words[index]);
        Registers {
            general: std::array::from_fn(word),
            float: std::array::from_fn(|index| u128::from_le_bytes(wide[index])),
            pc: word(Registers::PC as usize / 8),
            control: word(Registers::CONTROL as usize / 8),
        }
    }

    pub(crate) fn junk(random: &mut fastrand::Rng) -> Registers {
        Registers {
            general: std::array::from_fn(|_| random.u64(..)),
            float: std::array::from_fn(|_| random.u128(..)),
            ..Registers::default()
        }
    }
}
