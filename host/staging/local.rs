//! Staging on a local or shared disk. Nothing here is synced: the commit syncs what it publishes, and `--resume`
//! checks what it finds.

use std::io::{ErrorKind, Seek, SeekFrom};
use std::sync::Arc;

use super::{Folder, Limits, Place, Report, StagedFile, Staging, Store, WorkFile, checksum, unique_id};
use crate::error::{Error, OrCannot, Result};
use crate::storage::{Location, Reader};
use crate::{interrupt, parallel};

/// Every attempt's files, side by side, each under its key.
pub const FILES: &str = "files";
/// A file for each finished task, named after it.
pub const REPORTS: &str = "reports";
/// Where the commit lays the winning files out under their final names.
pub const TREE: &str = "tree";

struct Disk {
    root: Folder,
    files: Arc<Folder>,
    reports: Folder,
}

/// The staging whose directory is `root`.
pub fn open(root: &Folder, limits: Limits) -> Result<Staging> {
    let files = Arc::new(root.create_child(FILES)?);
    let place = Place { location: Location::Local(root.path.clone()), limits };
    let reports = root.create_child(REPORTS)?;
    let root = Folder { dir: root.dir.try_clone().map_err(root.cannot("open", ""))?, path: root.path.clone() };
    Ok(Staging::new(place, Box::new(Disk { root, files: Arc::clone(&files), reports }), files))
}

impl Store for Disk {
    fn keep_output(&self, file: WorkFile, _path: &str) -> Result<StagedFile> {
        Ok(file.keep())
    }

    fn keep_run(&self, file: WorkFile) -> Result<StagedFile> {
        Ok(file.keep())
    }

    fn read(&self, run: &StagedFile, offset: u64) -> Result<Reader> {
        let missing = || self.files.cannot("open", &run.key)(ErrorKind::NotFound.into());
        let mut file = self.files.reader(&run.key)?.ok_or_else(missing)?;
        file.seek(SeekFrom::Start(offset)).map_err(self.files.cannot("read", &run.key))?;
        Ok(Box::new(file))
    }

    fn record(&self, report: &Report) -> Result<()> {
        let (draft, name) = (unique_id(), report.task.to_string());
        self.files.write_new(&draft, &serde_json::to_vec(report).or_cannot("write", "a task's report")?)?;
        // A link never replaces, even over NFS, so the first attempt to get here wins.
        self.reports.step("report", "create", &name, || {
            match self.files.dir.hard_link(&draft, &self.reports.dir, &name) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                // On a file system without links the last one wins, which is as whole as the first.
                Err(_) => self.files.dir.rename(&draft, &self.reports.dir, &name),
                Ok(()) => Ok(()),
            }
        })
    }

    fn reports(&self) -> Result<Vec<Report>> {
        self.reports.names()?.iter().map(|name| self.report(name)).collect()
    }

    fn salvage(&self) -> Result<Vec<Report>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let reports = parallel::map(&self.reports.names()?, threads, |name| {
            interrupt::check()?;
            match self.report(name) {
                Ok(report) if self.is_whole(&report) => Ok(Some(report)),
                _ => self.reports.remove(name).map(|()| None),
            }
        })?;
        let reports: Vec<Report> = reports.into_iter().flatten().collect();
        self.remove_files_but_those_of(&reports)?;
        Ok(reports)
    }
}

impl Disk {
    fn report(&self, name: &str) -> Result<Report> {
        let path = self.reports.path.join(name);
        let bytes = self.reports.read_document(name)?.unwrap_or_default();
        let report: Report = serde_json::from_slice(&bytes).or_cannot("read", path.display())?;
        if report.task.to_string() != name {
            return Err(Error::io("read", path.display(), "it is the report of another task"));
        }
        Ok(report)
    }

    fn is_whole(&self, report: &Report) -> bool {
        for file in &report.files {
            // The job may have died with its commit half laid out.
            if matches!(self.files.has(&file.staged.key), Ok(false)) {
                drop(self.root.dir.rename(format!("{TREE}/{}", file.path), &self.files.dir, &file.staged.key));
            }
        }
        report.staged_files().all(|file| {
            self.read(file, 0).is_ok_and(|reader| checksum(reader).is_ok_and(|sum| sum == (file.bytes, file.crc32)))
        })
    }

    /// What unfinished attempts left may be what filled the disk.
    fn remove_files_but_those_of(&self, reports: &[Report]) -> Result<()> {
        let wanted: std::collections::HashSet<&String> =
            reports.iter().flat_map(Report::staged_files).map(|file| &file.key).collect();
        self.files.names()?.iter().filter(|name| !wanted.contains(name)).try_for_each(|name| self.files.remove(name))
    }
}
