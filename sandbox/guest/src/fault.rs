//! Works out what a signal means: a trap, a crash, a full stack, or a processor that lacks an extension.

use anyhow::bail;
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use phizz_interpreter::{Ending, Limit};
use phizz_ir::Target;

use crate::layout::{SIGNAL_STACK, STACK_GUARD};
use crate::link::Image;
use crate::memory::Memory;
use crate::process::SIGNALS;
use crate::registers::Registers;
use crate::{End, prints};

/// Where `siginfo_t` has the address that could not be accessed.
const ADDRESS_IN_INFO: u64 = 16;

/// `registers` are those with which the handler was entered. An error says nothing against the code.
pub(crate) fn diagnose(
    image: &Image,
    memory: &Memory,
    registers: &Registers,
) -> anyhow::Result<End> {
    let [signal, info, context] =
        std::array::from_fn(|index| registers.general[image.abi.arguments[index]]);
    let name = SIGNALS.iter().find(|&&(number, _)| number == signal).map(|&(_, name)| name);
    let Some(name) =
        name.filter(|_| SIGNAL_STACK.contains(&info) && SIGNAL_STACK.contains(&context))
    else {
        return Ok(End::crashed("a jump to no code of its own"));
    };
    let address = memory.number(info + ADDRESS_IN_INFO, 8) as u64;
    let pc = memory.number(context + image.abi.pc_in_context, 8) as u64;
    let (code, place) = (image.code_at(pc), image.place_of(pc));
    let described = |what: &str| {
        format!("{name} from {what} {}", place.as_deref().unwrap_or("outside every function"))
    };
    Ok(match name {
        "SIGSEGV" if STACK_GUARD.contains(&address) => End::Other(Ending::Exhausted(Limit::Stack)),
        "SIGSEGV" if prints::is_overflow(address) => End::Other(Ending::Exhausted(Limit::Output)),
        "SIGSEGV" | "SIGBUS" => End::crashed(described("a bad memory access")),
        "SIGSYS" => End::crashed(described("a system call")),
        "SIGFPE" => End::Trapped(described("a division")),
        "SIGILL" if !is_trap(image.abi.target, code) => match place.as_ref().zip(lack(image, code))
        {
            Some((place, lack)) => bail!("{lack}, {place}; turn that off in the back end"),
            None => End::crashed(described("an invalid instruction")),
        },
        _ => End::Trapped(described("a trap")),
    })
}

fn decode(code: &[u8]) -> iced_x86::Instruction {
    Decoder::new(64, code, DecoderOptions::NONE).decode()
}

/// Whether `code` starts with an instruction that is undefined on purpose.
fn is_trap(target: Target, code: &[u8]) -> bool {
    match target {
        Target::X86_64 => {
            matches!(decode(code).mnemonic(), Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2)
        }
        Target::Aarch64 => matches!(code, [_, _, 0, 0, ..]),
        Target::Riscv64 => matches!(code, [0, 0, ..] | [0x73, 0x10, 0x00, 0xC0, ..]),
    }
}

/// Whether this is a RISC-V vector instruction, in code that uses no more of those than every guest has. Such an
/// instruction is illegal if the vector unit was not set up for it.
fn is_standard_vector_instruction(image: &Image, word: u32) -> bool {
    let is_access = matches!((word & 0x7F, word >> 12 & 7), (0x07 | 0x27, 0 | 5..));
    let is_extra = |name: &str| {
        name.starts_with('x') || name.starts_with("zv") && !name[2..].starts_with(['e', 'l'])
    };
    image.abi.target == Target::Riscv64
        && (word & 0x7F == 0x57 || is_access)
        && !image.extensions.split('_').any(is_extra)
}

/// Says which extension is missing, unless the fault is known to lie with the code.
fn lack(image: &Image, code: &[u8]) -> Option<String> {
    let target = image.abi.target;
    let processor = if Target::host() == Some(target) {
        "this processor".to_owned()
    } else {
        format!("this qemu-{target}")
    };
    if target != Target::X86_64 {
        let word = Some(u32::from_le_bytes(*code.first_chunk()?))
            .filter(|&word| !is_standard_vector_instruction(image, word))?;
        return Some(format!(
            "{processor} lacks the extension that has the instruction {word:#010x}"
        ));
    }
    let instruction = Some(decode(code)).filter(|it| !it.is_invalid())?;
    let features = Vec::from_iter(instruction.cpuid_features().iter().map(|it| format!("{it:?}")));
    let mnemonic = format!("{:?}", instruction.mnemonic()).to_lowercase();
    Some(format!("{processor} lacks {}, which `{mnemonic}` needs", features.join(" or ")))
}
