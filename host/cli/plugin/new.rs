//! `host plugin new`: creates a plugin project that builds without this repository.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::base::{Error, IoContext, Result};
use crate::cli::command_name;
use crate::cli::response::Response;

const MAX_NAME_BYTES: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// The name of the plugin, and of the directory to create
    #[arg(value_parser = parse_name)]
    name: String,
    /// The programming language
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    lang: Language,
    /// The role that the new plugin starts with
    #[arg(long, value_enum, default_value_t = Role::Router)]
    role: Role,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Role {
    /// Chooses each record's directory and file, for --plugin
    Router,
    /// Transforms each record, for --map
    Mapper,
    /// Reduces the records of each key, for --reduce
    Reducer,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
}

pub fn run(Args { name, lang, role }: Args) -> Result<Response> {
    let directory = Path::new(&name);
    fs::create_dir(directory).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::output(format!("{name} already exists; choose another name, or move it")),
        _ => Error::io("create", &name, cause),
    })?;
    let template = match lang {
        Language::Rust => RUST,
        Language::Python => PYTHON,
        Language::Js => JS,
        Language::C if role == Role::Router => C,
        Language::C => C_STEP,
    };
    let starter @ Starter { flag, options, .. } = match role {
        Role::Router => &ROUTER,
        Role::Mapper => &MAPPER,
        Role::Reducer => &REDUCER,
    };
    // A partly written project is removed, since it would make the next attempt fail.
    template.write(directory, &name, starter).inspect_err(|_| drop(fs::remove_dir_all(directory)))?;
    Ok(Response::text(format_args!(
        "Created {name}/. Your code is {name}/{source}, and {name}/README.md says what building needs. Next:

    cd {name}
    make
    {host} plugin test {name}.wasm sample.tsv{options}
    {host} run {flag} {name}.wasm sample.tsv{options}",
        host = command_name(),
        source = template.source_path(),
    )))
}

/// Checks that `name` is safe to use unquoted in source code, in a Makefile and before the dot of `-D`.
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

/// A file's path in the project and its text, in which `{{name}}`, `{{role}}` and `{{summary}}` stand for the plugin's.
type TemplateFile = (&'static str, &'static str);

struct Template {
    /// The language's part of the README.
    readme: &'static str,
    /// The project's files, in groups. The first file of the first group is the one that the author edits.
    files: &'static [&'static [TemplateFile]],
}

/// Expands to the text of a file below `host/bundled`.
macro_rules! bundled {
    ($($part:literal),+) => { include_str!(concat!("../../bundled/" $(, $part)+)) };
}

/// Expands to files from a directory below `host/bundled`. Each keeps its relative path in the project.
macro_rules! files {
    ($directory:literal: $($path:literal),+) => { &[$(($path, bundled!($directory, $path))),+] };
}

const WIT: &[TemplateFile] = &[
    ("wit/plugin.wit", include_str!("../../../wit/plugin.wit")),
    ("wit/1.1/plugin.wit", include_str!("../../../wit/1.1/plugin.wit")),
];

/// What a project starts with in one role, in any language.
struct Starter {
    role: &'static str,
    summary: &'static str,
    /// The flag of `host run` that takes such a plugin.
    flag: &'static str,
    /// The other flags that the suggested commands need, after a space.
    options: &'static str,
    readme: &'static str,
    /// The author's file in each language, by its name. It takes the place of the template's, which is a router.
    sources: &'static [TemplateFile],
}

const ROUTER: Starter = Starter {
    role: "router",
    summary: "Sorts requests by the class of their status",
    flag: "--plugin",
    options: "",
    readme: bundled!("templates/README.md"),
    sources: &[],
};

const MAPPER: Starter = Starter {
    role: "mapper",
    summary: "Adds the class of each request's status",
    flag: "--map",
    options: "",
    readme: bundled!("templates/mapper/README.md"),
    sources: files!("templates/mapper/": "lib.rs", "plugin.py", "plugin.js", "plugin.c"),
};

