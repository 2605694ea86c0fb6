//! States each target's calling convention and system calls, from its psABI and from Linux.

use std::ops::Range;

use object::elf;
use phizz_ir::{Extension, FloatKind, Target, Type};

use crate::registers::Registers;

#[derive(Clone)]
pub(crate) struct Abi {
    pub(crate) target: Target,
    pub(crate) machine: u16,
    pub(crate) stack_pointer: usize,
    /// The register that holds the return address, unless the stack does.
    pub(crate) link: Option<usize>,
    pub(crate) thunk_number: usize,
    pub(crate) arguments: &'static [usize],
    results: [usize; 2],
    float_arguments: Range<usize>,
    /// The widest float that is passed in a float register. On RISC-V, each object chooses this.
    pub(crate) float_bits: u32,
    preserved: &'static [usize],
    /// At most the low 64 bits of these are preserved.
    preserved_floats: &'static [usize],
    /// The control register as a process starts with it, and its bits that only record exceptions.
    pub(crate) control: (u64, u64),
    /// How many bits `signext` and `zeroext` fill. An argument gets as many as any callee counts on, and a result is
    /// held only to what the psABI demands.
    pub(crate) extended_bits: (u32, u32),
    /// Where a signal's `ucontext_t` has the address of the instruction.
    pub(crate) pc_in_context: u64,
    pub(crate) system: System,
}

/// The registers of a system call, and the numbers of those that the guest makes.
#[derive(Clone)]
pub(crate) struct System {
    pub(crate) number: usize,
    pub(crate) arguments: [usize; 6],
    pub(crate) result: usize,
    pub(crate) read: u32,
    pub(crate) write: u32,
    pub(crate) mmap: u32,
    pub(crate) sigaction: u32,
    pub(crate) sigaltstack: u32,
    pub(crate) prctl: u32,
}

const X86_64: Abi = Abi {
    target: Target::X86_64,
    machine: elf::EM_X86_64,
    stack_pointer: 4,
    link: None,
    thunk_number: 11,
    arguments: &[7, 6, 2, 1, 8, 9],
    results: [0, 2],
    float_arguments: 0..8,
    float_bits: 128,
    preserved: &[3, 4, 5, 12, 13, 14, 15],
    preserved_floats: &[],
    // Of the x87 status word, only the top of the stack counts.
    control: (0x0000_037F_0000_1F80, 0xC7FF_0000_0000_003F),
    extended_bits: (32, 8),
    pc_in_context: 168,
    system: System {
        number: 0,
        arguments: [7, 6, 2, 10, 8, 9],
        result: 0,
        read: 0,
        write: 1,
        mmap: 9,
        sigaction: 13,
        sigaltstack: 131,
        prctl: 157,
    },
};

const AARCH64: Abi = Abi {
    target: Target::Aarch64,
    machine: elf::EM_AARCH64,
    stack_pointer: 31,
    link: Some(30),
    thunk_number: 16,
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    results: [0, 1],
    float_arguments: 0..8,
    float_bits: 128,
    preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31],
    preserved_floats: &[8, 9, 10, 11, 12, 13, 14, 15],
    control: (0, 0),
    extended_bits: (32, 8),
    pc_in_context: 440,
    system: System {
        number: 8,
        arguments: [0, 1, 2, 3, 4, 5],
        result: 0,
        read: 63,
        write: 64,
        mmap: 222,
        sigaction: 134,
        sigaltstack: 132,
        prctl: 167,
    },
};

const RISCV64: Abi = Abi {
    target: Target::Riscv64,
    machine: elf::EM_RISCV,
    stack_pointer: 2,
    link: Some(1),
    thunk_number: 6,
    arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
    results: [10, 11],
    float_arguments: 10..18,
    float_bits: 64,
    preserved: &[2, 3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27],
    preserved_floats: &[8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27],
    control: (0, 0),
    extended_bits: (64, 64),
    pc_in_context: 176,
    system: System {
        number: 17,
        arguments: [10, 11, 12, 13, 14, 15],
        result: 10,
        ..AARCH64.system
    },
};

/// Where a value is passed.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    General(usize),
    /// The low half, and then the high.
    Pair([usize; 2]),
    Float(usize),
    /// So many bytes above the first argument on the stack.
    Stack(u64),
}

impl Abi {
    pub(crate) fn of(target: Target) -> Abi {
        [X86_64, AARCH64, RISCV64][target as usize].clone()
    }

    fn is_in_float_register(&self, ty: Type) -> bool {
        ty.is_float() && ty.width() <= self.float_bits
    }

    /// Places scalar arguments. Only the library's functions take one of over 64 bits, and registers suffice for those.
    pub(crate) fn places(&self, types: impl IntoIterator<Item = Type>) -> Vec<Place> {
        let (mut general, mut floats) =
            (self.arguments.iter().copied(), self.float_arguments.clone());
        let mut used = 0;
        let place = |ty: Type| {
            let register = match ty {
                Type::Float(FloatKind::F80) => None,
                _ if self.is_in_float_register(ty) => {
                    floats.next().map(Place::Float).or_else(|| {
                        (self.target == Target::Riscv64)
                            .then(|| general.next())?
                            .map(Place::General)
                    })
                }
                _ if ty.width() > 64 => {
                    general.next().zip(general.next()).map(|pair| Place::Pair(pair.into()))
                }
                _ => general.next().map(Place::General),
            };
            register.unwrap_or_else(|| {
                let offset = used;
                used += u64::from(ty.bytes().next_multiple_of(8));
                Place::Stack(offset)
            })
        };
        types.into_iter().map(place).collect()
    }

