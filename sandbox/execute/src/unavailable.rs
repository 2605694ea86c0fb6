//! Provides a stub `Runner`, which always fails, for hosts that cannot run x86-64 code.

use std::io;
use std::time::Duration;

use phizz_ir::Module;
use phizz_ir::runtime::Executable;

use crate::{Call, CallResult, Image};

#[derive(Default)]
pub struct Runner {}

impl Runner {
    pub fn run(
        &mut self,
        _: &Module,
        _: &Image,
        _: &Executable,
        _: &[Call<'_>],
        _time: Duration,
        _max_output: usize,
    ) -> io::Result<Vec<CallResult>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only x86-64 Linux can run machine code"))
    }
}
