//! The system calls that a worker may make. Landlock decides which files and ports it reaches; this filter decides how
//! much of the kernel it can talk to at all.
//!
//! Any other call fails with `ENOSYS`, and does not kill the worker. That is how libraries learn that a kernel lacks a
//! new call, so they fall back to an older one. `clone3` depends on it: its flags are in memory, where no filter can
//! check them.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_long};

use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::jail::{Profile, Seccomp};
use crate::base::{Error, IoContext, Result};

const FILES: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_close,
    libc::SYS_dup,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_pread64,
    libc::SYS_preadv,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pwrite64,
    libc::SYS_pwritev,
    libc::SYS_lseek,
    libc::SYS_ftruncate,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_fstatfs,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_readlinkat,
    libc::SYS_getcwd,
    libc::SYS_getdents64,
    libc::SYS_renameat2,
    libc::SYS_unlinkat,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_ppoll,
];

const MEMORY: &[c_long] = &[
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_membarrier,
    libc::SYS_memfd_create,
];

const THREADS: &[c_long] = &[
    libc::SYS_futex,
    libc::SYS_set_robust_list,
    libc::SYS_rseq,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    // The kernel makes this call for a thread that was stopped in a sleep.
    libc::SYS_restart_syscall,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

const QUERIES: &[c_long] = &[
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_getrandom,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_getuid,
    libc::SYS_geteuid,
    libc::SYS_getgid,
    libc::SYS_getegid,
    libc::SYS_uname,
    libc::SYS_sysinfo,
];

/// Older forms of the calls above, which C libraries use where an architecture has them.
#[cfg(target_arch = "x86_64")]
const LEGACY: &[c_long] = &[
    libc::SYS_open,
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_access,
    libc::SYS_readlink,
    libc::SYS_mkdir,
    libc::SYS_rename,
    libc::SYS_renameat,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_poll,
    libc::SYS_epoll_wait,
    libc::SYS_fadvise64,
    libc::SYS_time,
];
/// These are `renameat` and `fadvise64`, which the `libc` crate does not name for every C library.
#[cfg(target_arch = "aarch64")]
const LEGACY: &[c_long] = &[38, 223];

/// What staging and a commit need. Attributes can be set only through a descriptor, and so only on what Landlock lets
/// the worker open.
const OUTPUT: &[c_long] = &[
    libc::SYS_mkdirat,
    libc::SYS_linkat,
    libc::SYS_flock,
    libc::SYS_fallocate,
    libc::SYS_copy_file_range,
    libc::SYS_syncfs,
    libc::SYS_fchmod,
    libc::SYS_fchown,
    libc::SYS_flistxattr,
    libc::SYS_fgetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_fremovexattr,
];

/// What Tokio needs. Wasmtime starts it for a plugin that sleeps or prints.
const EVENT_LOOP: &[c_long] =
    &[libc::SYS_epoll_create1, libc::SYS_epoll_ctl, libc::SYS_epoll_pwait, libc::SYS_eventfd2];

/// What a client needs. There is no `listen` or `accept`.
const NETWORK: &[c_long] = &[
    libc::SYS_bind,
    libc::SYS_connect,
    libc::SYS_shutdown,
    libc::SYS_getsockname,
    libc::SYS_getpeername,
    libc::SYS_getsockopt,
    libc::SYS_setsockopt,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    // A later filter can only take more away, as `forbid_sockets` does.
    libc::SYS_seccomp,
];

/// `_IOR('f', 1, long)` and `_IOR('X', 31, struct fsxattr)`, which read a directory's flags and project.
const FS_IOC_GETFLAGS: u32 = 0x8008_6601;
const FS_IOC_FSGETXATTR: u32 = 0x801c_581f;
const PR_GET_AUXV: c_int = 0x4155_5856;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Installs the filter of `profile` for the calling thread and the threads that it starts afterwards.
pub fn apply(profile: Profile) -> Result<Seccomp> {
    install(allowed(profile).and_then(|calls| calls.compile(REFUSE, SeccompAction::Allow)))
}

/// Takes sockets away from a `NetworkJob`, before it has opened any or started a thread.
pub fn forbid_sockets() -> Result<Seccomp> {
    let mut refused = Calls::default();
    refused.always(&[libc::SYS_socket, libc::SYS_bind, libc::SYS_connect]);
    install(refused.compile(SeccompAction::Allow, REFUSE))
}

const REFUSE: SeccompAction = SeccompAction::Errno(libc::ENOSYS as u32);

/// An instruction that loads a call's first argument, which the next instruction overwrites.
///
/// When a filter is installed, Linux interprets it once for every system call, to cache those that it always allows. That
/// takes a tenth of a small job's time, far more than the cache saves. It stops at the first load of an argument.
const SKIP_CACHING: sock_filter = sock_filter {
    code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
    jt: 0,
    jf: 0,
    k: std::mem::offset_of!(libc::seccomp_data, args) as u32,
};

fn install(program: Result<BpfProgram, BackendError>) -> Result<Seccomp> {
    let mut program = program.io_context("build", "the seccomp filter")?;
    // Jumps are relative, so this moves none of their targets.
    program.insert(0, SKIP_CACHING);
    match seccompiler::apply_filter(&program) {
        Ok(()) => Ok(Seccomp::On),
        // The kernel lacks filters, or a container's own filter forbids another.
        Err(seccompiler::Error::Seccomp(cause))
            if matches!(cause.raw_os_error(), Some(libc::ENOSYS | libc::EINVAL | libc::EPERM)) =>
        {
            Ok(Seccomp::Off)
        }
        Err(error) => Err(Error::io("apply", "seccomp", error)),
    }
}

fn allowed(profile: Profile) -> Result<Calls, BackendError> {
    let mut calls = Calls::default();
    [FILES, MEMORY, THREADS, QUERIES, LEGACY].into_iter().for_each(|group| calls.always(group));

    // Threads, but no process and no namespace.
    let thread = libc::CLONE_THREAD | libc::CLONE_VM | libc::CLONE_SIGHAND;
    let namespaces = libc::CLONE_NEWNS
        | libc::CLONE_NEWCGROUP
        | libc::CLONE_NEWUTS
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUSER
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET;
    calls.when(libc::SYS_clone, &[(0, MaskedEq((thread | namespaces) as u64), thread)])?;
    // An abort signals the process itself.
    calls.when(libc::SYS_tgkill, &[(0, Eq, std::process::id().cast_signed())])?;
    calls.when(libc::SYS_prlimit64, &[(0, Eq, 0)])?;
    calls.when_one_of(libc::SYS_prctl, 0, &[libc::PR_SET_NAME, libc::PR_GET_NAME, PR_GET_AUXV])?;
    let flags = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL, libc::F_SETFL];
    calls.when_one_of(libc::SYS_fcntl, 1, &flags)?;
    calls.when_one_of(libc::SYS_fcntl, 1, &[libc::F_DUPFD_CLOEXEC, libc::F_ADD_SEALS, libc::F_GET_SEALS])?;

    if profile >= Profile::LocalJob {
        calls.always(OUTPUT);
        calls.always(EVENT_LOOP);
        // Tokio also makes a pair of connected streams, which works as a pipe does and can reach nothing else.
        calls.when(
            libc::SYS_socketpair,
            &[(0, Eq, libc::AF_UNIX), (1, MaskedEq(SOCKET_TYPE_MASK), libc::SOCK_STREAM)],
        )?;
        calls.when_one_of(libc::SYS_ioctl, 1, &[FS_IOC_GETFLAGS, FS_IOC_FSGETXATTR].map(u32::cast_signed))?;
    }
    if profile >= Profile::NetworkJob {
        allow_network(&mut calls)?;
    }
    Ok(calls)
}

