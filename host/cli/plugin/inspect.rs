//! `host plugin inspect`: shows a plugin's identity, its settings, and the fields that it selects.

use std::fmt::{self, Display};

use serde::Serialize;

use super::args::PluginArgs;
use crate::base::units::show_size;
use crate::base::value::Type;
use crate::base::{Kind, Result};
use crate::cli::response::Response;
use crate::cli::terminal::Terminal;
use crate::job::SandboxFlags;
use crate::output::sees_nulls;
use crate::plugin::{ConfiguredPlugin, Field, FileSchema, Kept, Runtime, Selection, Shape, StepRole};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugin_args: PluginArgs,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[derive(Serialize)]
struct Inspection<'a> {
    name: &'a str,
    version: &'a str,
    summary: &'a str,
    from: String,
    bytes: u64,
    sha256: &'a str,
    interfaces: Vec<&'static str>,
    settings: Vec<Setting<'a>>,
    /// What it needs in the output's chain, if it has a role there.
    needs: Option<Needs>,
    mapping: Option<Step>,
    reducing: Option<Step>,
    /// The plugin's error if it cannot be configured with its defaults alone, in which case those three are `None`.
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
    to_route: Option<Vec<SelectedField>>,
    to_write: Option<Vec<SelectedField>>,
    one_writer: bool,
    extension: Option<String>,
    sees_nulls: bool,
    file_schema: Option<FileSchema>,
}

/// What a mapper or a reducer declares.
#[derive(Serialize)]
struct Step {
    reads: Vec<SelectedField>,
    kept: &'static str,
    columns: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    r#type: Option<Type>,
}

/// A part of each record that a plugin selects, in the form in which the report shows it.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "kebab-case")]
enum SelectedField {
    AllFields,
    Line,
    Index(i32),
    Column(String),
    Fact(String),
}

pub fn run(args: Args, terminal: &Terminal) -> Result<Response> {
    terminal.set_json(args.json);
    let plugin = args.plugin_args.load(&args.sandbox.into(), &Runtime::default(), terminal.context())?;
    let declarations = || -> Result<_> {
        let (given, roles) = (&args.plugin_args, plugin.roles());
        let needs = roles.shapes_files().then(|| given.configure_without_input(&plugin)).transpose()?;
        let step = |role| roles.has(role).then(|| given.declare(&plugin, role).map(Step::new)).transpose();
        Ok((needs.as_ref().map(Needs::new), step(StepRole::Mapping)?, step(StepRole::Reducing)?))
    };
    let ((needs, mapping, reducing), refusal) = match declarations() {
        Ok(declarations) => (declarations, None),
        Err(error) if error.kind == Kind::Usage && args.plugin_args.settings.is_empty() => {
            (Default::default(), Some(error.message))
        }
        Err(error) => return Err(error),
    };
    let (description, source) = (plugin.description(), plugin.source());
    let settings = description.settings.iter();
    let report = Inspection {
        name: &description.name,
        version: &description.version,
        summary: &description.summary,
        from: source.origin(),
        bytes: source.bytes().len() as u64,
        sha256: source.sha256(),
        interfaces: plugin.roles().names(),
        settings: settings.map(|s| Setting { name: &s.name, default: s.default.as_deref(), help: &s.help }).collect(),
        needs,
        mapping,
        reducing,
        refusal,
    };
    if args.json { Response::json(&report) } else { Ok(Response::text(report.lines().join("\n"))) }
}

impl Needs {
    fn new(configured: &ConfiguredPlugin) -> Self {
        let (needs, roles) = (configured.needs(), configured.plugin().roles());
        Self {
            to_route: roles.routing.then(|| SelectedField::from_selection(&needs.to_route)),
            to_write: (roles.encoding || roles.writing).then(|| SelectedField::from_selection(&needs.to_write)),
            one_writer: needs.one_writer,
            extension: needs.extension.clone(),
            sees_nulls: sees_nulls(needs),
            file_schema: configured.file_schema().cloned(),
        }
    }
}

