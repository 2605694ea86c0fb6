//! The rewrite meter. Each optional rewrite asks for permission first, so that a failure can be
//! bisected down to one rewrite (Whalley, "Automatic Isolation of Compiler Errors").
//!
//! A stage must produce valid code no matter when the meter starts to refuse. If the code is right
//! after 41 rewrites and wrong after 42, then rewrite 42 is guilty, and the name of its kind tells this
//! bug from others in the same stage.

use std::cell::{Cell, RefCell};

/// The name of a kind of rewrite. No two kinds have the same name.
pub type RewriteKind = &'static str;

/// Declares the kinds of rewrite that a stage makes. It also lists them in `REWRITE_KINDS`, so that a
/// report can name those that never fired.
#[macro_export]
macro_rules! rewrite_kinds {
    ($($constant:ident $name:literal;)*) => {
        $(const $constant: $crate::meter::RewriteKind = $name;)*
        #[allow(unreachable_pub, reason = "a stage may be a private module")]
        pub const REWRITE_KINDS: &[$crate::meter::RewriteKind] = &[$($constant),*];
    };
}

/// The rewrites that were allowed while the meter ran.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub count: u32,
    /// The kind of the last rewrite.
    pub last: Option<RewriteKind>,
}

thread_local! {
    /// How many rewrites to allow in all, while the meter runs.
    static LIMIT: Cell<Option<u32>> = const { Cell::new(None) };
    static READING: Cell<Reading> = const { Cell::new(Reading { count: 0, last: None }) };
    /// The kind of each rewrite so far, while [`record`] is running.
    static LOG: RefCell<Option<Vec<RewriteKind>>> = const { RefCell::new(None) };
}

/// Returns whether one rewrite may be made. Call it only once the rewrite is known to apply.
#[inline]
pub fn allow(kind: RewriteKind) -> bool {
    let Some(limit) = LIMIT.get() else {
        tracing::debug!("{kind}");
        LOG.with_borrow_mut(|log| log.iter_mut().for_each(|log| log.push(kind)));
        return true;
    };
    let count = READING.get().count;
    if count < limit {
        READING.set(Reading { count: count + 1, last: Some(kind) });
    }
    count < limit
}

/// Allows up to `limit` rewrites in all on this thread. `None` pauses the meter, which allows
/// everything.
pub fn set_limit(limit: Option<u32>) {
    LIMIT.set(limit);
}

/// Stops the meter, resets it, and returns what it counted.
pub fn read() -> Reading {
    set_limit(None);
    READING.take()
}

/// Adds to `log` the kind of each rewrite that `work` makes.
pub fn record<T>(log: &mut Vec<RewriteKind>, work: impl FnOnce() -> T) -> T {
    LOG.set(Some(std::mem::take(log)));
    let done = work();
    *log = LOG.take().unwrap_or_default();
    done
}
