//! `host plugin new`: writes a project that builds a plugin, and that needs nothing of this repository.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Error, OrCannot, Result};
use crate::terminal;

const MAX_NAME_BYTES: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, and that of the folder to create
    #[arg(value_parser = parse_name)]
    name: String,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Python)]
    lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
}

pub fn run(Args { name, lang }: Args) -> Result<()> {
    let folder = Path::new(&name);
    fs::create_dir(folder).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::output(format!("{name} already exists; choose another name, or move it")),
        _ => Error::io("create", &name, cause),
    })?;
    let template = lang.template();
    // Half a project would stand in the way of the next try.
    template.write(folder, &name).inspect_err(|_| drop(fs::remove_dir_all(folder)))?;
    terminal::print(format_args!(
        "Created {name}/. Your code is {name}/{source}, and {name}/README.md says what building needs. Next:

    cd {name}
    make
    host plugin test {name}.wasm sample.tsv
    host run --plugin {name}.wasm sample.tsv",
        source = template.source.0,
    ))
}

/// The name stands unquoted in source code, in a Makefile and before the dot of `-D`.
fn parse_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '-' | '_'));
    if is_plain && name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.len() <= MAX_NAME_BYTES {
        return Ok(name.to_owned());
    }
    Err(format!(
        "expected a name such as by-status, not a path: up to {MAX_NAME_BYTES} ASCII letters, digits, `-` and `_`, \
         starting with a letter"
    ))
}

/// A path in the project, and the text there, in which `{{name}}` stands for the plugin's name.
type File = (&'static str, &'static str);

struct Template {
    /// The file that the author edits.
    source: File,
    /// The language's part of the README.
    notes: &'static str,
    support: &'static [File],
}

macro_rules! text {
    ($($part:literal),+) => { include_str!(concat!("../bundled/" $(, $part)+)) };
}

macro_rules! template {
    ($folder:literal, $source:literal, [$($path:literal),*] $(, $other:expr)*) => {
        Template {
            source: ($source, text!("templates/", $folder, "/", $source)),
            notes: text!("templates/", $folder, "/README.md"),
            support: &[$(($path, text!("templates/", $folder, "/", $path)),)* $($other),*],
        }
    };
}

const WIT: File = ("wit/plugin.wit", include_str!("../../wit/plugin.wit"));

impl Language {
    fn template(self) -> Template {
        match self {
            Self::Python => template!(
                "python",
                "plugin.py",
                ["Makefile", "requirements.txt", "outform/__init__.py", "outform/build.py", "outform/exports.py"],
                WIT
            ),
            Self::Js => template!(
                "js",
                "plugin.js",
                ["Makefile", "package.json", "outform/index.js", "outform/build.js", "outform/exports.js"],
                WIT
            ),
            Self::C => template!("c", "plugin.c", ["Makefile"], WIT),
        }
    }
}

impl Template {
    fn write(&self, folder: &Path, name: &str) -> Result<()> {
        let readme = [text!("templates/README.md"), self.notes].join("\n");
        let common = [
            self.source,
            ("README.md", &readme),
            ("sample.tsv", text!("templates/sample.tsv")),
            (".gitignore", text!("templates/gitignore")),
        ];
        for (path, text) in common.iter().chain(self.support) {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder)).or_cannot("create the folder of", path.display())?;
            fs::write(&path, text.replace("{{name}}", name)).or_cannot("write", path.display())?;
        }
        Ok(())
    }
}
