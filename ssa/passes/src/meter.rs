//! Optional rewrites ask before they happen, so that a fault can be bisected down to one of them
//! (Whalley, "Automatic Isolation of Compiler Errors").
//!
//! A stage has to give valid code however early it is refused. The rewrite that turns right code into
//! wrong code is then the guilty one, and the name of its kind tells one bug in a stage from another.

use std::cell::{Cell, RefCell};

/// A kind of rewrite, by its name, which no other has.
pub type RewriteKind = &'static str;

/// Declares the kinds of rewrite that a stage makes, and `REWRITE_KINDS` as the list of them, so that a report can name those that
/// never fired.
#[macro_export]
macro_rules! rewrite_kinds {
    ($($constant:ident $name:literal;)*) => {
        $(const $constant: $crate::meter::RewriteKind = $name;)*
        #[allow(unreachable_pub, reason = "a stage may be a private module")]
        pub const REWRITE_KINDS: &[$crate::meter::RewriteKind] = &[$($constant),*];
    };
}

/// What has been allowed while the meter ran.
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
    /// Each rewrite, while they are being recorded.
    static LOG: RefCell<Option<Vec<RewriteKind>>> = const { RefCell::new(None) };
}

/// Whether to make one rewrite. Ask only once it is known to apply.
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

/// Runs the meter on this thread up to `limit`, or with none pauses it.
pub fn set_limit(limit: Option<u32>) {
    LIMIT.set(limit);
}

/// Stops the meter and resets it.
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
