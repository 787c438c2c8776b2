//! The flags of `--map`.

use std::convert::Infallible;
use std::str::FromStr;

use clap::ValueHint;
use clap::builder::BoolishValueParser;

use crate::base::units::parse_percent;
use crate::base::{Error, Result, quote};
use crate::input::InputSpec;
use crate::map::StepSpec;
use crate::map::knowledge::{Address, KnowledgeSource, Query};
use crate::map::lookup::{LookupSpec, LookupStep};
use crate::record::Field;
use crate::storage::Location;

#[derive(Clone, clap::Args)]
#[group(id = "map-options")]
pub struct MapFlags {
    /// Look each record up in a table, or transform it with a mapping plugin
    ///
    /// `join` is a left join. It finds the field --lookup in the first column of --knowledge, and appends that table's
    /// other columns, or nulls if the key is not there.
    ///
    /// `enrich` appends the table's one value to a hit. It turns a miss into two fields, the key and the word tocrawl.
    ///
    /// Repeat the flag for several map steps, which run in the order given. Only one may be join or enrich.
    #[arg(long, value_name = "enrich|join|PLUGIN")]
    map: Vec<Step>,

    /// The lookup table for join or enrich: a file, or a MySQL or MariaDB database
    ///
    /// Its first column is the key, and it is held in memory. A database is written mysql://USER@HOST/DATABASE, with
    /// the password in the environment variable MYSQL_PWD.
    #[arg(long, value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    knowledge: Option<KnowledgeArg>,

    /// Whether the first line of the lookup table's file is a header
    ///
    /// [default: detected]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    knowledge_header: Option<bool>,

    /// The join key: a field of each record, or an SQL expression such as 'lower(url)'
    #[arg(long, value_name = "FIELD|EXPR", allow_negative_numbers = true)]
    lookup: Option<Field>,

    /// Match the whole key, or the longest key in the lookup table that is a prefix of it
    ///
    /// [default: exact]
    #[arg(long = "match", value_name = "exact|prefix", hide_possible_values = true)]
    matching: Option<Match>,

    /// Whether enrich keeps every miss, or only the first miss of each key
    ///
    /// [default: all]
    #[arg(long, value_name = "all|once", hide_possible_values = true)]
    misses: Option<Misses>,

    /// The SQL query that loads the lookup table from the database, with the key as its first column
    ///
    /// [default: select url, content from urlcontent]
    #[arg(long, value_name = "SQL")]
    query: Option<String>,

    /// Fail the job if a smaller share of the records is found in the lookup table, such as 90%
    ///
    /// Use 0% to accept a job in which nothing matches.
    #[arg(long, value_name = "P%", value_parser = parse_percent)]
    min_hits: Option<f64>,

    #[arg(skip)]
    granted: Option<GrantedDatabase>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Match {
    Exact,
    Prefix,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Misses {
    All,
    Once,
}

#[derive(Clone, PartialEq)]
enum Step {
    Enrich,
    Join,
    Plugin(String),
}

/// Whether a value of `--map` names a plugin. The host's own words win over a file of the same name.
pub fn names_mapper(text: &str) -> bool {
    matches!(text.parse(), Ok(Step::Plugin(_)))
}

impl FromStr for Step {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text {
            "enrich" => Self::Enrich,
            "join" => Self::Join,
            _ => Self::Plugin(text.to_owned()),
        })
    }
}

/// A database that a batch's operator has set up, and that the tenant knows by its name alone.
#[derive(Clone)]
struct GrantedDatabase {
    url: String,
    query: Option<String>,
}

impl MapFlags {
    /// Makes the job read its knowledge from `url`, while messages and the manifest show only `name`.
    pub fn use_granted_database(&mut self, name: &str, url: &str, query: Option<&str>) {
        self.knowledge = Some(KnowledgeArg(name.to_owned()));
        self.granted = Some(GrantedDatabase { url: url.to_owned(), query: query.map(str::to_owned) });
    }

