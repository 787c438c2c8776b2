//! Loads knowledge from a MySQL or MariaDB server.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, Row, Value};

use super::address::Address;
use super::column_types::TypedRows;
use super::login::{self, ACCESS_DENIED, Failure};
use super::table::{ConflictPolicy, TableBuilder};
use super::{Content, Knowledge, Request};
use crate::base::units::show_count;
use crate::base::{Context, Error, Result, quote};

const UNKNOWN_COLUMN: u16 = 1054;
const UNKNOWN_TABLE: u16 = 1146;
const GROUP_CONCAT_CUT: u16 = 1260;

const DEFAULT_QUERY: &str = "select url, content from urlcontent";

/// A query for knowledge, and the database to run it on.
#[derive(Clone)]
pub struct Query {
    pub address: Address,
    /// The SQL text, or `None` for the default query.
    pub sql: Option<String>,
    /// The name by which a tenant knows the database. If it is set, messages must reveal nothing else about the server.
    pub alias: Option<String>,
}

/// Runs the query and indexes its rows. Warns of rows that are left out or that conflict, and passes on the server's
/// warnings.
pub fn load(query: &Query, request: Request) -> Result<Knowledge> {
    let (mut connection, context) = (query.connect()?, request.context);
    if request.content == Content::Cells {
        // The server writes a `timestamp` in the session's zone, and does not say which that is.
        connection.query_drop("set session time_zone = '+00:00'").map_err(|cause| query.explain("query", &cause))?;
    }
    let (builder, typed) = query.fetch(&mut connection, request)?;
    let table = builder.finish(ConflictPolicy::KeepGreatest);
    query.show_warnings(&mut connection, context)?;

    for (count, what) in [
        (table.counts.without_key, "with a NULL or empty key, left out"),
        (table.counts.without_content, "with NULL content, left out"),
        (table.counts.conflicts, "with another row's key and other content; the greatest in byte order is used"),
    ] {
        if count > 0 {
            context.warn(format_args!("{} has {} {what}", query.name(), show_count(count, "row")));
        }
    }
    let (columns, zero_dates) = typed.map(|typed| (typed.columns, typed.zero_dates)).unwrap_or_default();
    if zero_dates > 0 {
        let dates = show_count(zero_dates, "date");
        context.warn(format_args!("{} has {dates} whose month or day is zero, read as null", query.name()));
    }
    Ok(Knowledge { table, columns })
}

impl Query {
    /// Returns the name of the database for messages: its alias, or else its URL without the password.
    fn name(&self) -> String {
        self.alias
            .as_ref()
            .map_or_else(|| self.address.to_string(), |alias| format!("the lookup table {}", quote(alias)))
    }

    fn connect(&self) -> Result<Conn> {
        login::connect(&self.address).map_err(|failure| match failure {
            Failure::Client(cause) if !is_timeout(&cause) => self.explain("connect to", &cause),
            Failure::Client(_) | Failure::TimedOut => self.error(
                "connect to",
                format_args!("no answer within {:?}", self.address.connect_timeout),
                "Check the host and the port, or allow longer with ?connect-timeout=30s in the URL.",
            ),
            Failure::Panicked => self.error(
                "connect to",
                "its answer is not MySQL's, or it asks for a password that was not given",
                "Check the host and the port, and give the password in MYSQL_PWD or in the URL.",
            ),
        })
    }

    /// Runs every statement of the query, and returns the rows of the first that gives a table. For a join, it
    /// also returns what has converted them.
    fn fetch(&self, connection: &mut Conn, request: Request) -> Result<(TableBuilder, Option<TypedRows>)> {
        let (Request { content, context, .. }, mut typed) = (request, None);
        let failed = |cause| self.explain("query", &cause);
        let sql = self.sql.as_deref().unwrap_or(DEFAULT_QUERY);
        let mut results = connection.query_iter(sql).map_err(failed)?;
        let (mut builder, mut tables, mut is_followed) = (TableBuilder::default(), 0, false);
        while let Some(rows) = results.iter() {
            let columns = rows.columns().as_ref().len();
            is_followed |= tables > 0;
            tables += u64::from(columns > 0);
            if tables == 1 && columns > 0 {
                if columns == 1 || (columns > 2 && content == Content::Value) {
                    return Err(self.columns_error(columns, content));
                } else if content == Content::Cells {
                    typed = Some(TypedRows::new(rows.columns().as_ref(), request.time_zone, context)?);
                }
            }
            // A statement that failed has no columns, and its error comes in place of a row.
            for row in rows {
                let row = row.map_err(failed)?;
                if tables == 1 {
                    let pushed = match &mut typed {
                        Some(typed) => typed.push((0..columns).map(|index| bytes(&row, index)), &mut builder),
                        None => builder.push(bytes(&row, 0), bytes(&row, 1)),
                    };
                    pushed.map_err(|cause| Error::input(format!("in {}, {cause}", self.name())))?;
                }
            }
        }
        if tables > 1 {
            context.warn(format_args!(
                "the query of {} gives {tables} results, and only the first is used; join them with UNION ALL",
                self.name()
            ));
        } else if is_followed && !sql.to_ascii_lowercase().split([';', ' ', '\n', '\t']).any(|word| word == "call") {
            // A procedure's own result follows its table too, but keeps the warnings.
            context.warn(format_args!(
                "the query of {} goes on after its table, which hides any warning of the server; remove the statement or \
                 comment at its end",
                self.name()
            ));
        }
        if tables == 0 { Err(self.columns_error(0, content)) } else { Ok((builder, typed)) }
    }

