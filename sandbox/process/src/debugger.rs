//! Stops the program under gdb, and provides a function that gdb can call to print a value.

use std::cell::Cell;
use std::ptr::NonNull;

type Describe<'a> = dyn Fn(u32) -> String + 'a;

thread_local! {
    /// Set only while the thread is stopped.
    static DESCRIBE: Cell<Option<NonNull<Describe<'static>>>> = const { Cell::new(None) };
}

/// Stops if a debugger is attached, and otherwise continues. While it is stopped, `phizz_node(n)` prints
/// `describe(n)`.
pub fn stop_in_debugger(describe: &Describe<'_>) {
    // SAFETY: only the lifetime changes, and the pointer is taken back before that ends. A debugger
    // sees a signal that is ignored, and nothing else in this process handles this one.
    unsafe {
        DESCRIBE.set(Some(
            std::mem::transmute::<NonNull<Describe<'_>>, NonNull<Describe<'static>>>(
                describe.into(),
            ),
        ));
        libc::signal(libc::SIGTRAP, libc::SIG_IGN);
        libc::raise(libc::SIGTRAP);
    }
    DESCRIBE.set(None);
    // Only the debugger calls it, so without this the linker would drop it.
    std::hint::black_box(phizz_node as extern "C" fn(u32));
}

// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
extern "C" fn phizz_node(number: u32) {
    // SAFETY: it is set only while `stop_in_debugger` holds the reference.
    let text = DESCRIBE.get().map(|describe| unsafe { describe.as_ref() }(number));
    eprintln!("{}", text.as_deref().unwrap_or("phizz is not stopped at an edit"));
}
