//! Switches into generated code, and back out on a return, a call of a service, or a signal.
//!
//! Generated code has its own stack and may corrupt any register, so the state needed to get back
//! is kept in a static. Only the executor, which has one thread, uses this module.

use std::arch::naked_asm;
use std::io;
use std::mem::offset_of;

use phizz_process::exit;

use super::runtime::Runtime;
use crate::layout::TEXT;

/// The registers, each kind indexed by its number in the instruction encoding.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Registers {
    pub(super) general: [u64; 16],
    pub(super) xmm: [u128; 16],
    pub(super) mxcsr: u32,
}

/// MXCSR as a process starts with it: rounding to nearest, with subnormals, and with no exception.
pub(super) static PLAIN_MXCSR: u32 = 0x1F80;

/// The flags to restore, since wild code may set the direction, alignment-check or trap flag.
const PLAIN_FLAGS: i64 = 0x202;

/// A signal that ended generated code.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub(super) signal: i32,
    pub(super) address: u64,
    pub(super) instruction: u64,
}

#[repr(C)]
struct Context {
    registers: Registers,
    target: u64,
    host_stack: u64,
    /// What a service leaves in the registers that it may destroy.
    junk: u128,
    /// Null unless generated code is running.
    runtime: *mut Runtime,
    fault: Option<Fault>,
}

static mut CONTEXT: Context = Context {
    registers: Registers { general: [0; 16], xmm: [0; 16], mxcsr: 0 },
    target: 0,
    host_stack: 0,
    junk: 0,
    runtime: std::ptr::null_mut(),
    fault: None,
};

/// Calls `target` with exactly these registers, and returns the registers that it left. If it does
/// not return, the error holds the fault, or is `None` when a service ended the call and `runtime`
/// says why.
pub(super) fn call(
    target: u64,
    registers: Registers,
    junk: u128,
    runtime: &mut Runtime,
) -> Result<Registers, Option<Fault>> {
    let context = &raw mut CONTEXT;
    // SAFETY: one thread uses `CONTEXT`, and `runtime` is not otherwise touched until `enter` is
    // back. The code itself can do anything to this process, which is what the process is for.
    unsafe {
        context.write(Context { registers, target, host_stack: 0, junk, runtime, fault: None });
        let returned = enter();
        (*context).runtime = std::ptr::null_mut();
        if returned { Ok((*context).registers) } else { Err((*context).fault) }
    }
}

#[unsafe(naked)]
unsafe extern "sysv64" fn enter() -> bool {
    naked_asm!(
        ".irp r, rbx,rbp,r12,r13,r14,r15",
        "push \\r",
        ".endr",
        "mov [rip + {context} + {host_stack}], rsp",
        ".set .Lphizz_offset, 0",
        ".irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
        "mov \\r, [rip + {context} + .Lphizz_offset]",
        ".set .Lphizz_offset, .Lphizz_offset + 8",
        ".endr",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    "movups xmm\\n, [rip + {context} + {xmm} + 16 * \\n]",
    ".endr",
    "ldmxcsr [rip + {context} + {mxcsr}]",
    "call qword ptr [rip + {context} + {target}]",
    "stmxcsr [rip + {context} + {mxcsr}]",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    "movups [rip + {context} + {xmm} + 16 * \\n], xmm\\n",
    ".endr",
        ".set .Lphizz_offset, 0",
        ".irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
        "mov [rip + {context} + .Lphizz_offset], \\r",
        ".set .Lphizz_offset, .Lphizz_offset + 8",
        ".endr",
        "mov eax, 1",
        "jmp {leave}",
        context = sym CONTEXT,
        host_stack = const offset_of!(Context, host_stack),
        xmm = const offset_of!(Context, registers.xmm),
        mxcsr = const offset_of!(Context, registers.mxcsr),
        target = const offset_of!(Context, target),
        leave = sym leave,
    )
}

