//! Optional rewrites ask before they happen, so that a fault can be bisected down to one of them
//! (Whalley, "Automatic Isolation of Compiler Errors").
//!
//! A stage has to give valid code however early it is refused. The rewrite that turns right code into
//! wrong code is then the guilty one, and the name of its rule tells one bug in a stage from another.

use std::cell::Cell;

/// What has been allowed while the meter ran.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub count: u32,
    /// The rule of the last rewrite.
    pub last: Option<&'static str>,
}

thread_local! {
    /// How many rewrites to allow in all, while the meter runs.
    static LIMIT: Cell<Option<u32>> = const { Cell::new(None) };
    static READING: Cell<Reading> = const { Cell::new(Reading { count: 0, last: None }) };
}

/// Whether to make one rewrite. Ask only once it is known to apply.
#[inline]
pub fn allow(rule: &'static str) -> bool {
    let Some(limit) = LIMIT.get() else { return true };
    let count = READING.get().count;
    if count < limit {
        READING.set(Reading { count: count + 1, last: Some(rule) });
    }
    count < limit
}

/// Runs the meter on this thread up to `limit`, or with none pauses it.
pub fn meter(limit: Option<u32>) {
    LIMIT.set(limit);
}

/// Stops the meter and resets it.
pub fn read_meter() -> Reading {
    meter(None);
    READING.take()
}
