//! Sends enriched records to one file, and the URLs that are still to be crawled to another.

use std::str::FromStr;

use outform_sdk::{Field, Job, Plugin, Record, Result, Router, Routes, Selection, Setting, Settings, Target};

struct ToCrawl {
    hits: Path,
    misses: Path,
    marker: String,
    knows_hits: bool,
}

impl Plugin for ToCrawl {
    const SETTINGS: &[Setting] = &[
        Setting::new("hits", "The file for enriched records").default("enhancelog/enhanced.log"),
        Setting::new("misses", "The file for URLs to crawl").default("tocrawl/tocrawl.log"),
        Setting::new("marker", "Without --map enrich, the second and last field of a miss").default("tocrawl"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        Ok(Self {
            hits: settings.get("hits")?,
            misses: settings.get("misses")?,
            marker: settings.get("marker")?,
            knows_hits: job.property("map") == Some("enrich"),
        })
    }

    fn one_writer(&self) -> bool {
        true
    }
}

impl Router for ToCrawl {
    fn select(&self) -> Selection {
        let hit = Field::Fact("enrich.hit".to_owned());
        Selection::Fields(if self.knows_hits { vec![hit] } else { vec![Field::Index(2), Field::Index(3)] })
    }

    fn route(&mut self, record: Record, routes: &mut Routes) -> Result<()> {
        let is_miss = if self.knows_hits {
            matches!(record.get(0), Some(b"false"))
        } else {
            record.get(0) == Some(self.marker.as_bytes()) && record.get(1).is_none()
        };
        let path = if is_miss { &self.misses } else { &self.hits };
        let target = Target::directory(&path.directory).with_stem(&path.stem);
        routes.send(path.extension.as_ref().map_or(target, |extension| target.with_extension(extension)));
        Ok(())
    }
}

/// A file's path in parts, so that a later namer's suffix comes before the extension.
struct Path {
    directory: String,
    stem: String,
    extension: Option<String>,
}

impl FromStr for Path {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (directory, name) = text.rsplit_once('/').unwrap_or(("", text));
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        if stem.is_empty() || text.starts_with('/') {
            return Err("expected a file's path within the output, such as tocrawl/tocrawl.log");
        }
        let extension = (!extension.is_empty()).then(|| extension.to_owned());
        Ok(Self { directory: directory.to_owned(), stem: stem.to_owned(), extension })
    }
}

outform_sdk::export!(ToCrawl: Router);