/// Returns from [`enter`] with the current `rax`, whatever the other registers hold.
#[unsafe(naked)]
unsafe extern "sysv64" fn leave() {
    naked_asm!(
            "mov rsp, [rip + {context} + {host_stack}]",
            "push {plain_flags}",
            "popfq",
    "ldmxcsr [rip + {plain_mxcsr}]",
            ".irp r, r15,r14,r13,r12,rbp,rbx",
            "pop \\r",
            ".endr",
            "ret",
            plain_flags = const PLAIN_FLAGS,
    plain_mxcsr = sym PLAIN_MXCSR,
            context = sym CONTEXT,
            host_stack = const offset_of!(Context, host_stack),
        )
}

/// The code that generated code calls for the service with this index.
pub(super) fn stub(index: u32) -> Vec<u8> {
    let (mov_eax, mov_r11, jmp_r11) = ([0xB8], [0x49, 0xBB], [0x41, 0xFF, 0xE3]);
    let entry = service_entry as *const () as u64;
    [&mov_eax[..], &index.to_le_bytes(), &mov_r11, &entry.to_le_bytes(), &jmp_r11].concat()
}

/// Runs the service whose index is in `rax` on the host's stack.
#[unsafe(naked)]
unsafe extern "sysv64" fn service_entry() {
    naked_asm!(
            "mov rsi, rax",
            "mov rdx, rsp",
            "mov rsp, [rip + {context} + {host_stack}]",
            "push rdx",
            "call {serve}",
            "test rdx, rdx",
            "jz {leave}",
            "pop rsp",
            ".irp r, rcx,rdx,rsi,rdi,r8,r9,r10,r11",
            "mov \\r, [rip + {context} + {junk}]",
            ".endr",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    "movups xmm\\n, [rip + {context} + {junk}]",
    ".endr",
    "ret",
    context = sym CONTEXT,
            host_stack = const offset_of!(Context, host_stack),
            junk = const offset_of!(Context, junk),
            serve = sym serve,
            leave = sym leave,
        )
}

/// A service's answer, returned in `rax` and `rdx`. All zeros makes [`enter`] return false.
#[repr(C)]
struct Served {
    result: u64,
    resume: u64,
}

extern "sysv64" fn serve(argument: u64, index: usize, stack_pointer: u64) -> Served {
    // SAFETY: this is only reached from inside `call`, which lent the runtime.
    let (runtime, junk) = unsafe { (&mut *CONTEXT.runtime, CONTEXT.junk as u64) };
    match runtime.serve(index, argument, stack_pointer) {
        Ok(result) => Served { result: result.unwrap_or(junk), resume: 1 },
        Err(exit) => {
            runtime.exit = Some(exit);
            Served { result: 0, resume: 0 }
        }
    }
}

/// Makes faults, forbidden system calls and the watchdog's alarm end the call in progress.
pub(super) fn catch_signals() -> io::Result<()> {
    use libc::{SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    let stack = vec![0_u8; 1 << 17].leak();
    // SAFETY: the stack is never freed, `sigaction` is valid as zeros, and the handler only writes
    // to `CONTEXT` and to the interrupted registers.
    unsafe {
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        check(libc::sigaltstack(&stack, std::ptr::null_mut()))?;
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGALRM]
            .into_iter()
            .try_for_each(|signal| check(libc::sigaction(signal, &action, std::ptr::null_mut())))
    }
}

extern "C" fn on_signal(
    signal: i32,
    info: *mut libc::siginfo_t,
    interrupted: *mut libc::ucontext_t,
) {
    // SAFETY: the kernel passes valid pointers, and nothing else is using `CONTEXT` meanwhile.
    unsafe {
        let registers = &mut (*interrupted).uc_mcontext.gregs;
        let instruction = registers[libc::REG_RIP as usize] as u64;
        // Rust code must not be abandoned halfway. The watchdog will send the alarm again.
        if signal == libc::SIGALRM && !TEXT.contains(&instruction) {
            return;
        }
        if CONTEXT.runtime.is_null() {
            exit(128 + signal);
        }
        CONTEXT.fault = Some(Fault { signal, address: (*info).si_addr() as u64, instruction });
        registers[libc::REG_EFL as usize] = PLAIN_FLAGS;
        registers[libc::REG_RAX as usize] = 0;
        registers[libc::REG_RIP as usize] = leave as *const () as i64;
    }
}
