//! Writes the guest's only program, as a static ELF executable.
//!
//! ```text
//! thunk N:  put N in a register that no call preserves or passes anything in
//! stop:     save the registers, write them to standard output, read new ones from standard input, and jump to the `pc` among those
//! print:    note a few registers in a log, spoil those that a call may destroy, and return
//! ```
//!
//! Every way out of the code under test is a thunk: its return address, the handler of its signals, and each function
//! that it imports. A thunk goes on to `stop`, unless its function [prints](crate::prints).

mod aarch64;
mod riscv64;
mod x86_64;

use object::{LittleEndian, U16, U32, U64, bytes_of, bytes_of_slice, elf};
use phizz_ir::Target;

use crate::abi::Abi;
use crate::errata::ERRATA;
use crate::layout::{CONTEXT, PAGE, STUB};
use crate::prints::{self, ADDENDS, CURSOR, ENTRY_BYTES, PRINTERS};
use crate::registers::Registers;

/// Each thunk, and each of the small pieces below, has this much room.
const SLOT: u64 = 32;

/// Makes a system call, and stops as if it had returned.
pub(crate) const SYSTEM_CALL: u64 = STUB + 0x100;
/// Returns from an imported function.
pub(crate) const RETURN: u64 = SYSTEM_CALL + SLOT;
/// Does the same, after pushing what the first float register was given on the x87 stack.
pub(crate) const RETURN_X87: u64 = RETURN + SLOT;
const STOP: u64 = trial_of_erratum(ERRATA.len());
const PRINT: u64 = STUB + 0x1000;
const THUNKS: u64 = STUB + 0x3000;

pub(crate) const MOST_IMPORTS: usize = 1000;

/// Runs the instruction of the erratum with this index, and stops as if it had returned.
pub(crate) const fn trial_of_erratum(index: usize) -> u64 {
    RETURN_X87 + SLOT * (1 + index as u64)
}

/// Why the guest has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thunk {
    Returned,
    Signalled,
    Import(usize),
}

impl Thunk {
    pub(crate) fn address(self) -> u64 {
        THUNKS
            + SLOT
                * match self {
                    Thunk::Returned => 0,
                    Thunk::Signalled => 1,
                    Thunk::Import(index) => 2 + index as u64,
                }
    }

    pub(crate) fn numbered(number: u64) -> Thunk {
        match number {
            0 => Thunk::Returned,
            1 => Thunk::Signalled,
            _ => Thunk::Import(number as usize - 2),
        }
    }
}

/// Appends instructions to code that starts at [`STUB`].
trait Assembler {
    fn set(&self, code: &mut Vec<u8>, register: usize, value: u32);
    /// These two move a word at `offset` from the address in `base`.
    fn load(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32);
    fn store(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32);
    fn add(&self, code: &mut Vec<u8>, register: usize, addend: usize);
    fn jump(&self, code: &mut Vec<u8>, address: u64);
    fn system_call(&self, code: &mut Vec<u8>);
    fn ret(&self, code: &mut Vec<u8>);
    /// Stores the registers at [`CONTEXT`].
    fn save(&self, code: &mut Vec<u8>);
    /// Loads them from there, `pc` last.
    fn resume(&self, code: &mut Vec<u8>);
    fn push_x87(&self, _: &mut Vec<u8>) {}
}

