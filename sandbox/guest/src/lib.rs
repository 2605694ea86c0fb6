//! Links and runs the objects that other people's back ends write, for any [`Target`](phizz_ir::Target).
//!
//! The code runs in a *guest*: a process whose only program is a [stub] of a few hundred instructions, under qemu
//! unless this host is the target. The stub sends its registers to phizz, and takes new ones. Everything else is done
//! from here, and is the same for every target: mapping memory, making calls, and being the C library. So nothing has
//! to be cross-compiled.
//!
//! This contains miscompiled code. It is no defence against code that is written to escape.

#![forbid(unsafe_code)]

mod abi;
mod call;
mod emulator;
mod errata;
mod fault;
mod heap;
mod layout;
mod library;
mod link;
mod memory;
mod prints;
mod process;
mod registers;
mod stub;

use std::ops::Range;
use std::time::Duration;

pub use call::Guest;
pub use emulator::vector_bits_in;
pub use link::{Image, LinkError};
use phizz_interpreter::Ending;
use phizz_ir::{Extension, Type};

/// A call of a function whose signature C can declare.
pub struct Call<'a> {
    pub function: &'a str,
    pub arguments: Vec<(Type, u128)>,
    /// Bytes that the function may read and write. Their address is passed after the arguments.
    pub buffer: Option<Vec<u8>>,
    pub result: Option<Type>,
    /// Whether the result may be poison, so that the bits above it may be anything.
    pub is_result_open: bool,
    pub extension: Option<Extension>,
    /// The call may change only the data whose symbols start with this, and gets that afresh.
    pub prefix: &'a str,
    /// The processor time that the call may take, and the bytes that it may print.
    pub time: Duration,
    pub max_output: usize,
}

pub struct Outcome {
    pub end: End,
    pub output: Vec<u8>,
    /// The call's buffer, as it was left.
    pub buffer: Vec<u8>,
    /// The addresses of each heap object.
    pub heap: Vec<Range<u64>>,
}

pub enum End {
    Returned(Option<u128>),
    /// It ran an instruction that is meant to trap. The text says where, in case that is a crash.
    Trapped(String),
    /// It cannot be run to its end here, for this reason.
    Unsupported(String),
    Other(Ending),
}

impl End {
    fn corrupted(what: impl Into<String>) -> End {
        End::Other(Ending::Corrupted(what.into()))
    }

    fn crashed(what: impl Into<String>) -> End {
        End::Other(Ending::Crashed(what.into()))
    }
}
