//! Finds a plugin's bytes: in a file, in a plugin directory, or among the bundled plugins.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::bundled::BUNDLED;
use super::limits::{Limit, SandboxLimits};
use crate::base::{Error, IoContext, Kind, Result, quote};
use crate::storage::LocalFs;

/// A plugin's bytes, and where they were found.
#[derive(Clone)]
pub struct PluginSource {
    bytes: bytes::Bytes,
    sha256: Arc<str>,
    location: InstalledPlugin,
}

/// Splits `NAME|FILE[@sha256:HASH]` into the name or file, and the hash.
pub fn split_pin(spec: &str) -> (&str, Option<&str>) {
    spec.rsplit_once("@sha256:").map_or((spec, None), |(name, pin)| (name, Some(pin)))
}

impl PluginSource {
    /// Finds and reads the plugin that `--plugin NAME|FILE[@sha256:…]` names, and checks its pin if it has one.
    /// `directories` are those of `--plugin-dir`.
    pub fn find(spec: &str, directories: &[PathBuf], limits: &SandboxLimits, fs: &LocalFs) -> Result<Self> {
        let (name, pin) = split_pin(spec);
        if pin.is_some_and(|pin| pin.len() != 64 || !pin.bytes().all(|digit| digit.is_ascii_hexdigit())) {
            return Err(Error::usage(format!(
                "the pin of plugin {name} is not 64 hexadecimal digits; `host plugin inspect {name}` shows its SHA-256"
            )));
        }
        let source = locate(name, directories, fs)?.read(limits, fs)?;
        match pin {
            Some(pin) if !pin.eq_ignore_ascii_case(&source.sha256) => {
                let message = format!("plugin {name} ({}) is not the one that was pinned", source.origin());
                Err(Error::new(Kind::PluginInvalid, message)
                    .with_line(format_args!("pinned: sha256:{pin}"))
                    .with_line(format_args!("found:  sha256:{}", source.sha256)))
            }
            _ => Ok(source),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the SHA-256 of the plugin's bytes, in hexadecimal.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Returns the path of the plugin's file, or `None` for a bundled plugin.
    pub fn path(&self) -> Option<&Path> {
        if let InstalledPlugin::File(path) = &self.location { Some(path) } else { None }
    }

    /// Returns the path of the plugin's file, or the word `bundled`.
    pub fn origin(&self) -> String {
        self.location.origin()
    }

    /// Returns what messages call the plugin until `describe` has given its name.
    pub(super) fn label(&self) -> String {
        self.location.label()
    }
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The location of a plugin that has not been read yet.
#[derive(Clone)]
pub enum InstalledPlugin {
    File(PathBuf),
    Bundled { name: &'static str, bytes: &'static [u8] },
}

impl InstalledPlugin {
    /// Returns the name by which `--plugin` finds the plugin.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Bundled { name, .. } => (*name).to_owned(),
        }
    }

    pub fn origin(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Bundled { .. } => "bundled".to_owned(),
        }
    }

    fn label(&self) -> String {
        if matches!(self, Self::File(_)) { self.origin() } else { self.name() }
    }

    fn read(&self, limits: &SandboxLimits, fs: &LocalFs) -> Result<PluginSource> {
        let too_large = || Limit::Size.error(limits, &self.label(), "");
        let bytes = match self {
            Self::Bundled { bytes, .. } => bytes::Bytes::from_static(bytes),
            Self::File(path) => {
                let read = read_at_most(path, limits.plugin_size, fs).io_context("read plugin", path.display())?;
                read.ok_or_else(too_large)?.into()
            }
        };
        if bytes.len() as u64 > limits.plugin_size {
            return Err(too_large());
        }
        Ok(PluginSource { sha256: sha256(&bytes).into(), bytes, location: self.clone() })
    }
}

/// Reads a whole file, or returns `None` if it is larger than `limit`.
fn read_at_most(path: &Path, limit: u64, fs: &LocalFs) -> io::Result<Option<Vec<u8>>> {
    let file = fs.open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Resolves `name` as the path of a file or else, if it has no slash, as the name of an installed plugin.
fn locate(name: &str, directories: &[PathBuf], fs: &LocalFs) -> Result<InstalledPlugin> {
    let is_path = name.contains('/');
    match fs.metadata(Path::new(name)) {
        Ok(metadata) if metadata.is_file() => return Ok(InstalledPlugin::File(name.into())),
        Ok(_) if is_path => return Err(Error::usage(format!("plugin {name} is not a file; name the .wasm file"))),
        Err(cause) if is_path => return Err(Error::usage(format!("cannot open plugin {name}: {cause}"))),
        _ => {}
    }
    let installed = installed(directories, fs)?;
    let stem = name.strip_suffix(".wasm").unwrap_or(name);
    if let Some(found) = installed.iter().find(|plugin| plugin.name() == stem) {
        return Ok(found.clone());
    }
    let mut known: Vec<_> = installed.iter().map(InstalledPlugin::name).collect();
    known.sort();
    known.dedup();
    let error = Error::usage(format!("there is no plugin {}; the plugins are {}", quote(name), known.join(", ")));
    Err(match user_directory(fs) {
        _ if name.contains(',') => {
            let list = Vec::from_iter(name.split(',').map(|name| quote(name.trim()))).join(", ");
            error
                .with_line("A comma does not separate plugins. On the command line, repeat the flag for each.")
                .with_line(format_args!("In Python or a job file, give a list: [{list}]."))
        }
        Some(directory) => error.with_line(format_args!("Name a .wasm file, or put it in {}.", directory.display())),
        None => error,
    })
}

/// Returns every plugin that can be found by name, in search order: `directories`, the user's directory, and then the
/// bundled plugins. The first plugin with a name hides the others.
pub fn installed(directories: &[PathBuf], fs: &LocalFs) -> Result<Vec<InstalledPlugin>> {
    let mut files = Vec::new();
    for directory in directories {
        let unreadable = |cause| Error::usage(format!("cannot read --plugin-dir {}: {cause}", directory.display()));
        files.extend(components_in(directory, fs).map_err(unreadable)?);
    }
    if let Some(directory) = user_directory(fs).filter(|directory| directory.is_dir()) {
        files.extend(components_in(&directory, fs).io_context("read", directory.display())?);
    }
    let bundled = BUNDLED.iter().map(|&(name, bytes)| InstalledPlugin::Bundled { name, bytes });
    Ok(files.into_iter().map(InstalledPlugin::File).chain(bundled).collect())
}

/// Returns the `.wasm` files in `directory`, sorted by path.
fn components_in(directory: &Path, fs: &LocalFs) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs.open_dir(directory)?.entries()? {
        let path = directory.join(entry?.file_name());
        if path.extension().is_some_and(|extension| extension == "wasm")
            && fs.metadata(&path).is_ok_and(|metadata| metadata.is_file())
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// Returns the directory in which the user installs plugins. A tenant has none.
pub fn user_directory(fs: &LocalFs) -> Option<PathBuf> {
    let directory = xdg_directory("XDG_DATA_HOME", ".local/share").filter(|_| !fs.is_confined())?;
    Some(directory.join("plugins"))
}

/// Returns Outform's directory below the XDG base directory in `variable`, which defaults to `below_home` in the home
/// directory. Relative paths are ignored, as the XDG specification requires.
pub(super) fn xdg_directory(variable: &str, below_home: &str) -> Option<PathBuf> {
    let absolute = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(below_home)))?.join("outform"))
}