    /// Returns the map steps, in the order in which they run. Refuses flags that do not fit together.
    pub(super) fn into_steps(mut self, input: &InputSpec, memory: u64) -> Result<Vec<StepSpec>> {
        // A flag that takes one value may be repeated, so `--map enrich --map enrich` has always been one lookup.
        self.map.dedup_by(|one, other| one == other && !matches!(one, Step::Plugin(_)));
        match self.map.iter().filter(|step| !matches!(step, Step::Plugin(_))).count() {
            0 => self.check_no_lookup_flag()?,
            1 => {}
            _ => return Err(Error::usage("a job has one lookup, and --map names more; keep one")),
        }
        let memory_for_misses = (self.misses == Some(Misses::Once)).then_some(memory);
        let spec = |step: &Step| match step {
            Step::Enrich => self.lookup_spec("enrich", LookupStep::Enrich { memory_for_misses }, input),
            Step::Join if memory_for_misses.is_some() => {
                Err(Error::usage("--misses once belongs to --map enrich, since --map join keeps every record"))
            }
            Step::Join => self.lookup_spec("join", LookupStep::Join, input),
            Step::Plugin(name) => Ok(StepSpec::Plugin(name.clone())),
        };
        self.map.iter().map(spec).collect()
    }

    fn check_no_lookup_flag(&self) -> Result<()> {
        let flags = [
            ("--knowledge", self.knowledge.is_some()),
            ("--lookup", self.lookup.is_some()),
            ("--knowledge-header", self.knowledge_header.is_some()),
            ("--match", self.matching.is_some()),
            ("--misses", self.misses.is_some()),
            ("--query", self.query.is_some()),
            ("--min-hits", self.min_hits.is_some()),
        ];
        match flags.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => Err(Error::usage(format!("{flag} belongs to --map enrich or --map join; add one"))),
            None => Ok(()),
        }
    }

    /// `name` is the step's value of `--map`.
    fn lookup_spec(&self, name: &str, step: LookupStep, input: &InputSpec) -> Result<StepSpec> {
        let missing = || Error::usage(format!("--map {name} needs --lookup FIELD, the field that holds the key"));
        Ok(StepSpec::Lookup(LookupSpec {
            step,
            knowledge: self.knowledge_source(name)?,
            lookup: self.lookup.clone().ok_or_else(missing)?,
            matches_prefixes: self.matching == Some(Match::Prefix),
            min_hits: self.min_hits,
            requires_utf8: input.encoding.is_some(),
            nulls: if let LookupStep::Join = step { input.null.clone() } else { Vec::new() },
            time_zone: input.time_zone.clone(),
        }))
    }

    fn knowledge_source(&self, step: &str) -> Result<KnowledgeSource> {
        let Some(knowledge @ KnowledgeArg(typed)) = &self.knowledge else {
            return Err(Error::usage(format!("--map {step} needs --knowledge, with a file or a mysql:// URL")));
        };
        let database = |address: Address, sql: &Option<String>, alias| {
            Ok(KnowledgeSource::Database(Box::new(Query { address, sql: sql.clone(), alias })))
        };
        if let Some(GrantedDatabase { url, query }) = &self.granted {
            let alias = quote(typed);
            let invalid =
                |_| Error::usage(format!("the URL of the lookup table {alias} is not valid; tell the operator"));
            return database(url.parse().map_err(invalid)?, query, Some(typed.clone()));
        }
        match knowledge.file() {
            Some(_) if self.query.is_some() => Err(Error::usage("--query needs a mysql:// URL for --knowledge")),
            Some(location) => {
                Ok(KnowledgeSource::File { location, as_typed: typed.clone(), has_header: self.knowledge_header })
            }
            None if self.knowledge_header.is_some() => {
                Err(Error::usage("--knowledge-header needs a file for --knowledge"))
            }
            None => {
                let invalid = |cause| Error::usage(format!("the URL of --knowledge is not valid: {cause}"));
                database(typed.parse().map_err(invalid)?, &self.query, None)
            }
        }
    }
}

/// The value of `--knowledge` as it was typed. It is checked after parsing, because clap would print a value that it
/// refused, including any password. For the same reason, it does not implement `Debug`.
#[derive(Clone)]
struct KnowledgeArg(String);

impl KnowledgeArg {
    /// Returns the file that the value names, or `None` if it should be parsed as a database's URL.
    fn file(&self) -> Option<Location> {
        self.0.parse().ok().filter(|location| match location {
            Location::Remote(url) => url.starts_with("hdfs:") || url.starts_with("s3:"),
            // `jdbc:mysql://…` and `mysql:/…` are mistyped URLs, not the names of files.
            Location::Local(_) => !self.0.contains("mysql:/"),
        })
    }
}

impl FromStr for KnowledgeArg {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}
