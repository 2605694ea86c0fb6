//! Embeds Z3's shared library in the program, and loads it from memory.
//!
//! Z3's makers publish only a shared library, and `cargo install` keeps only the binary. So
//! [`load`] copies the embedded bytes to an in-memory file and opens that. Each Z3 function has a
//! stub here with the same name, which jumps to the real one. The `z3` crate links to the stubs.

#![expect(unsafe_code, reason = "this is a small dynamic linker")]

use std::arch::{global_asm, naked_asm};
use std::ffi::c_void;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;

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
                naked_asm!(jump!(), table = sym ADDRESSES, offset = const 8 * $index)
            }
        )*
    };
}

// A stub may use only registers that hold no argument and that a callee need not preserve.
#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "mov r11, [rip + {table}@GOTPCREL]; jmp qword ptr [r11 + {offset}]"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "adrp x16, :got:{table}; ldr x16, [x16, :got_lo12:{table}]; ldr x16, [x16, {offset}]; br x16"
    };
}

include!(concat!(env!("OUT_DIR"), "/functions.rs"));

/// The address of each function in `NAMES`, once the library is loaded.
static ADDRESSES: [AtomicPtr<c_void>; NAMES.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; NAMES.len()];

/// Loads the library if it is not loaded yet. Call this before any Z3 function.
pub fn load() -> Result<(), &'static io::Error> {
    static LIBRARY: OnceLock<io::Result<Library>> = OnceLock::new();
    LIBRARY.get_or_init(link).as_ref().map(drop)
}

fn link() -> io::Result<Library> {
    let (start, end) = (&raw const phizz_z3_start, &raw const phizz_z3_end);
    // SAFETY: the two labels enclose read-only bytes of this program.
    let bytes = unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) };
    let mut file = phizz_process::scratch_file()?;
    file.write_all(bytes)?;
    // A debugger opens the same path, and `/proc/self` would then name the debugger, so resolve it.
    let path = std::fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string());
    // SAFETY: all that the library runs as it loads is Z3's own setup.
    let library = unsafe { Library::new(path) }.map_err(io::Error::other)?;
    for (name, address) in NAMES.iter().zip(&ADDRESSES) {
        // SAFETY: the symbol is taken only as an address, and the library is never closed.
        let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
        address.store(*symbol.map_err(io::Error::other)?, Ordering::Release);
    }
    Ok(library)
}
