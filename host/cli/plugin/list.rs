//! `host plugin list`: shows which plugin each name resolves to, and which it shadows. Nothing is compiled or run.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::Result;
use crate::cli::response::Response;
use crate::cli::terminal::Terminal;
use crate::plugin;
use crate::storage::LocalFs;

#[derive(clap::Args)]
pub struct Args {
    /// Search this directory for plugins, before the installed and bundled ones
    #[arg(long = "plugin-dir", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    plugin_dirs: Vec<PathBuf>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    from: String,
    /// The origin of the plugin that this name resolves to instead, if this one is shadowed.
    shadowed_by: Option<String>,
}

pub fn run(args: Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    let mut entries: Vec<Entry> = Vec::new();
    let fs = LocalFs::default();
    let mut installed = plugin::installed(&args.plugin_dirs, &fs)?;
    installed.sort_by_cached_key(plugin::InstalledPlugin::name);
    for plugin in installed {
        let previous = entries.last().filter(|entry| entry.name == plugin.name());
        let shadowed_by = previous.map(|entry| entry.shadowed_by.as_ref().unwrap_or(&entry.from).clone());
        entries.push(Entry { name: plugin.name(), from: plugin.origin(), shadowed_by });
    }
    for entry in entries.iter().filter(|entry| entry.shadowed_by.is_none()) {
        for file in [entry.name.clone(), format!("{}.wasm", entry.name)] {
            if Path::new(&file).is_file() {
                terminal.context().note(format_args!("in this directory, --plugin {file} means the file ./{file}"));
            }
        }
    }
    let directory = plugin::user_directory(&fs).map(|directory| directory.display().to_string());
    if args.json {
        return Response::json(&serde_json::json!({ "folder": directory, "plugins": entries }));
    }
    let width = entries.iter().map(|entry| entry.name.chars().count()).max().unwrap_or(0);
    let line = |Entry { name, from, shadowed_by }| {
        let shadowing = shadowed_by.map(|winner| format!("  (shadowed by {winner})")).unwrap_or_default();
        format!("{name:width$}  {from}{shadowing}")
    };
    let hint = directory.map(|directory| format!("note: to install a plugin, put its .wasm file in {directory}"));
    Ok(Response::text(entries.into_iter().map(line).collect::<Vec<_>>().join("\n")).with_stderr(hint))
}