fn allow_network(calls: &mut Calls) -> Result<(), BackendError> {
    calls.always(NETWORK);
    // UDP is for name lookups. Landlock's rules on ports would not cover other kinds of stream, such as MPTCP.
    for family in [libc::AF_INET, libc::AF_INET6] {
        for (kind, protocol) in [(libc::SOCK_STREAM, libc::IPPROTO_TCP), (libc::SOCK_DGRAM, libc::IPPROTO_UDP)] {
            for protocol in [0, protocol] {
                let conditions = [(0, Eq, family), (1, MaskedEq(SOCKET_TYPE_MASK), kind), (2, Eq, protocol)];
                calls.when(libc::SYS_socket, &conditions)?;
            }
        }
    }
    // With TCP Fast Open, a send connects without Landlock's check.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        calls.when(call, &[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), 0)])?;
    }
    calls.when_one_of(libc::SYS_ioctl, 1, &[libc::FIONBIO, libc::FIONREAD].map(|request| request as c_int))?;
    calls.when(libc::SYS_prctl, &[(0, Eq, libc::PR_SET_NO_NEW_PRIVS)])?;
    // Signal 0 only asks whether the holder of a lease is alive.
    calls.when(libc::SYS_kill, &[(1, Eq, 0)])
}

/// A set of system calls. One with rules is in the set if its arguments match any of them.
#[derive(Default)]
struct Calls(BTreeMap<i64, Vec<SeccompRule>>);

