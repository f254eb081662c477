//! Takes away everything that the engine does not need once it is listening.
//!
//! Landlock and seccomp bind the calling thread and the threads that it starts
//! later, so [`enter`] must run before any other thread exists.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Confines the process as far as the kernel allows. It keeps the right to
/// remove `folder` and the socket in it.
pub fn enter(folder: &Path) -> Outcome<()> {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value.
    if unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core) } != 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    // A kernel that pipes core dumps to a program ignores the limit above.
    // SAFETY: this option takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0, 0, 0, 0) };

    if !restrict_files_and_tcp(folder)? {
        eprintln!("[DEBUG] flight-engine: this kernel has no Landlock");
    }
    if !restrict_system_calls()? {
        eprintln!("[WARN] flight-engine: this kernel has no seccomp");
    }
    Ok(())
}

/// Reports whether the kernel has Landlock.
fn restrict_files_and_tcp(folder: &Path) -> Outcome<bool> {
    // The right to remove a folder is held by its parent, and covers only empty ones.
    let parent = folder.join("..");
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rule(PathBeneath::new(PathFd::new(folder)?, AccessFs::RemoveFile))?
        .add_rule(PathBeneath::new(PathFd::new(parent)?, AccessFs::RemoveDir))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

/// Memory, threads, clocks, and descriptors that are already open.
const ALLOWED: &[libc::c_long] = &[
    libc::SYS_accept4,
    libc::SYS_brk,
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_close,
    libc::SYS_epoll_ctl,
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpeername,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_getsockopt,
    libc::SYS_gettid,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_read,
    libc::SYS_recvfrom,
    libc::SYS_restart_syscall,
    libc::SYS_rseq,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_sendmsg,
    libc::SYS_sendto,
    libc::SYS_set_robust_list,
    libc::SYS_shutdown,
    libc::SYS_sigaltstack,
    libc::SYS_unlinkat,
    libc::SYS_write,
    libc::SYS_writev,
];

/// Reports whether the kernel has seccomp.
fn restrict_system_calls() -> Outcome<bool> {
    let first_argument = |operator, value| -> Outcome<Vec<SeccompRule>> {
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, operator, value)?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    };
    let thread = libc::CLONE_THREAD as u64;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    rules.insert(libc::SYS_clone, first_argument(SeccompCmpOp::MaskedEq(thread), thread)?);
    rules.insert(libc::SYS_prctl, first_argument(SeccompCmpOp::Eq, libc::PR_SET_NAME as u64)?);
    rules.insert(libc::SYS_tgkill, first_argument(SeccompCmpOp::Eq, std::process::id().into())?);
    let is = |index, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value as u64);
    rules
        .insert(libc::SYS_setsockopt, vec![SeccompRule::new(vec![is(1, libc::SOL_SOCKET)?, is(2, libc::SO_SNDBUF)?])?]);

    // ENOSYS makes libc fall back from clone3, whose flags a filter cannot read, to clone.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
    match seccompiler::apply_filter(&BpfProgram::try_from(filter)?) {
        Ok(()) => Ok(true),
        Err(seccompiler::Error::Seccomp(error))
            if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EINVAL)) =>
        {
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::net::{TcpListener, TcpStream, UdpSocket};
    use std::os::unix::net::UnixDatagram;
    use std::process::Command;
    use std::thread;

    use super::*;

    #[test]
    fn landlock_refuses_files_and_tcp_on_kernels_that_have_it() {
        let base = std::env::temp_dir().join(format!("flight-engine-landlock-{}", std::process::id()));
        let (folder, outside) = (base.join("sockets"), base.join("outside"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(&outside, "x").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        // SAFETY: with flag 1 this call only returns the kernel's Landlock version.
        let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };

        thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!(restrict_files_and_tcp(&folder).unwrap(), version >= 1);
                assert_eq!(File::open(&outside).is_err(), version >= 1);
                assert_eq!(File::create_new(base.join("new")).is_err(), version >= 1);
                assert_eq!(std::fs::remove_file(&outside).is_err(), version >= 1);
                assert_eq!(TcpStream::connect(listener.local_addr().unwrap()).is_err(), version >= 4);
                std::fs::remove_dir(&folder).unwrap();
            });
        });
        std::fs::remove_dir_all(base).unwrap();
    }

    #[test]
    fn seccomp_alone_refuses_files_sockets_and_programs_in_later_threads() {
        let program = std::env::current_exe().unwrap();
        let attempts = move || {
            [
                File::open(&program).is_ok(),
                UdpSocket::bind("127.0.0.1:0").is_ok(),
                UnixDatagram::unbound().is_ok(),
                Command::new("true").status().is_ok(),
            ]
        };
        assert_eq!(attempts(), [true; 4]);
        let confined = thread::spawn(move || {
            assert!(restrict_system_calls().unwrap());
            thread::spawn(attempts).join().unwrap()
        });
        assert_eq!(confined.join().unwrap(), [false; 4]);
    }
}