impl Step {
    fn new(Shape { selection, kept, columns }: Shape) -> Self {
        let kept = match kept {
            Kept::Nothing => "nothing",
            Kept::Key => "key",
            Kept::Input => "input",
        };
        let columns = columns.into_iter().map(|(name, r#type)| Column { name, r#type }).collect();
        Self { reads: SelectedField::from_selection(&selection), kept, columns }
    }

    /// Lists what the step's records are made of.
    fn makes(&self) -> String {
        let kept = (self.kept != "nothing").then(|| format!("the {}", self.kept));
        let show = |Column { name, r#type }: &Column| r#type.map_or(name.clone(), |kind| format!("{name}:{kind}"));
        kept.into_iter().chain(self.columns.iter().map(show)).collect::<Vec<_>>().join(", ")
    }
}

impl SelectedField {
    fn from_selection(selection: &Selection) -> Vec<Self> {
        let Selection::Fields(fields) = selection else { return vec![Self::AllFields] };
        let convert = |field: &Field| match field {
            Field::Line => Self::Line,
            Field::Index(index) => Self::Index(*index),
            Field::Column(name) => Self::Column(name.clone()),
            Field::Fact(name) => Self::Fact(name.clone()),
        };
        fields.iter().map(convert).collect()
    }
}

impl Display for SelectedField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllFields => formatter.write_str("all fields"),
            Self::Line => formatter.write_str("the whole line"),
            Self::Index(index) => write!(formatter, "field {index}"),
            Self::Column(name) => write!(formatter, "column {}", name.escape_debug()),
            Self::Fact(name) => write!(formatter, "fact {}", name.escape_debug()),
        }
    }
}

/// Names the format and its options. The columns are left out, since they depend on the job.
fn describe_format(FileSchema { format, options, .. }: &FileSchema) -> String {
    options.iter().fold(format.clone(), |text, (name, value)| format!("{text}, {name} {value:?}"))
}

impl Inspection<'_> {
    fn lines(&self) -> Vec<String> {
        // Line feeds in a plugin's text are replaced, so that it cannot forge a line of the report, such as its hash.
        let one_line = |text: &str| text.replace('\n', " ");
        let mut rows = vec![
            ("from", format!("{} ({})", self.from, show_size(self.bytes))),
            ("sha256", self.sha256.to_owned()),
            ("interfaces", self.interfaces.join(", ")),
        ];
        let list = |fields: &[SelectedField]| match fields {
            [] => "no field".to_owned(),
            _ => fields.iter().map(SelectedField::to_string).collect::<Vec<_>>().join(", "),
        };
        for (verb, step) in [("maps", &self.mapping), ("reduces", &self.reducing)] {
            rows.extend(step.iter().map(|step| (verb, format!("{} → {}", list(&step.reads), step.makes()))));
        }
        if let Some(needs) = &self.needs {
            rows.extend(needs.to_route.iter().map(|fields| ("routes by", list(fields))));
            rows.extend(needs.to_write.iter().map(|fields| ("writes", list(fields))));
            rows.extend(needs.sees_nulls.then(|| ("nulls", "distinct from empty fields".to_owned())));
            rows.extend(needs.file_schema.iter().map(|schema| ("format", describe_format(schema))));
            rows.extend(needs.extension.clone().map(|extension| ("extension", extension)));
            rows.push(("writers", if needs.one_writer { "one" } else { "any number" }.to_owned()));
        }
        rows.extend(self.refusal.iter().map(|refusal| ("fields", format!("unknown without -D ({refusal})"))));
        let mut lines = vec![format!("{} {}: {}", self.name, self.version, one_line(self.summary))];
        lines.extend(rows.iter().map(|(label, value)| format!("  {label:12}{}", one_line(value))));
        lines.push(if self.settings.is_empty() { "\nIt has no settings." } else { "\nSettings:" }.to_owned());
        for Setting { name, default, help } in &self.settings {
            let default = default.map(|default| format!(" [default: {default:?}]")).unwrap_or_default();
            lines.push(format!("  -D {}.{name}=…{default}\n      {}", self.name, one_line(help)));
        }
        lines
    }
}
