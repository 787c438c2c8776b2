//! The system calls that neither std nor our features of rustix wrap safely.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;

/// Closes `file`, and returns the error that dropping it would ignore. NFS and FUSE report a failed write here, and
/// not again to a later sync.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` gives up the descriptor, so nothing else uses or closes it.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Returns the kernel's major and minor version. It does not read `/proc`, which a tenant's job cannot.
#[cfg(target_os = "linux")]
pub fn kernel_version() -> Option<(u32, u32)> {
    let names = rustix::system::uname();
    let mut numbers = names.release().to_str().ok()?.split(|sign: char| !sign.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Returns the project whose quota `file` counts against, or `None` on a file system that has no projects.
#[cfg(target_os = "linux")]
pub fn project_id(file: &File) -> Option<u32> {
    use rustix::ioctl::{Getter, Opcode, ioctl, opcode};
    /// Linux's `struct fsxattr`, whose fourth word is `fsx_projid`.
    type FsXattr = [u32; 7];
    const FS_IOC_FSGETXATTR: Opcode = opcode::read::<FsXattr>(b'X', 31);
    // SAFETY: this request fills one `struct fsxattr`, which has the size and alignment of `FsXattr`.
    unsafe { ioctl(file, Getter::<FS_IOC_FSGETXATTR, FsXattr>::new()) }.ok().map(|words| words[3])
}
