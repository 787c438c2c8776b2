//! Sets disk space aside ahead of writes. On ext4 that saves each write the accounting of its blocks, which is over a
//! third of its time. Elsewhere it may cost: tmpfs zeroes the pages, and btrfs stops compressing the file.

use std::fs::File;
use std::ops::Range;

use cap_std::fs::Dir;

#[cfg(target_os = "linux")]
pub fn pays_in(dir: &Dir) -> bool {
    const EXT4: rustix::fs::FsWord = 0xef53;
    rustix::fs::fstatfs(dir).is_ok_and(|disk| disk.f_type == EXT4)
}

/// Leaves the file's length as it is. On a full disk, the write that follows has the error to report.
#[cfg(target_os = "linux")]
pub fn range(file: &File, range: Range<u64>) {
    _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
}

#[cfg(not(target_os = "linux"))]
pub fn pays_in(_: &Dir) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn range(_: &File, _: Range<u64>) {}
