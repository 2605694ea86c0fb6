//! Z3's own build, carried inside the program.
//!
//! Its makers publish only a shared library, and `cargo install` keeps nothing but the binary. So the
//! library's bytes are in this crate, and are loaded from memory when first needed. Each of its
//! functions has a namesake here that jumps to it. The `z3` crate links to those, whatever Z3 the
//! system has.

#![expect(unsafe_code, reason = "this is a small dynamic linker")]

use std::arch::{global_asm, naked_asm};
use std::ffi::{CStr, CString, c_void};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use rustix::fs::{MemfdFlags, memfd_create};

pub const VERSION: &str = env!("Z3_VERSION");

// `include_bytes!` would put the 30 MB through the compiler, and into every crate's metadata.
global_asm!(
    ".pushsection .rodata.phizz_z3, \"a\"",
    ".globl phizz_z3_start, phizz_z3_end",
    "phizz_z3_start:",
    concat!(".incbin \"", env!("OUT_DIR"), "/z3.bin\""),
    "phizz_z3_end:",
    ".popsection",
    options(raw),
);

unsafe extern "C" {
    static phizz_z3_start: u8;
    static phizz_z3_end: u8;
}

macro_rules! functions {
    ($($index:literal $name:ident)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];

        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                naked_asm!(
                    "mov r11, [rip + {table}@GOTPCREL]",
                    "add r11, {offset}",
                    "jmp {forward}",
                    table = sym ADDRESSES,
                    offset = const 8 * $index,
                    forward = sym forward,
                )
            }
        )*
    };
}

include!(concat!(env!("OUT_DIR"), "/functions.rs"));

/// Of each of `NAMES`, once the library is loaded.
static ADDRESSES: [AtomicPtr<c_void>; NAMES.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; NAMES.len()];

/// Jumps to the address that `r11` points to, with the caller's arguments as they were. No function of
/// Z3 takes more than one floating-point number.
#[unsafe(naked)]
extern "C" fn forward() {
    naked_asm!(
        "cmp qword ptr [r11], 0",
        "jne 2f",
        "movq r10, xmm0",
        // An odd number of pushes leaves the stack aligned for a call.
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push r10; push r11; push rax",
        "call {load}",
        "pop rax; pop r11; pop r10; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "movq xmm0, r10",
        "2: jmp qword ptr [r11]",
        load = sym load_or_abort,
    )
}

extern "C" fn load_or_abort() {
    load().unwrap_or_else(|why| panic!("cannot load Z3: {why}"));
}

/// Loads the library now, unless that is done. Children that are forked afterwards share it.
pub fn load() -> Result<(), &'static io::Error> {
    static LOADED: OnceLock<io::Result<()>> = OnceLock::new();
    LOADED.get_or_init(link).as_ref().copied()
}

fn link() -> io::Result<()> {
    let (start, end) = (&raw const phizz_z3_start, &raw const phizz_z3_end);
    // SAFETY: the two labels enclose read-only bytes of this program.
    let bytes = unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) };
    let mut file = std::fs::File::from(memfd_create("libz3.so", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    // A debugger opens the same path, and to it `self` is the debugger.
    let descriptors = std::fs::canonicalize("/proc/self/fd")?;
    let path = CString::new(format!("{}/{}", descriptors.display(), file.as_raw_fd()))?;
    // SAFETY: the path is a C string, and what the library runs as it loads is Z3's own setup.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) };
    if library.is_null() {
        // SAFETY: after a failure, this thread's `dlerror` is a C string.
        return Err(io::Error::other(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy()));
    }
    for (&name, address) in NAMES.iter().zip(&ADDRESSES) {
        // SAFETY: the library stays open for good, and the name is a C string.
        address.store(
            unsafe { libc::dlsym(library, CString::new(name)?.as_ptr()) },
            Ordering::Release,
        );
    }
    Ok(())
}