    /// Passes on the first warning of each kind that the last statement drew. A tenant gets only its number.
    fn show_warnings(&self, connection: &mut Conn, context: &Context) -> Result<()> {
        if connection.warnings() == 0 {
            return Ok(());
        }
        let rows: Vec<Row> = connection.query("show warnings").map_err(|cause| self.explain("query", &cause))?;
        let name = self.name();
        if rows.is_empty() {
            context.warn(format_args!("{name} warns of the query, but its max_error_count keeps no message"));
        }
        let mut shown = Vec::new();
        for row in &rows {
            let [level, code, message] =
                [0, 1, 2].map(|at| String::from_utf8_lossy(bytes(row, at).unwrap_or_default()));
            // A note is about the plan or the syntax, and not about the values.
            if level == "Note" || shown.contains(&code) {
                continue;
            }
            let detail = if self.alias.is_some() { String::new() } else { format!(": {message:?}") };
            let is_cut = code.parse() == Ok(GROUP_CONCAT_CUT) && self.alias.is_none();
            let advice = if is_cut { "; start the query with \"set group_concat_max_len = 67108864;\"" } else { "" };
            context.warn(format_args!("{name} answers the query with MySQL warning {code}{detail}{advice}"));
            shown.push(code);
        }
        Ok(())
    }

    fn columns_error(&self, columns: usize, content: Content) -> Error {
        let wanted = match content {
            Content::Cells => "the key, and then the columns to join",
            Content::Value if columns > 2 => "two, key and content, unless the step is --map join",
            Content::Value => "two, key and content",
        };
        let (name, columns) = (self.name(), show_count(columns as u64, "column"));
        Error::input(format!("the query of {name} gives {columns}; it must give {wanted}"))
    }

    /// Turns an error of the client into one for the user. A tenant gets only a summary, because the details could
    /// reveal the server or the account.
    fn explain(&self, action: &str, error: &mysql::Error) -> Error {
        let detailed = |detail: &dyn Display, summary: &dyn Display, advice| {
            self.error(action, if self.alias.is_some() { summary } else { detail }, advice)
        };
        match (error, io_cause(error)) {
            _ if is_timeout(error) => self.error(
                action,
                format_args!("the server was silent for {:?}", self.address.read_timeout),
                "If the query is slow, allow longer with ?read-timeout=10m in the URL.",
            ),
            (mysql::Error::MySqlError(server_error), _) => {
                let advice = match server_error.code {
                    ACCESS_DENIED => "Check the user, and give the password in MYSQL_PWD or in the URL.",
                    UNKNOWN_COLUMN | UNKNOWN_TABLE => "Name the table with --query 'select KEY, CONTENT from TABLE'.",
                    _ => "",
                };
                detailed(server_error, &format_args!("MySQL error {}", server_error.code), advice)
            }
            (mysql::Error::DriverError(DriverError::CouldNotConnect(Some((_, cause, kind)))), _) => {
                detailed(cause, kind, "Check that the server is running, and listens on that host and port.")
            }
            (mysql::Error::DriverError(DriverError::TlsNotSupported), _) => {
                self.error(action, "the server does not offer TLS", "Check ssl-mode and ssl-ca in the URL.")
            }
            (
                mysql::Error::DriverError(
                    cause @ (DriverError::UnknownAuthPlugin(_)
                    | DriverError::CleartextPluginDisabled
                    | DriverError::OldMysqlPasswordDisabled),
                ),
                _,
            ) => detailed(
                &format_args!("the user's login method is not supported ({cause})"),
                &"the user's login method is not supported",
                "Name a user with caching_sha2_password, mysql_native_password, ed25519 or parsec.",
            ),
            (mysql::Error::DriverError(cause), _) => detailed(cause, &"the client and the server do not agree", ""),
            (_, Some(cause)) if cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
                detailed(cause, &"TLS failed", "Check ssl-mode and ssl-ca in the URL.")
            }
            (_, Some(cause)) if action == "query" => {
                detailed(&format_args!("the connection was lost: {cause}"), &"the connection was lost", "")
            }
            (_, Some(cause)) => detailed(cause, &cause.kind(), ""),
            (_, None) => detailed(error, &"its answer cannot be read", ""),
        }
    }

    /// Builds the error for a failed `action`. A tenant gets no advice, because only the operator could follow it.
    fn error(&self, action: &str, cause: impl Display, advice: &str) -> Error {
        let error = Error::io(action, self.name(), cause);
        if advice.is_empty() || self.alias.is_some() { error } else { error.with_line(advice) }
    }
}

/// Returns a value, or `None` for NULL. In the text protocol, all others arrive as bytes, including numbers and dates.
fn bytes(row: &Row, index: usize) -> Option<&[u8]> {
    match row.as_ref(index) {
        Some(Value::Bytes(bytes)) => Some(bytes),
        _ => None,
    }
}

fn io_cause(error: &mysql::Error) -> Option<&io::Error> {
    match error {
        mysql::Error::IoError(cause) => Some(cause),
        mysql::Error::CodecError(cause) => std::error::Error::source(cause)?.downcast_ref(),
        _ => None,
    }
}

fn is_timeout(error: &mysql::Error) -> bool {
    matches!(error, mysql::Error::DriverError(DriverError::ConnectTimeout))
        || io_cause(error).is_some_and(|cause| matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut))
}
