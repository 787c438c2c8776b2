//! `host plugin inspect`: what a plugin is, what it can be told, and what it asks to see.

use serde::Serialize;

use super::choice::Choice;
use crate::error::{Kind, Result};
use crate::plugin::{Configured, Field, Limits, Selection};
use crate::terminal;
use crate::units::show_size;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    version: &'a str,
    summary: &'a str,
    origin: String,
    bytes: u64,
    sha256: &'a str,
    interfaces: Vec<&'static str>,
    settings: Vec<Setting<'a>>,
    needs: Option<Needs>,
    /// Why there are no `needs`: the plugin cannot work with its defaults alone.
    refusal: Option<String>,
}

#[derive(Serialize)]
struct Setting<'a> {
    name: &'a str,
    default: Option<&'a str>,
    help: &'a str,
}

#[derive(Serialize)]
struct Needs {
    to_route: Option<Vec<String>>,
    to_write: Option<Vec<String>>,
    one_writer: bool,
    extension: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let plugin = args.choice.load(&args.limits)?;
    let (needs, refusal) = match args.choice.configure(&plugin, &[]) {
        Ok(configured) => (Some(Needs::of(&configured)), None),
        Err(error) if error.kind == Kind::Usage && args.choice.settings.is_empty() => (None, Some(error.message)),
        Err(error) => return Err(error),
    };
    let (description, source) = (plugin.description(), plugin.source());
    let settings = description.settings.iter();
    let report = Report {
        name: &description.name,
        version: &description.version,
        summary: &description.summary,
        origin: source.origin(),
        bytes: source.bytes().len() as u64,
        sha256: source.sha256(),
        interfaces: plugin.roles().names(),
        settings: settings.map(|s| Setting { name: &s.name, default: s.default.as_deref(), help: &s.help }).collect(),
        needs,
        refusal,
    };
    if args.json { terminal::print_json(&report) } else { terminal::print(report.lines().join("\n")) }
}

impl Needs {
    fn of(configured: &Configured) -> Self {
        let (needs, roles) = (configured.needs(), configured.plugin().roles());
        Self {
            to_route: roles.routing.then(|| spell(&needs.to_route)),
            to_write: (roles.encoding || roles.writing).then(|| spell(&needs.to_write)),
            one_writer: needs.one_writer,
            extension: needs.extension.clone(),
        }
    }
}

fn spell(selection: &Selection) -> Vec<String> {
    let Selection::Fields(fields) = selection else { return vec!["all fields".to_owned()] };
    let spell_field = |field: &Field| match field {
        Field::Line => "the whole line".to_owned(),
        Field::Index(index) => format!("field {index}"),
        Field::Column(name) => format!("column {}", name.escape_debug()),
        Field::Fact(name) => format!("fact {}", name.escape_debug()),
    };
    fields.iter().map(spell_field).collect()
}

impl Report<'_> {
    fn lines(&self) -> Vec<String> {
        // A plugin's line breaks must not let it forge a line of the report, such as its hash.
        let one_line = |text: &str| text.replace('\n', " ");
        let mut facts = vec![
            ("origin", format!("{} ({})", self.origin, show_size(self.bytes))),
            ("sha256", self.sha256.to_owned()),
            ("interfaces", self.interfaces.join(", ")),
        ];
        if let Some(needs) = &self.needs {
            let list = |fields: &Vec<String>| if fields.is_empty() { "no field".to_owned() } else { fields.join(", ") };
            facts.extend(needs.to_route.iter().map(|fields| ("routes by", list(fields))));
            facts.extend(needs.to_write.iter().map(|fields| ("writes", list(fields))));
            facts.extend(needs.extension.clone().map(|extension| ("extension", extension)));
            facts.push(("writers", if needs.one_writer { "one" } else { "any number" }.to_owned()));
        }
        facts.extend(self.refusal.iter().map(|refusal| ("fields", format!("unknown without -D ({refusal})"))));
        let mut lines = vec![format!("{} {}: {}", self.name, self.version, one_line(self.summary))];
        lines.extend(facts.iter().map(|(label, value)| format!("  {label:12}{}", one_line(value))));
        lines.push(if self.settings.is_empty() { "\nIt has no settings." } else { "\nSettings:" }.to_owned());
        for Setting { name, default, help } in &self.settings {
            let default = default.map(|default| format!(" [default: {default:?}]")).unwrap_or_default();
            lines.push(format!("  -D {}.{name}=…{default}\n      {}", self.name, one_line(help)));
        }
        lines
    }
}
