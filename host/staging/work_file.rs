//! The files that attempts write.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::OpenOptions;
use crc32fast::Hasher;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};
use tempfile::TempDir;

use super::preallocation::Preallocation;
use super::{OutputLimits, ScopedDir, StagedFile, Stream, syscalls, writeback};
use crate::base::{Error, Result};
use crate::storage::{LocalFs, ReadAt};

/// A directory of work files, and the number of bytes that this process has in them.
pub(super) struct WorkArea {
    directory: Arc<ScopedDir>,
    limits: OutputLimits,
    bytes: AtomicU64,
    /// The initial state for each new file. It is `None` if the file system gains nothing from preallocation.
    preallocation: Option<Preallocation>,
}

impl WorkArea {
    pub fn new(directory: Arc<ScopedDir>, limits: OutputLimits) -> Self {
        Self { preallocation: Preallocation::for_files_in(&directory.dir), directory, limits, bytes: AtomicU64::new(0) }
    }

    /// Adds `bytes` to the total, and fails if that exceeds `--max-output`.
    pub fn charge(&self, bytes: u64) -> Result<()> {
        self.limits.check_bytes(self.bytes.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes))
    }
}

/// A private temporary directory of work files that belong to no job's staging. It is removed when this is dropped.
pub struct TempArea {
    area: Arc<WorkArea>,
    _directory: TempDir,
}

impl TempArea {
    pub fn new() -> Result<Self> {
        let directory = super::private_temp_dir()?;
        let scoped = Arc::new(ScopedDir::open(directory.path(), &LocalFs::default())?);
        let unlimited = OutputLimits { bytes: None, files: u64::MAX, only_in_directories: false };
        Ok(Self { area: Arc::new(WorkArea::new(scoped, unlimited)), _directory: directory })
    }

    /// Creates an empty file.
    pub fn create(&self) -> Result<WorkFile> {
        WorkFile::create(Arc::clone(&self.area), super::unique_id(), false)
    }

    /// Creates a file that counts and checksums what is appended to it, but stays empty on disk.
    pub fn create_discarding(&self) -> Result<WorkFile> {
        Ok(self.create()?.backed_by(Backing::Nothing))
    }
}

/// Where the bytes that are appended to a work file go. Only those on the disk can be read back.
pub(super) enum Backing {
    Disk,
    Stream(Arc<dyn Stream>),
    Nothing,
}

/// An unbuffered local file that checksums what is appended to it, and counts it against `--max-output`.
///
/// A file that is dropped without being kept is removed, so this type serves for spills too. It is `Send + Sync +
/// 'static`.
pub struct WorkFile {
    area: Arc<WorkArea>,
    name: String,
    /// The open file. It is `None` from `close_descriptor` until the next write.
    file: Option<File>,
    /// The failed write that `close_descriptor` was told of. Every later use of the file fails with it.
    close_error: Option<Error>,
    /// The number of bytes appended. The file on disk may be longer, because of preallocation.
    len: u64,
    preallocation: Option<Preallocation>,
    /// Whether the commit will sync the file, so that it is worth starting its writeback early.
    will_be_synced: bool,
    crc32: Hasher,
    is_kept: bool,
    /// Whether the bytes still count against `--max-output` once the file is removed.
    stays_charged: bool,
    backing: Backing,
}

