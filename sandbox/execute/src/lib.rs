//! Runs x86-64 machine code in a child process, and checks what it leaves behind.
//!
//! An [`Image`] lays a module out in memory, which works on any host. A [`Runner`] needs x86-64
//! Linux, so ask [`is_available`] before using one.
//!
//! The sandbox contains miscompiled code. It is no defence against code that is written to escape.

#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    expect(dead_code, reason = "only a runner needs the whole layout")
)]

mod image;
mod layout;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "unavailable.rs")]
mod native;

use std::sync::LazyLock;

pub use image::{Image, Object};
pub use native::Runner;
use phizz_ir::{FuncId, TrapKind};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Whether this host can run x86-64 code, and `PHIZZ_NO_MACHINE_CODE` does not forbid it.
pub fn is_available() -> bool {
    static IS_FORBIDDEN: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("PHIZZ_NO_MACHINE_CODE").is_some_and(|value| !value.is_empty())
    });
    cfg!(all(target_os = "linux", target_arch = "x86_64")) && !*IS_FORBIDDEN
}

/// A call of one function.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub function: FuncId,
    pub arguments: &'a [u128],
}

/// How one call ended, and the state that it left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallResult {
    pub exit: Exit,
    #[serde(with = "serde_bytes")]
    pub output: Vec<u8>,
    /// The bytes of each exported global, in the module's order.
    pub globals: Vec<ByteBuf>,
    /// The address and size of each heap object.
    pub heap: Vec<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// Each result, or each lane of one, as a whole word, including any junk above its type's width.
    Returned(Vec<u64>),
    Trapped(TrapKind),
    Exhausted(Resource),
    Crashed(String),
    /// The code broke the calling convention, or wrote outside its objects.
    Corrupted(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    Time,
    Stack,
    Heap,
    Output,
}