    pub(crate) fn result_place(&self, ty: Type) -> Place {
        match ty.width() {
            _ if self.is_in_float_register(ty) => Place::Float(self.float_arguments.start),
            ..=64 => Place::General(self.results[0]),
            _ => Place::Pair(self.results),
        }
    }

    /// The bits of a register or a stack slot that passes a value, with `junk` wherever the callee may not look.
    pub(crate) fn passed(
        &self,
        place: Place,
        (ty, bits): (Type, u128),
        extension: Option<Extension>,
        junk: u128,
    ) -> u128 {
        // RISC-V takes a narrow float for a NaN, unless the rest of its register is ones.
        let is_boxed = self.target == Target::Riscv64 && matches!(place, Place::Float(_));
        let (bits, width) = match extension {
            Some(extension) => {
                (extended(ty, bits, extension), self.extended_bits.0.max(ty.width()))
            }
            None => (bits, 8 * ty.bytes()),
        };
        let above = u128::MAX.unbounded_shl(width);
        bits & !above | if is_boxed { above } else { junk & above }
    }

    /// Gives `registers` the values of `other`, except those that a call preserves.
    pub(crate) fn destroy(&self, registers: &mut Registers, mut other: Registers) {
        for &kept in self.preserved.iter().chain(&self.link) {
            other.general[kept] = registers.general[kept];
        }
        for &kept in self.preserved_floats {
            other.float[kept] ^=
                (other.float[kept] ^ registers.float[kept]) & self.preserved_float_bits();
        }
        *registers = Registers { control: registers.control, ..other };
    }

    fn preserved_float_bits(&self) -> u128 {
        (1 << self.float_bits.min(64)) - 1
    }

    /// Names a register that a call should have preserved, and has not.
    pub(crate) fn lost(&self, before: &Registers, after: &Registers) -> Option<String> {
        let general = self.preserved.iter().find(|&&it| before.general[it] != after.general[it]);
        let is_lost =
            |&&it: &&usize| (before.float[it] ^ after.float[it]) & self.preserved_float_bits() != 0;
        let float = self.preserved_floats.iter().find(is_lost);
        let is_backward =
            self.target == Target::X86_64 && after.general[Registers::X86_FLAGS] & 1 << 10 != 0;
        let control = (before.control ^ after.control) & !self.control.1 != 0;
        (general.map(|&number| self.general_name(number)))
            .or(float.map(|&number| self.float_name(number)))
            .or(control.then(|| "the floating-point mode or stack".to_owned()))
            .or(is_backward.then(|| "the direction flag".to_owned()))
    }

    /// The name of a preserved register.
    fn general_name(&self, number: usize) -> String {
        match (self.target, number) {
            (Target::X86_64, 3..=5) => ["rbx", "rsp", "rbp"][number - 3].to_owned(),
            (Target::X86_64, _) => format!("r{number}"),
            (Target::Aarch64, 31) => "sp".to_owned(),
            (Target::Aarch64, _) => format!("x{number}"),
            (Target::Riscv64, 2..=4) => ["sp", "gp", "tp"][number - 2].to_owned(),
            (Target::Riscv64, _) => {
                format!("s{}", if number < 18 { number - 8 } else { number - 16 })
            }
        }
    }

    fn float_name(&self, number: usize) -> String {
        match self.target {
            Target::Riscv64 => format!("f{}", self.general_name(number)),
            _ => format!("d{number}"),
        }
    }

    /// How many bytes a call pushes on the stack.
    pub(crate) fn pushed(&self) -> u64 {
        if self.link.is_some() { 0 } else { 8 }
    }
}

impl Place {
    /// What a register holds. There is nothing for a place on the stack.
    pub(crate) fn get(self, registers: &Registers) -> Option<u128> {
        let general = |number: usize| u128::from(registers.general[number]);
        match self {
            Place::General(number) => Some(general(number)),
            Place::Pair([low, high]) => Some(general(high) << 64 | general(low)),
            Place::Float(number) => Some(registers.float[number]),
            Place::Stack(_) => None,
        }
    }

    pub(crate) fn set(self, registers: &mut Registers, bits: u128) {
        match self {
            Place::General(number) => registers.general[number] = bits as u64,
            Place::Pair([low, high]) => {
                (registers.general[low], registers.general[high]) =
                    (bits as u64, (bits >> 64) as u64)
            }
            Place::Float(number) => registers.float[number] = bits,
            Place::Stack(_) => {}
        }
    }
}

pub(crate) fn extended(ty: Type, bits: u128, extension: Extension) -> u128 {
    let spare = u128::BITS - ty.width();
    match extension {
        Extension::Sign => ((bits << spare) as i128 >> spare) as u128,
        Extension::Zero => bits & ty.mask(),
    }
}
