//! Measures processor time, and sets the limits that a worker runs under.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::host;

const LIMITED: [Resource; 2] = [Resource::Data, Resource::Core];

/// The limits that phizz was started with. A worker saves them before it lowers them.
static USERS_LIMITS: OnceLock<[Rlimit; 2]> = OnceLock::new();

/// The nanoseconds that children have reported. The system counts a child's time only once it has ended.
pub(crate) static REPORTED_NANOS: AtomicU64 = AtomicU64::new(0);

/// The processor time of this process, of its descendants that have ended, and of the commands that it has run.
pub fn cpu_time() -> Duration {
    let seconds =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let used_by = |who| {
        let usage = usage_of(who);
        seconds(usage.ru_utime) + seconds(usage.ru_stime)
    };
    let reported = Duration::from_nanos(REPORTED_NANOS.load(Relaxed));
    used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN) + reported
}

/// The most bytes of memory that any one descendant held, among those that have ended.
pub fn peak_memory_of_children() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    usage_of(libc::RUSAGE_CHILDREN).ru_maxrss as u64 * unit
}

fn usage_of(who: libc::c_int) -> libc::rusage {
    // SAFETY: `rusage` holds only plain numbers, and the call only writes to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

/// Lets this process allocate `memory` more bytes than it has inherited, and dump no core.
pub(crate) fn limit(memory: u64) {
    // Start from the user's limits, so that a worker's own worker gets its full allowance too.
    let users = USERS_LIMITS.get_or_init(|| LIMITED.map(getrlimit));
    let data = host::data_bytes().map(|inherited| inherited + memory);
    for ((resource, wanted), &Rlimit { current, maximum }) in
        LIMITED.into_iter().zip([data, Some(0)]).zip(users)
    {
        let current = current.into_iter().chain(wanted).min();
        let _ = setrlimit(resource, Rlimit { current, maximum });
    }
}

/// Undoes [`limit`], since a user's command should not inherit a worker's limits.
pub(crate) fn restore_limits() {
    for (resource, &limit) in LIMITED.into_iter().zip(USERS_LIMITS.get().into_iter().flatten()) {
        let _ = setrlimit(resource, limit);
    }
}
