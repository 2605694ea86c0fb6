//! Disassembles machine code to Intel syntax. The text is decoded from the bytes, so it shows what really
//! runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind, SymbolResolver,
    SymbolResult,
};
use phizz_execute::Image;
use phizz_ir::runtime::{Executable, Service};
use phizz_ir::{Module, Op};

/// The name of whatever starts at each address, and its size.
struct Symbols(BTreeMap<u64, (String, u64)>);

impl SymbolResolver for Symbols {
    fn symbol(
        &mut self,
        _: &Instruction,
        _: u32,
        _: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let (&start, (name, size)) = self.0.range(..=address).next_back()?;
        (address - start <= *size).then(|| SymbolResult::with_str(start, name))
    }
}

pub fn disassemble(module: &Module, image: &Image, executable: &Executable) -> String {
    let base = image.addresses.code;
    let code = &executable.code[..executable.code.len() - executable.table_bytes];
    let instructions: Vec<Instruction> =
        Decoder::with_ip(64, code, base, DecoderOptions::NONE).into_iter().collect();

    let jumps =
        instructions.iter().filter(|instruction| instruction.op0_kind() == OpKind::NearBranch64);
    let targets: BTreeSet<u64> =
        jumps.map(Instruction::near_branch_target).filter(|&target| target >= base).collect();
    let mut names: BTreeMap<u64, (String, u64)> = targets
        .into_iter()
        .enumerate()
        .map(|(number, target)| (target, (format!(".L{number}"), 0)))
        .collect();
    names.insert(base + code.len() as u64, (".Ltables".to_owned(), executable.table_bytes as u64));
    for object in module.symbols().map(|symbol| image.object(executable, symbol)) {
        names.insert(object.address, (module.name(object.symbol).to_string(), object.size));
    }
    for service in Service::ALL {
        names.insert(
            image.addresses.service(service),
            (format!("phizz.{}", service_name(service)), 0),
        );
    }

    let mut formatter = IntelFormatter::with_options(Some(Box::new(Symbols(names.clone()))), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_show_branch_size(false);
    let mut text = String::new();
    for instruction in &instructions {
        if let Some((label, _)) = names.get(&instruction.ip()) {
            let _ = writeln!(text, "{label}:");
        }
        let _ = write!(text, "  {:04x}  ", instruction.ip() - base);
        formatter.format(instruction, &mut text);
        text.push('\n');
    }
    text
}

fn service_name(service: Service) -> &'static str {
    match service {
        Service::Output(format) => Op::Output(format).name(),
        Service::Alloc => Op::Alloc.name(),
        Service::Free => Op::Free.name(),
        Service::Trap => "trap",
    }
}
