//! Runs machine code in a child process under seccomp, and checks what it leaves behind.
//!
//! The code starts with junk in the registers, upper bits and stack bytes that it has no right to
//! read. When it finishes, the callee-saved registers, the stack pointer, the control bits of
//! MXCSR, the caller's frame and the guard bytes around every global and heap object must be unchanged.

#![expect(unsafe_code, reason = "entering machine code cannot be done without it")]

mod executor;
mod filter;
mod region;
mod runtime;
mod switch;

use std::io;
use std::time::Duration;

use phizz_ir::runtime::Executable;
use phizz_ir::{Module, Type};
use phizz_process::{Child, on_one_processor};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::{Call, CallResult, Exit, Image, Resource};

/// How often the watchdog checks the child.
const TICK: Duration = Duration::from_millis(10);

/// How many ticks a child that was told to stop gets before it is killed.
const GRACE_TICKS: u32 = 1000;

impl Exit {
    /// Whether the child can be trusted with another call.
    fn is_orderly(&self) -> bool {
        matches!(
            self,
            Exit::Returned(_)
                | Exit::Trapped(_)
                | Exit::Exhausted(Resource::Heap | Resource::Output)
        )
    }
}

impl CallResult {
    fn bare(exit: Exit) -> CallResult {
        CallResult { exit, output: Vec::new(), globals: Vec::new(), heap: Vec::new() }
    }
}

#[derive(Serialize, Deserialize)]
struct Batch {
    #[serde(with = "serde_bytes")]
    code: Vec<u8>,
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
    /// Each global's offset in `data`, its size, and whether to report its bytes.
    globals: Vec<(usize, usize, bool)>,
    calls: Vec<Entry>,
    max_output: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    offset: u32,
    arguments: Vec<(Type, u64)>,
    results: Vec<Type>,
}

/// Runs batches of calls in a child process, and replaces the child after any misbehaviour.
#[derive(Default)]
pub struct Runner {
    child: Option<Child>,
}

impl Runner {
    /// Makes each call on fresh globals. `time` limits all the calls together, and `max_output`
    /// limits the bytes that each may print.
    ///
    /// A call that crashes, hangs or corrupts something ends the batch, and its result is the last
    /// one. An error means that the sandbox could not be set up.
    pub fn run(
        &mut self,
        module: &Module,
        image: &Image,
        executable: &Executable,
        calls: &[Call<'_>],
        time: Duration,
        max_output: usize,
    ) -> io::Result<Vec<CallResult>> {
        if !image.fits(executable) {
            return Ok(vec![CallResult::bare(Exit::Exhausted(Resource::Heap))]);
        }
        let entry = |call: &Call<'_>| {
            let function = &module.functions[call.function];
            Entry {
                offset: executable.entries[call.function],
                arguments: function
                    .param_types()
                    .flat_map(Type::lanes)
                    .zip(call.arguments.iter().map(|&bits| bits as u64))
                    .collect(),
                results: function.result_types().iter().flat_map(|ty| ty.lanes()).collect(),
            }
        };
        let batch = Batch {
            code: executable.code.clone(),
            data: image.data(executable),
            globals: image.extents().collect(),
            calls: calls.iter().map(entry).collect(),
            max_output,
        };
        let mut child = self.child.take().map_or_else(start, Ok)?;
        let answer = on_one_processor(child.pid(), || exchange(&mut child, &batch, time));
        let outcomes = answer.unwrap_or_else(|_| {
            vec![CallResult::bare(Exit::Crashed(format!("its process {}", child.reap())))]
        });
        self.child = outcomes.iter().all(|outcome| outcome.exit.is_orderly()).then_some(child);
        Ok(outcomes)
    }
}

fn start() -> io::Result<Child> {
    let mut child = Child::fork(|| (), executor::serve)?;
    let ready: Result<(), String> = child.channel.receive()?;
    ready
        .map(|()| child)
        .map_err(|cause| io::Error::other(format!("cannot set up the sandbox: {cause}")))
}

/// Sends a batch and waits for its results. `time` is the child's processor time, so that a busy
/// machine does not look like a hang.
fn exchange(child: &mut Child, batch: &Batch, time: Duration) -> io::Result<Vec<CallResult>> {
    child.channel.send(batch)?;
    let (mut deadline, mut last_cpu, mut wasted_ticks) = (None, Duration::ZERO, 0);
    while !child.channel.wait(TICK) {
        let cpu = child.cpu_time();
        let is_late = cpu > *deadline.get_or_insert(cpu.saturating_add(time));
        if is_late {
            child.signal(Signal::ALARM);
        }
        wasted_ticks = if is_late || cpu == last_cpu { wasted_ticks + 1 } else { 0 };
        last_cpu = cpu;
        if wasted_ticks > GRACE_TICKS {
            return Ok(vec![CallResult::bare(Exit::Exhausted(Resource::Time))]);
        }
    }
    child.channel.receive()
}
