//! Defines the contract between the code generators and the executor that runs their machine code.
//!
//! Functions follow the System V ABI for x86-64. Integers and pointers are passed in six general registers,
//! and floats in `xmm0` to `xmm7`. The arguments that are left over go on the stack in order, with 8 bytes
//! for each. Up to two results are returned in registers: integers in `rax` and then `rdx`, and floats in
//! `xmm0` and then `xmm1`. More are returned in a structure of 8-byte fields, whose address is a hidden
//! first argument. The executor passes and receives a vector as if each lane were a value of its own.
//!
//! The bits above the type of an argument or a result are junk, except that an `i1` is 0 or 1 in its low
//! byte. A call may destroy every XMM register, and must preserve the control bits of MXCSR.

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
    #[error("this processor lacks {0}")]
    Extension(&'static str),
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
    #[cfg(target_arch = "x86_64")]
    check_processor(module)?;
    Ok(())
}

/// Checks that this processor has the extensions that the code for `module` may use.
#[cfg(target_arch = "x86_64")]
fn check_processor(module: &Module) -> Result<(), Unsupported> {
    let uses_xmm = |function: &crate::Function| {
        function.find_type(|ty| ty.is_float() || ty.is_vector()).is_some()
    };
    let is_fused = |op: Op| matches!(op, Op::Float(FloatOp::Fma | FloatOp::MulAdd));
    if !is_x86_feature_detected!("sse4.1") && module.functions.values().any(uses_xmm) {
        Err(Unsupported::Extension("SSE4.1"))
    } else if !is_x86_feature_detected!("fma") && module.ops().any(is_fused) {
        Err(Unsupported::Extension("FMA"))
    } else {
        Ok(())
    }
}

/// The text that `putfloat` outputs, which is what Bril's `print` does.
pub fn float_text(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    }
    let is_plain = number == 0.0 || number.abs().log10().abs() < 10.0;
    let write = |digits: usize| match is_plain {
        true => format!("{number:.digits$}"),
        false => format!("{number:.digits$e}").replace('e', "e+").replace("+-", "-"),
    };
    // JavaScript rounds a tie away from zero, and Rust to even. They differ where the last digit that is kept
    // is even, so nothing carries. No `f64` has as many as 800 significant digits.
    let (mut text, end) = (write(17), |text: &str| text.find('e').unwrap_or(text.len()));
    let (last, longer) = (end(&text) - 1, write(18));
    if longer.starts_with(&text[..=last]) && longer[last + 1..].starts_with('5') {
        let exact = write(800);
        if exact[..end(&exact)].trim_end_matches('0') == &longer[..end(&longer)] {
            let raised = char::from(text.as_bytes()[last] + 1);
            text.replace_range(last..=last, &raised.to_string());
        }
    }
    text
}

/// A function that the runtime provides. Each takes one 64-bit integer, which for `putfloat` holds
/// the bits of the float.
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
    pub const ALL: [Service; 7] = [
        Service::Output(Format::Line),
        Service::Output(Format::Decimal),
        Service::Output(Format::Byte),
        Service::Alloc,
        Service::Free,
        Service::Trap,
        Service::Output(Format::Float),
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