pub(crate) fn executable(target: Target) -> Vec<u8> {
    let (abi, mut code) = (Abi::of(target), headers(target));
    let assembler: &dyn Assembler = match target {
        Target::X86_64 => &x86_64::X86_64,
        Target::Aarch64 => &aarch64::Aarch64,
        Target::Riscv64 => &riscv64::Riscv64,
    };
    let start = |code: &mut Vec<u8>, address: u64| {
        assert!(code.len() as u64 <= address - STUB, "the piece before {address:#x} is too long");
        code.resize((address - STUB) as usize, 0);
    };
    start(&mut code, SYSTEM_CALL);
    assembler.system_call(&mut code);
    assembler.jump(&mut code, Thunk::Returned.address());
    start(&mut code, RETURN);
    assembler.ret(&mut code);
    start(&mut code, RETURN_X87);
    assembler.push_x87(&mut code);
    assembler.ret(&mut code);
    for (index, erratum) in ERRATA.iter().enumerate().filter(|(_, it)| it.target == target) {
        start(&mut code, trial_of_erratum(index));
        emit(&mut code, erratum.instruction);
        assembler.jump(&mut code, Thunk::Returned.address());
    }

    start(&mut code, STOP);
    assembler.save(&mut code);
    for (number, descriptor) in [(abi.system.write, 1), (abi.system.read, 0)] {
        assembler.set(&mut code, abi.system.number, number);
        let arguments = [descriptor, CONTEXT as u32, Registers::BYTES as u32];
        for (register, value) in abi.system.arguments.into_iter().zip(arguments) {
            assembler.set(&mut code, register, value);
        }
        assembler.system_call(&mut code);
    }
    assembler.resume(&mut code);

    start(&mut code, PRINT);
    print(assembler, &abi, &mut code);

    for number in 0..2 + MOST_IMPORTS as u32 {
        let thunk = Thunk::numbered(number.into());
        start(&mut code, thunk.address());
        assembler.set(&mut code, abi.thunk_number, number);
        let prints = matches!(thunk, Thunk::Import(index) if index < PRINTERS.len());
        assembler.jump(&mut code, if prints { PRINT } else { STOP });
    }
    code
}

fn print(assembler: &dyn Assembler, abi: &Abi, code: &mut Vec<u8>) {
    let [context, addends, word, other] = std::array::from_fn(|index| abi.arguments[index]);
    let cursor = (CURSOR - ADDENDS) as u32;
    assembler.save(code);
    assembler.set(code, context, CONTEXT as u32);
    assembler.set(code, addends, ADDENDS as u32);

    assembler.load(code, other, addends, cursor);
    for (register, offset) in prints::noted(abi).into_iter().zip((0..).step_by(8)) {
        assembler.load(code, word, context, 8 * register as u32);
        assembler.store(code, word, other, offset);
    }
    assembler.set(code, word, ENTRY_BYTES as u32);
    assembler.add(code, other, word);
    assembler.store(code, other, addends, cursor);

    for offset in (0..Registers::PC).step_by(8) {
        assembler.load(code, word, context, offset);
        assembler.load(code, other, addends, offset);
        assembler.add(code, word, other);
        assembler.store(code, word, context, offset);
    }
    assembler.set(code, word, RETURN as u32);
    assembler.store(code, word, context, Registers::PC);
    assembler.resume(code);
}

/// The program starts by stopping, as if a call had returned.
fn headers(target: Target) -> Vec<u8> {
    type Header = elf::FileHeader64<LittleEndian>;
    type Segment = elf::ProgramHeader64<LittleEndian>;
    let half = |number: usize| U16::new(LittleEndian, number as u16);
    let (word, long) =
        (|number| U32::new(LittleEndian, number), |number| U64::new(LittleEndian, number));
    let segment = |kind: u32, flags: u32, address: u64, file_bytes: u64| Segment {
        p_type: word(kind),
        p_flags: word(elf::PF_R | flags),
        p_offset: long(0),
        p_vaddr: long(address),
        p_paddr: long(address),
        p_filesz: long(file_bytes),
        p_memsz: long(PAGE),
        p_align: long(PAGE),
    };
    let segments = [
        segment(elf::PT_LOAD, elf::PF_X, STUB, PAGE),
        segment(elf::PT_LOAD, elf::PF_W, CONTEXT, 0),
        // Without this, the kernel may take all that can be read to be executable.
        segment(elf::PT_GNU_STACK, elf::PF_W, 0, 0),
    ];
    let header = Header {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: half(elf::ET_EXEC.into()),
        e_machine: half(Abi::of(target).machine.into()),
        e_version: word(elf::EV_CURRENT.into()),
        e_entry: long(Thunk::Returned.address()),
        e_phoff: long(size_of::<Header>() as u64),
        e_shoff: long(0),
        e_flags: word(0),
        e_ehsize: half(size_of::<Header>()),
        e_phentsize: half(size_of::<Segment>()),
        e_phnum: half(segments.len()),
        e_shentsize: half(0),
        e_shnum: half(0),
        e_shstrndx: half(0),
    };
    [bytes_of(&header), bytes_of_slice(&segments)].concat()
}

fn emit(code: &mut Vec<u8>, instruction: u32) {
    code.extend(instruction.to_le_bytes());
}