const REDUCER: Starter = Starter {
    role: "reducer",
    summary: "Counts the requests of each key",
    flag: "--reduce",
    options: " --key 2",
    readme: bundled!("templates/reducer/README.md"),
    sources: files!("templates/reducer/": "lib.rs", "plugin.py", "plugin.js", "plugin.c"),
};

const RUST: Template = Template {
    readme: bundled!("templates/rust/README.md"),
    files: &[
        files!("templates/rust/": "src/lib.rs", "Makefile"),
        // These are stored as `Cargo.toml.in`, since `cargo package` omits a subdirectory that has a `Cargo.toml`.
        &[("Cargo.toml", bundled!("templates/rust/Cargo.toml.in")), ("sdk/Cargo.toml", bundled!("sdk/Cargo.toml.in"))],
        files!("": "sdk/wit/plugin.wit", "sdk/src/lib.rs", "sdk/src/bindings.rs", "sdk/src/record.rs"),
        files!("": "sdk/src/setup.rs", "sdk/src/settings.rs", "sdk/src/routing.rs", "sdk/src/naming.rs"),
        files!("": "sdk/src/encoding.rs", "sdk/src/writing.rs", "sdk/src/escape.rs"),
        files!("": "sdk/wit/1.1/plugin.wit", "sdk/src/step_bindings.rs", "sdk/src/columns.rs", "sdk/src/emit.rs"),
        files!("": "sdk/src/mapping.rs", "sdk/src/reducing.rs", "sdk/src/file_schema.rs"),
    ],
};

const PYTHON: Template = Template {
    readme: bundled!("templates/python/README.md"),
    files: &[
        files!("templates/python/": "plugin.py", "Makefile", "requirements.txt"),
        files!("templates/python/": "outform/__init__.py", "outform/build.py", "outform/exports.py"),
        files!("templates/python/": "outform/library.py"),
        WIT,
    ],
};

const JS: Template = Template {
    readme: bundled!("templates/js/README.md"),
    files: &[
        files!("templates/js/": "plugin.js", "Makefile", "package.json"),
        files!("templates/js/": "outform/index.js", "outform/build.js", "outform/exports.js"),
        WIT,
    ],
};

const C: Template = Template {
    readme: bundled!("templates/c/README.md"),
    files: &[files!("templates/c/": "plugin.c", "Makefile"), WIT],
};

const C_STEP: Template = Template {
    readme: bundled!("templates/c-step/README.md"),
    files: &[files!("templates/c/": "plugin.c"), files!("templates/c-step/": "step.h", "Makefile"), WIT],
};

impl Template {
    fn source_path(&self) -> &'static str {
        self.files[0][0].0
    }

    fn write(&self, directory: &Path, name: &str, starter: &Starter) -> Result<()> {
        let readme = [starter.readme, self.readme].join("\n");
        let common = [
            ("README.md", readme.as_str()),
            ("sample.tsv", bundled!("templates/sample.tsv")),
            (".gitignore", bundled!("templates/gitignore")),
        ];
        for (path, text) in common.into_iter().chain(self.files.concat()) {
            let own = starter.sources.iter().find(|(file, _)| path == self.source_path() && path.ends_with(file));
            let text = own.map_or(text, |(_, text)| text).replace("{{role}}", starter.role);
            let text = text.replace("{{summary}}", starter.summary);
            let path = directory.join(path);
            fs::create_dir_all(path.parent().unwrap_or(directory))
                .io_context("create the directory of", path.display())?;
            fs::write(&path, text.replace("{{name}}", name)).io_context("write", path.display())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rust_project_includes_every_module_of_the_sdk() {
        let files = RUST.files.concat();
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/host/bundled/sdk/src")).unwrap() {
            let module = format!("sdk/src/{}", entry.unwrap().file_name().display());
            assert!(files.iter().any(|(path, _)| *path == module), "add {module} to RUST");
        }
    }
}
