//! Defines the contract between the code generators and the executor that runs their machine code.
//!
//! Functions follow the System V ABI for x86-64. The bits above the type of an argument or a result are
//! junk, except that an `i1` is 0 or 1 in its low byte. Up to two results are returned in registers. More
//! are returned in a structure of 8-byte fields, whose address is a hidden first argument.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::{FloatOp, Format, FuncId, GlobalId, Module, Op, Type};

/// The most results that return in registers.
pub const RESULT_REGISTERS: usize = 2;

/// The alignment of every global, stack slot and heap object.
pub const OBJECT_ALIGNMENT: u32 = 16;

/// The most bytes that one function's stack slots may add up to.
pub const MAX_FRAME_BYTES: u64 = 128 << 20;

/// The most bytes of machine code for one module.
pub const MAX_CODE_BYTES: usize = 64 << 20;

/// The most bytes that one run may output.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Why a valid module cannot run as machine code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("no register holds {0}")]
    Type(Type),
    #[error("the stack slots of one function are over {MAX_FRAME_BYTES} bytes")]
    Frame,
    #[error("no instruction does `frem`")]
    Remainder,
}

/// Checks that `module` uses only what every code generator must support.
pub fn check_supported(module: &Module) -> Result<(), Unsupported> {
    for function in module.functions.values() {
        if let Some(ty) = function.find_type(|ty| !ty.fits_register()) {
            return Err(Unsupported::Type(ty));
        }
        if function.slots().map(|(_, size)| u64::from(size)).sum::<u64>() > MAX_FRAME_BYTES {
            return Err(Unsupported::Frame);
        }
    }
    if module.ops().any(|op| op == Op::Float(FloatOp::Rem)) {
        return Err(Unsupported::Remainder);
    }
    Ok(())
}

/// The text that `putfloat` outputs, which is what Bril's `print` does.
pub fn float_text(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    } else if number == 0.0 || number.abs().log10().abs() < 10.0 {
        return format!("{number:.17}");
    }
    let text = format!("{number:.17e}");
    if text.contains("e-") { text } else { text.replace('e', "e+") }
}

/// A function that the runtime provides. Each takes one 64-bit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Output(Format),
    /// Returns the address of a new heap object.
    Alloc,
    Free,
    /// Takes an index into [`TrapKind::ALL`](crate::TrapKind::ALL), and does not return.
    Trap,
}

impl Service {
    pub const ALL: [Service; 6] = [
        Service::Output(Format::Line),
        Service::Output(Format::Decimal),
        Service::Output(Format::Byte),
        Service::Alloc,
        Service::Free,
        Service::Trap,
    ];
}

/// The addresses that the code will run with. All of them lie within 2 GiB of `code`.
#[derive(Clone, Debug)]
pub struct Addresses {
    pub code: u64,
    /// Parallel to [`Service::ALL`].
    pub services: [u64; Service::ALL.len()],
    pub globals: PrimaryMap<GlobalId, u64>,
}

impl Addresses {
    pub fn service(&self, service: Service) -> u64 {
        let index = Service::ALL.iter().position(|&listed| listed == service);
        self.services[index.expect("every service is listed")]
    }
}

/// Machine code, linked to run at [`Addresses::code`].
#[derive(Clone, Debug, Default)]
pub struct Executable {
    pub code: Vec<u8>,
    /// How many bytes at the end of `code` are known to be jump tables and not instructions.
    pub table_bytes: usize,
    /// Where in `code` each function starts.
    pub entries: SecondaryMap<FuncId, u32>,
}
