//! Names files by the job's date and the writer's number, as in `student_score_20160930_0.txt`.

use chrono::DateTime;
use outform_sdk::{File, Job, Namer, Plugin, Result, Setting, Settings};

struct Dated {
    prefix: String,
    date: String,
    is_numbered: bool,
    extension: Option<String>,
}

impl Plugin for Dated {
    const SETTINGS: &[Setting] = &[
        Setting::new("prefix", "What names start with, unless a router gives a stem").default("student_score"),
        Setting::new("format", "How the job's time is written, as for strftime").default("%Y%m%d"),
        Setting::new("number", "Whether names have the writer's number; without it, there is one writer")
            .default("true"),
        Setting::new("extension", "What names end with: the format's own extension, or else .txt"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let format: String = settings.get("format")?;
        let mut date = String::new();
        (DateTime::parse_from_rfc3339(&job.time)?.format(&format).write_to(&mut date))
            .map_err(|_| format!("dated.format={format}: expected a strftime pattern, such as %Y%m%d"))?;
        if date.contains('/') {
            return Err(format!("dated.format={format}: a name cannot hold /; partition makes directories").into());
        }
        let with_dot = |text: String| if text.is_empty() || text.starts_with('.') { text } else { format!(".{text}") };
        Ok(Self {
            prefix: settings.get("prefix")?,
            date,
            is_numbered: settings.get("number")?,
            extension: settings.optional("extension")?.map(with_dot),
        })
    }

    fn one_writer(&self) -> bool {
        !self.is_numbered
    }
}

impl Namer for Dated {
    fn name(&self, file: &mut File) -> Result<()> {
        let stem = file.target.stem.get_or_insert_with(|| self.prefix.clone());
        let joint = if stem.is_empty() || stem.ends_with(['_', '-']) { "" } else { "_" };
        file.suffix = match (self.is_numbered, self.date.as_str()) {
            (true, date) => format!("{joint}{date}_{}", file.writer),
            (false, "") => String::new(),
            (false, date) => format!("{joint}{date}"),
        };
        // The old suffix told apart the files that an earlier namer's limit makes.
        if file.max_bytes.is_some() || file.max_records.is_some() {
            file.suffix += &format!("-{:05}", file.sequence);
        }
        let proposed = file.target.extension.take();
        file.target.extension = self.extension.clone().or(proposed).or_else(|| Some(".txt".to_owned()));
        Ok(())
    }
}

outform_sdk::export!(Dated: Namer);
