//! Starts the guest's process, sets it up through system calls that it is told to make, and takes turns with it.

use std::io::{self, ErrorKind, PipeWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use phizz_ir::Target;
use rustix::process::{Pid, Signal};

use crate::abi::Abi;
use crate::emulator;
use crate::errata::{ERRATA, Erratum};
use crate::layout::{HEAP, IMAGE, MESSAGES, PRINTS, SIGNAL_STACK, STACK, file_offset, length};
use crate::memory::Memory;
use crate::registers::Registers;
use crate::stub::{self, Thunk};

/// The guest's third descriptor is its memory, which is also its program.
const MEMORY: u64 = 2;
const PROGRAM: &str = "/proc/self/fd/2";

/// How often a running guest's time is looked at.
const TICK: Duration = Duration::from_millis(4);
/// A guest that uses no processor time for so many ticks is waiting for something that will not come.
const IDLE_TICKS: u32 = 5000;
/// Setting up takes a small part of this.
const SET_UP_TIME: Duration = Duration::from_secs(10);

pub(crate) const SIGNALS: [(u64, &str); 6] =
    [(4, "SIGILL"), (5, "SIGTRAP"), (7, "SIGBUS"), (8, "SIGFPE"), (11, "SIGSEGV"), (31, "SIGSYS")];

/// What may be done with a mapping, in the bits that `mmap` takes.
#[derive(Clone, Copy)]
pub(crate) enum Protection {
    None = 0,
    Read = 1,
    Write = 3,
    Execute = 5,
}

pub(crate) enum Stop {
    At(Thunk),
    /// The process cannot be used after either of these.
    OutOfTime,
    Died,
}

/// Limits the guest's processor time. It starts at the first look, since most calls end before that.
pub(crate) struct Clock {
    allowed: Duration,
    start: Option<Duration>,
}

impl Clock {
    pub(crate) fn new(allowed: Duration) -> Clock {
        Clock { allowed, start: None }
    }

    pub(crate) fn is_up(&mut self, now: Duration) -> bool {
        now > *self.start.get_or_insert(now) + self.allowed
    }
}

pub(crate) struct Process {
    child: Child,
    /// With one socket for both ways, each read would wake the other side for nothing.
    input: PipeWriter,
    output: UnixStream,
    memory: Rc<Memory>,
    abi: Abi,
    /// The words before the program in the command that started it.
    pub(crate) emulator: Vec<String>,
    /// The end of the image that is mapped.
    image_end: u64,
}

impl Process {
    pub(crate) fn start(
        target: Target,
        vector_bits: Option<u32>,
        memory: &Rc<Memory>,
    ) -> anyhow::Result<Process> {
        ensure!(cfg!(target_os = "linux"), "a back end's code can be run only on Linux");
        let mut started = Err(anyhow!("there is no way to run {target} code"));
        for emulator in emulator::commands(target, vector_bits) {
            started = started.or_else(|_| Process::spawn(target, emulator, memory));
        }
        let mut process = started?;
        process.set_up().with_context(|| format!("cannot set up a process for {target} code"))?;
        Ok(process)
    }

    fn spawn(
        target: Target,
        emulator: Vec<String>,
        memory: &Rc<Memory>,
    ) -> anyhow::Result<Process> {
        let ((their_input, input), (output, their_output)) = (io::pipe()?, UnixStream::pair()?);
        output.set_read_timeout(Some(TICK))?;
        memory.write(MESSAGES.start, &vec![0; MESSAGES.count()]);
        (&memory.file).seek(SeekFrom::Start(MESSAGES.start))?;
        let words = Vec::from_iter(emulator.iter().map(String::as_str).chain([PROGRAM]));
        let spawned = Command::new(words[0])
            .args(&words[1..])
            .stdin(their_input)
            .stdout(OwnedFd::from(their_output))
            .stderr(memory.file.try_clone()?)
            .spawn();
        let child = match spawned {
            Err(error) if error.kind() == ErrorKind::NotFound && !emulator.is_empty() => bail!(
                "{target} code needs `{}`, which is not on the PATH; Debian and Ubuntu have it in the package qemu-user",
                words[0]
            ),
            spawned => {
                spawned.with_context(|| format!("cannot start a process for {target} code"))?
            }
        };
        let mut process = Process {
            child,
            input,
            output,
            memory: memory.clone(),
            abi: Abi::of(target),
            emulator,
            image_end: IMAGE.start,
        };
        if let Stop::At(_) = process.wait(&mut Registers::default(), &mut Clock::new(SET_UP_TIME)) {
            return Ok(process);
        }
        bail!("the process for {target} code {}", process.end())
    }

    fn set_up(&mut self) -> anyhow::Result<()> {
        const PR_SET_PDEATHSIG: u64 = 1;
        // `SA_SIGINFO`, `SA_RESTORER`, `SA_ONSTACK` and `SA_NODEFER`. With the last, a handler need not return.
        const FLAGS: u64 = 0x4C00_0004;
        let (system, scratch) = (self.abi.system.clone(), SIGNAL_STACK.start);
        self.system_call(system.prctl, &[PR_SET_PDEATHSIG, Signal::KILL.as_raw() as u64])?;
        for range in [PRINTS, HEAP, STACK, SIGNAL_STACK] {
            self.map(range, Protection::Write)?;
        }
        self.lend(&[SIGNAL_STACK.start, 0, length(&SIGNAL_STACK)]);
        self.system_call(system.sigaltstack, &[scratch, 0])?;
        self.lend(&[Thunk::Signalled.address(), FLAGS, 0, 0]);
        for (signal, _) in SIGNALS {
            self.system_call(system.sigaction, &[signal, scratch, 0, 8])?;
        }
        // qemu takes no filter, since it would apply to qemu's own system calls.
        #[cfg(target_os = "linux")]
        if self.emulator.is_empty() {
            const PR_SET_NO_NEW_PRIVS: u64 = 38;
            const PR_SET_SECCOMP: u64 = 22;
            const FILTER_MODE: u64 = 2;
            let filter = filter(&self.abi)?;
            self.lend(&[&[filter.len() as u64, scratch + 16], &filter[..]].concat());
            self.system_call(system.prctl, &[PR_SET_NO_NEW_PRIVS, 1])?;
            self.system_call(system.prctl, &[PR_SET_SECCOMP, FILTER_MODE, scratch])?;
        }
        Ok(())
    }

    /// The instructions that it runs wrongly. One that it lacks is not among them.
    pub(crate) fn errata(&mut self) -> Vec<&'static Erratum> {
        let Abi { target, arguments, control: (control, _), .. } = self.abi.clone();
        let is_wrong = |&(index, erratum): &(usize, &Erratum)| {
            let pc = stub::trial_of_erratum(index);
            let mut registers = Registers { pc, control, ..Registers::default() };
            registers.general[arguments[0]] = erratum.operand;
            let stop = self.resume(&mut registers, &mut Clock::new(SET_UP_TIME));
            matches!(stop, Stop::At(Thunk::Returned))
                && registers.general[arguments[0]] != erratum.result
        };
        let own = ERRATA.iter().enumerate().filter(|(_, erratum)| erratum.target == target);
        own.filter(is_wrong).map(|(_, erratum)| erratum).collect()
    }

    /// Puts what a system call is to read at the start of the signal stack.
    fn lend(&self, words: &[u64]) {
        self.memory.write(SIGNAL_STACK.start, object::bytes_of_slice(words));
    }

    /// Maps the segments of a new image. Mapping them afresh is also what makes qemu forget the old code.
    pub(crate) fn map_image(
        &mut self,
        segments: &[(Range<u64>, Protection); 3],
    ) -> anyhow::Result<()> {
        let end = segments[2].0.end;
        let left_over = (end..std::mem::replace(&mut self.image_end, end), Protection::None);
        let mut used =
            segments.iter().cloned().chain([left_over]).filter(|(range, _)| !range.is_empty());
        used.try_for_each(|(range, protection)| self.map(range, protection))
    }

    fn map(&mut self, range: Range<u64>, protection: Protection) -> anyhow::Result<()> {
        const SHARED_AND_FIXED: u64 = 0x11;
        let (start, offset) = (range.start, file_offset(range.start));
        let arguments =
            [start, length(&range), protection as u64, SHARED_AND_FIXED, MEMORY, offset];
        self.system_call(self.abi.system.mmap, &arguments)
    }

    fn system_call(&mut self, number: u32, arguments: &[u64]) -> anyhow::Result<()> {
        let Abi { system, control: (control, _), .. } = self.abi.clone();
        let mut registers = Registers { pc: stub::SYSTEM_CALL, control, ..Registers::default() };
        registers.general[system.number] = number.into();
        for (register, &argument) in system.arguments.into_iter().zip(arguments) {
            registers.general[register] = argument;
        }
        let Stop::At(Thunk::Returned) = self.resume(&mut registers, &mut Clock::new(SET_UP_TIME))
        else {
            bail!("the process {} in system call {number}", self.end());
        };
        match registers.general[system.result] as i64 {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32))
                .context(format!("system call {number} fails")),
            _ => Ok(()),
        }
    }

    /// Runs the guest from `registers` until it stops, or until its time is up.
    pub(crate) fn resume(&mut self, registers: &mut Registers, clock: &mut Clock) -> Stop {
        match self.input.write_all(&registers.to_bytes()) {
            Ok(()) => self.wait(registers, clock),
            Err(_) => Stop::Died,
        }
    }

    fn wait(&mut self, registers: &mut Registers, clock: &mut Clock) -> Stop {
        let (mut bytes, mut filled) = ([0; Registers::BYTES], 0);
        let (mut last_time, mut idle_ticks) = (Duration::ZERO, 0);
        while filled < bytes.len() {
            match self.output.read(&mut bytes[filled..]) {
                Ok(count @ 1..) => filled += count,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    let time = self.cpu_time();
                    idle_ticks = if time == last_time { idle_ticks + 1 } else { 0 };
                    last_time = time;
                    if clock.is_up(time) || idle_ticks > IDLE_TICKS {
                        return Stop::OutOfTime;
                    }
                }
                _ => return Stop::Died,
            }
        }
        *registers = Registers::from_bytes(&bytes);
        Stop::At(Thunk::numbered(registers.general[self.abi.thunk_number]))
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn cpu_time(&self) -> Duration {
        phizz_process::cpu_time_of(self.pid()).unwrap_or_default()
    }

    /// Kills the process if it is still there, and says how it ended.
    pub(crate) fn end(&mut self) -> String {
        let _ = self.child.kill();
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let said = self.memory.read(MESSAGES);
        let said = String::from_utf8_lossy(&said).replace('\0', "");
        match said.lines().rfind(|line| !line.trim().is_empty()) {
            Some(line) => format!("ended with {status}: {line}"),
            None => format!("ended with {status}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// A seccomp filter that raises `SIGSYS` for any system call but the three that the guest goes on needing.
#[cfg(target_os = "linux")]
fn filter(abi: &Abi) -> anyhow::Result<Vec<u64>> {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, sock_filter};

    let calls = [abi.system.read, abi.system.write, abi.system.mmap];
    let rules = calls.map(|call| (call.into(), Vec::new())).into();
    let host = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Trap, SeccompAction::Allow, host)?;
    let word = |sock_filter { code, jt, jf, k }: sock_filter| {
        u64::from(k) << 32 | u64::from(jf) << 24 | u64::from(jt) << 16 | u64::from(code)
    };
    Ok(BpfProgram::try_from(filter)?.into_iter().map(word).collect())
}
