//! Installs the seccomp filter. The executor may talk to its parent, manage non-executable memory
//! and exit. Any other system call raises `SIGSYS`.

use std::collections::BTreeMap;
use std::os::fd::RawFd;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

pub(super) fn install(channel: RawFd) -> Result<(), seccompiler::Error> {
    let only_if = |argument: u8, test: SeccompCmpOp, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value,
        )?])
    };
    let on_channel = only_if(0, SeccompCmpOp::Eq, channel as u64)?;
    let not_executable = only_if(2, SeccompCmpOp::MaskedEq(libc::PROT_EXEC as u64), 0)?;

    let mut rules = BTreeMap::new();
    for call in
        [libc::SYS_recvfrom, libc::SYS_sendto, libc::SYS_read, libc::SYS_write, libc::SYS_close]
    {
        rules.insert(call, vec![on_channel.clone()]);
    }
    for call in [libc::SYS_mmap, libc::SYS_mprotect] {
        rules.insert(call, vec![not_executable.clone()]);
    }
    for call in [libc::SYS_brk, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_madvise] {
        rules.insert(call, Vec::new());
    }
    for call in [libc::SYS_rt_sigreturn, libc::SYS_exit_group] {
        rules.insert(call, Vec::new());
    }
    let filter =
        SeccompFilter::new(rules, SeccompAction::Trap, SeccompAction::Allow, TargetArch::x86_64)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