impl Calls {
    fn always(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    /// Each condition compares the argument at an index with a value. The kernel reads 32 bits of these arguments.
    fn when(&mut self, call: c_long, conditions: &[(u8, SeccompCmpOp, c_int)]) -> Result<(), BackendError> {
        let conditions = conditions.iter().cloned().map(|(index, comparison, value)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        self.0.entry(call).or_default().push(rule);
        Ok(())
    }

    fn when_one_of(&mut self, call: c_long, index: u8, values: &[c_int]) -> Result<(), BackendError> {
        values.iter().try_for_each(|&value| self.when(call, &[(index, Eq, value)]))
    }

    fn compile(self, for_others: SeccompAction, for_these: SeccompAction) -> Result<BpfProgram, BackendError> {
        SeccompFilter::new(self.0, for_others, for_these, std::env::consts::ARCH.try_into()?)?.try_into()
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::io;
    use std::net::{TcpListener, TcpStream, UdpSocket};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::process::Command;

    use super::*;

    type Attempt<'a> = dyn Fn() -> io::Result<()> + Sync + 'a;

    /// Tries several things on a new thread, after `confine`, and returns the names of those that work. Every one of
    /// them works without a filter.
    fn what_works(confine: impl Fn() + Sync) -> Vec<&'static str> {
        let folder = tempfile::tempdir().unwrap();
        let (file, socket) = (folder.path().join("file"), folder.path().join("socket"));
        let (server, _unix_server) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(&socket).unwrap());
        let (address, mode) = (server.local_addr().unwrap(), Permissions::from_mode(0o600));
        let attempts: [(_, &Attempt); 10] = [
            ("write", &|| fs::write(&file, "")),
            ("thread", &|| std::thread::Builder::new().spawn(|| ()).map(|thread| thread.join().unwrap())),
            ("fchmod", &|| fs::File::open(&file)?.set_permissions(mode.clone())),
            ("tcp", &|| TcpStream::connect(address).map(drop)),
            ("udp", &|| UdpSocket::bind("127.0.0.1:0").map(drop)),
            ("listen", &|| TcpListener::bind("127.0.0.1:0").map(drop)),
            ("unix", &|| UnixStream::connect(&socket).map(drop)),
            ("chmod", &|| fs::set_permissions(&file, mode.clone())),
            ("symlink", &|| symlink("file", folder.path().join("link"))),
            ("process", &|| Command::new("true").status().map(drop)),
        ];
        let try_all = || {
            confine();
            let works = |result: io::Result<()>| {
                result.inspect_err(|error| assert_eq!(error.raw_os_error(), Some(libc::ENOSYS), "{error}")).is_ok()
            };
            attempts.iter().filter(|(_, attempt)| works(attempt())).map(|(name, _)| *name).collect()
        };
        std::thread::scope(|scope| scope.spawn(try_all).join().unwrap())
    }

    #[test]
    fn each_profile_allows_only_what_its_work_needs() {
        let enter = |profile| assert_eq!(apply(profile).unwrap(), Seccomp::On);
        assert_eq!(what_works(|| ()).len(), 10);
        assert_eq!(what_works(|| enter(Profile::Compiler)), ["write", "thread"]);
        assert_eq!(what_works(|| enter(Profile::LocalJob)), ["write", "thread", "fchmod"]);
        assert_eq!(what_works(|| enter(Profile::NetworkJob)), ["write", "thread", "fchmod", "tcp", "udp"]);
        let without_sockets = || {
            enter(Profile::NetworkJob);
            assert_eq!(forbid_sockets().unwrap(), Seccomp::On);
        };
        assert_eq!(what_works(without_sockets), ["write", "thread", "fchmod"]);
    }
}
