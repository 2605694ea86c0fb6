//! Implements the functions that need Linux. `unix.rs` has the same functions for other systems.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid, Signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::child::numbered_entries;

/// A file with no name. It is in memory, so it works even when the disk is full.
pub fn scratch_file() -> io::Result<File> {
    Ok(memfd_create("phizz", MemfdFlags::CLOEXEC)?.into())
}

/// Arranges for this process to be killed when `parent` ends, and says whether that worked.
pub(crate) fn die_with(parent: Pid) -> bool {
    process::set_parent_process_death_signal(Some(Signal::KILL)).is_ok()
        && process::getppid() == Some(parent)
}

/// Makes this process the parent of every orphan among its descendants. It also renames the process, so
/// that a signal sent to every `phizz` misses it.
pub(crate) fn adopt_orphans() {
    let _ = rustix::thread::set_name(c"command-keeper");
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// Finds this process's children by scanning `/proc`, since not every kernel has `task/N/children`.
pub(crate) fn children() -> Vec<Pid> {
    let parent_of = |pid: i32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The state and the parent follow the name, which may hold anything.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)
    };
    let is_child = |&pid: &i32| parent_of(pid) == Some(process::getpid());
    numbered_entries("/proc").filter(is_child).filter_map(Pid::from_raw).collect()
}

/// The processor time that a running process has used, without that of its children.
pub fn cpu_time_of(pid: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both calls only write through the pointers that they are given.
    let is_known = unsafe {
        libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Keeps this thread and `child` on one processor while they take turns in `talk`. Otherwise each
/// would be woken on an idle processor with cold caches, which costs more than a short turn does.
pub fn on_one_processor<T>(child: Pid, talk: impl FnOnce() -> T) -> T {
    let (Ok(allowed), current @ ..CpuSet::MAX_CPU) = (sched_getaffinity(None), sched_getcpu())
    else {
        return talk();
    };
    let mut only = CpuSet::new();
    only.set(current);
    // If the kernel refuses, the exchange is only slower.
    let _ = sched_setaffinity(Some(child), &only).and_then(|()| sched_setaffinity(None, &only));
    let answer = talk();
    let _ = sched_setaffinity(None, &allowed);
    answer
}

/// How many bytes already count toward this process's limit on data.
pub(crate) fn data_bytes() -> Option<u64> {
    let pages = std::fs::read_to_string("/proc/self/statm").ok()?;
    Some(pages.split(' ').nth(5)?.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

/// Has the C library's allocator keep large blocks when they are freed.
pub(crate) fn keep_large_blocks() {
    // SAFETY: these only set numbers that `malloc` reads.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}