impl WorkFile {
    pub(super) fn create(area: Arc<WorkArea>, name: String, will_be_synced: bool) -> Result<Self> {
        let directory = &area.directory;
        let create = || directory.dir.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true));
        let file = directory.step("create", "create", &name, create)?.into_std();
        let preallocation = area.preallocation;
        Ok(Self {
            area,
            name,
            file: Some(file),
            close_error: None,
            len: 0,
            preallocation,
            will_be_synced,
            crc32: Hasher::new(),
            is_kept: false,
            stays_charged: false,
            backing: Backing::Disk,
        })
    }

    /// The file must still be empty.
    pub(super) fn backed_by(mut self, backing: Backing) -> Self {
        self.backing = backing;
        self
    }

    /// Keeps the file's bytes in the total after it is dropped, if `stays_charged` is set.
    pub(super) fn staying_charged(mut self, stays_charged: bool) -> Self {
        self.stays_charged = stays_charged;
        self
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.append_unsummed(bytes)?;
        self.crc32.update(bytes);
        Ok(())
    }

    /// Appends `bytes`, whose CRC-32 another thread has already computed.
    pub fn append_summed(&mut self, bytes: &[u8], crc32: u32) -> Result<()> {
        self.append_unsummed(bytes)?;
        self.crc32.combine(&Hasher::new_with_initial_len(crc32, bytes.len() as u64));
        Ok(())
    }

    /// Appends `bytes`, and leaves them out of the checksum. That suits only a file which is never kept.
    pub fn append_unsummed(&mut self, bytes: &[u8]) -> Result<()> {
        self.area.charge(bytes.len() as u64)?;
        if let Backing::Stream(stream) = &self.backing {
            stream.write(bytes)?;
        }
        if !matches!(self.backing, Backing::Disk) {
            self.len += bytes.len() as u64;
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.reopen()?),
        };
        self.area.directory.step("write", "write", &self.name, || match &mut self.preallocation {
            Some(preallocation) => preallocation.write(file, bytes, self.len),
            None => file.write_all_at(bytes, self.len),
        })?;
        let written = self.len..self.len + bytes.len() as u64;
        self.len = written.end;
        if self.will_be_synced {
            writeback::after_write(file, written, self.area.bytes.load(Ordering::Relaxed));
        }
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Fills `buffer` from `offset`.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.read_with(|file| file.read_exact_at(buffer, offset))
    }

    /// Appends `len` bytes from `offset` to `out`, which need not be zeroed first as a slice must.
    pub fn read_to(&self, out: &mut Vec<u8>, len: usize, offset: u64) -> Result<()> {
        let start = out.len();
        out.reserve_exact(len);
        self.read_with(|file| {
            while out.len() < start + len {
                let at = offset + (out.len() - start) as u64;
                if retry_on_intr(|| pread(file, spare_capacity(out), at))? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            out.truncate(start + len);
            Ok(())
        })
    }

    /// Calls `read` with the file, which is opened for just that if its descriptor has been closed.
    fn read_with(&self, read: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let result = match &self.file {
            Some(file) => read(file),
            None => read(&self.reopen()?),
        };
        result.map_err(self.area.directory.io_error("read", &self.name))
    }

    /// Closes the file descriptor. The next `append` opens the file again.
    pub fn close_descriptor(&mut self) {
        if let Some(Err(error)) = self.file.take().map(syscalls::close) {
            self.close_error = Some(self.area.directory.io_error("write", &self.name)(error));
        }
    }

    fn check_closed_cleanly(&self) -> Result<()> {
        self.close_error.clone().map_or(Ok(()), Err)
    }

    fn reopen(&self) -> Result<File> {
        self.check_closed_cleanly()?;
        let directory = &self.area.directory;
        let file = directory.dir.open_with(&self.name, OpenOptions::new().read(true).write(true));
        file.map(cap_std::fs::File::into_std).map_err(directory.io_error("open", &self.name))
    }

    /// Describes the file as it stands. Its key is its name in the work directory.
    pub fn describe(&self) -> StagedFile {
        StagedFile { key: self.name.clone(), bytes: self.len, crc32: self.crc32.clone().finalize(), upload: None }
    }

    /// Truncates any padding, and leaves the file in the work directory instead of removing it on drop.
    pub(super) fn keep(mut self) -> Result<StagedFile> {
        if self.preallocation.is_some_and(|preallocation| preallocation.needs_truncation()) {
            let file = self.file.take().map_or_else(|| self.reopen(), Ok)?;
            self.area.directory.step("write", "write", &self.name, || file.set_len(self.len))?;
            self.file = Some(file);
        }
        self.close_descriptor();
        self.check_closed_cleanly()?;
        self.is_kept = true;
        Ok(self.describe())
    }
}

impl ReadAt for WorkFile {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        Self::read_at(self, buffer, offset)
    }
}

impl Drop for WorkFile {
    fn drop(&mut self) {
        // NFS and FUSE would only rename a file that is still open.
        self.file = None;
        // A file that cannot be removed here is removed later, with the rest of the staging.
        if !self.is_kept && self.area.directory.dir.remove_file(&self.name).is_ok() && !self.stays_charged {
            self.area.bytes.fetch_sub(self.len, Ordering::Relaxed);
        }
    }
}
