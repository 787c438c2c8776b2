//! The only module that prints, apart from clap's help. It escapes control characters, so that text from files and
//! plugins cannot control the terminal, and it hides the passwords that the user typed.

use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use signal_hook::consts::SIGPIPE;

use super::response::{Body, Response};
use crate::base::parallel::lock;
use crate::base::{Context, Error, Event, IoContext, Kind, Result, Total};
use crate::staging::Stream;

const FAILURE_STATUS: u8 = 1;
const USAGE_STATUS: u8 = 2;

/// The process's standard output and error, and the context whose events they show.
#[derive(Clone)]
pub struct Terminal {
    stderr: Arc<Stderr>,
    context: Context,
    wants_json: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new() -> Self {
        let stderr = Arc::new(Stderr::default());
        let listener = Arc::clone(&stderr);
        Self { stderr, context: Context::new(move |event| listener.show(event)), wants_json: Arc::default() }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Sets whether a command that fails without a response also prints its error as JSON.
    pub fn set_json(&self, wants_json: bool) {
        self.wants_json.store(wants_json, Ordering::Relaxed);
    }

    /// Returns standard output as a stream for a job's records.
    pub fn record_stream(&self) -> Result<RecordStream> {
        // The standard library's handle would search every block for its last line feed, and hold back the rest.
        let file = File::from(std::io::stdout().as_fd().try_clone_to_owned().io_context("open", "standard output")?);
        // The records may reach the screen through a pipe too, and a bar would be drawn over them.
        self.stderr.hides_bar.store(!file.metadata().is_ok_and(|found| found.is_file()), Ordering::Relaxed);
        let (is_terminal, context) = (file.is_terminal(), self.context.clone());
        Ok(RecordStream { file, is_terminal, has_bytes: AtomicBool::new(false), context })
    }

    /// Prints a line to standard output before the command has ended.
    pub fn print_line(&self, line: &str) -> Result<()> {
        self.print(Response::text(line))
    }

    /// Prints the command's response or error, and returns the exit status. If the command is being aborted, the abort
    /// reports the error and ends the process.
    pub fn finish(&self, result: Result<Response>) -> ExitCode {
        // Only one thread may print JSON or an error. Plain text stays open to an abort, since its reader may stall.
        if !matches!(result, Ok(Response { stdout: None | Some(Body::Text(_)), result: Ok(()), .. })) {
            self.context.forbid_abort();
        }
        let printed = match result {
            Ok(response) => self.print(response),
            Err(error) => Err(self.print_failure_as_json(error)),
        };
        printed.map_or_else(|error| ExitCode::from(self.print_error(&error)), |()| ExitCode::SUCCESS)
    }

    /// Prints why the command line cannot be parsed, and returns the exit status. Clap does not print the message
    /// itself, since it may repeat an argument that contains a password or control characters.
    pub fn report_usage_error(&self, error: &clap::Error) -> ExitCode {
        self.stderr.write_line(self.context.hide_secrets(error).trim_end());
        ExitCode::from(USAGE_STATUS)
    }

    /// Aborts a blocked command and exits the process, unless the command has begun to publish, or to print JSON
    /// or an error.
    pub fn abort(&self) {
        self.context.abort(|error| {
            let status = self.print_error(&self.print_failure_as_json(error));
            signal_hook::low_level::exit(status.into());
        });
    }

    fn print(&self, response: Response) -> Result<()> {
        let written = match response.stdout {
            Some(Body::Text(text)) => write_stdout(&escape_controls(&self.context.hide_secrets(text))),
            Some(Body::Json(json)) => self.print_json(&json),
            None => Ok(()),
        };
        if let Some(message) = response.stderr {
            self.stderr.write_line(&self.context.hide_secrets(message));
        }
        // The command's own error decides the exit status, and a failure to print must not hide it.
        if let (Err(unwritten), Err(_)) = (&written, &response.result) {
            self.print_error(unwritten);
        }
        response.result.and(written)
    }

    /// Prints `json`. Secrets are hidden in each of its strings separately, so that it stays valid.
    fn print_json(&self, json: &str) -> Result<()> {
        static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).unwrap());
        if !self.context.has_secrets() {
            return write_stdout(json);
        }
        write_stdout(&STRING.replace_all(json, |literal: &Captures| {
            let text: String = serde_json::from_str(&literal[0]).unwrap_or_default();
            Value::from(self.context.hide_secrets(text)).to_string()
        }))
    }

    /// Prints `error` to standard output if JSON was requested, and returns it.
    fn print_failure_as_json(&self, error: Error) -> Error {
        if self.wants_json.load(Ordering::Relaxed) {
            let (reported, warnings) = (self.context.for_report(error.clone()), self.context.warnings());
            let failure = json!({ "outcome": "failed", "error": reported, "warnings": warnings });
            // If standard output is broken, the line on standard error still reports the failure.
            drop(self.print_json(&format!("{failure:#}")));
        }
        error
    }

    /// Prints `error` to standard error, and returns its exit status.
    fn print_error(&self, error: &Error) -> u8 {
        self.stderr.write_line(&format!("error: {}", self.context.hide_secrets(error)));
        if error.kind == Kind::Usage { USAGE_STATUS } else { FAILURE_STATUS }
    }
}

/// Standard output as the destination of a job's records, with `-o -`. They are escaped only if it is a terminal.
pub struct RecordStream {
    file: File,
    is_terminal: bool,
    has_bytes: AtomicBool,
    context: Context,
}

impl RecordStream {
    /// Whether anything may have been written.
    pub fn has_bytes(&self) -> bool {
        self.has_bytes.load(Ordering::Relaxed)
    }
}

impl Stream for RecordStream {
    fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// If the reader has closed the pipe, this cleans up and ends the process by SIGPIPE, without a message. Returning
    /// an error would not do, since another thread may be waiting for piped input.
    fn write(&self, bytes: &[u8]) -> Result<()> {
        self.has_bytes.fetch_or(!bytes.is_empty(), Ordering::Relaxed);
        let escaped = self.is_terminal.then(|| escape_records(bytes));
        let written = (&self.file).write_all(escaped.as_ref().map_or(bytes, String::as_bytes));
        if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            self.context.abort(|_| drop(signal_hook::low_level::emulate_default_handler(SIGPIPE)));
        }
        written.io_context("write to", "standard output")
    }
}

/// Standard error and its progress bar, which is suspended while a message is written.
#[derive(Default)]
struct Stderr {
    bar: Mutex<Option<ProgressBar>>,
    hides_bar: AtomicBool,
}

impl Stderr {
    fn show(&self, event: Event) {
        match event {
            Event::Note(message) => self.write_line(&format!("note: {message}")),
            Event::Warning(message) => self.write_line(&format!("warning: {message}")),
            Event::Log(line) => self.write_line(line),
            Event::ProgressStarted { .. } if self.hides_bar.load(Ordering::Relaxed) => {}
            Event::ProgressStarted { label, total } => *lock(&self.bar) = progress_bar(label, total),
            Event::ProgressAdvanced(amount) => lock(&self.bar).iter().for_each(|bar| bar.inc(amount)),
            Event::ProgressEnded => *lock(&self.bar) = None,
        }
    }

    fn write_line(&self, message: &str) {
        let line = escape_controls(message) + "\n";
        // If standard error is closed, there is nowhere to report that.
        let write = || drop(std::io::stderr().write_all(line.as_bytes()));
        match &*lock(&self.bar) {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

/// Returns a progress bar, or `None` if standard error is not a terminal.
fn progress_bar(label: &'static str, total: Total) -> Option<ProgressBar> {
    let (len, template) = match total {
        Total::Bytes(0) => (0, "{msg} {spinner} {binary_bytes}, {binary_bytes_per_sec}"),
        Total::Bytes(bytes) => {
            (bytes, "{msg} {wide_bar} {binary_bytes}/{binary_total_bytes}, {binary_bytes_per_sec}, {eta} left")
        }
        Total::Tasks(tasks) => (tasks, "{msg} {wide_bar} {pos}/{len} tasks, {elapsed}"),
    };
    let bar = Some(ProgressBar::new(len)).filter(|bar| !bar.is_hidden())?;
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    Some(bar)
}

/// Writes `text` and a line feed. It is not an error if the reader has closed the pipe, as `head` does.
fn write_stdout(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.io_context("write to", "standard output"),
    }
}

/// Escapes control characters, other than the carriage return of a line break, and the bytes that are not UTF-8.
fn escape_records(bytes: &[u8]) -> String {
    let escape = |part: std::str::Utf8Chunk| {
        escape_controls(&part.valid().replace("\r\n", "\n")) + &part.invalid().escape_ascii().to_string()
    };
    bytes.utf8_chunks().map(escape).collect()
}

/// Escapes every control character except tab and line feed, so that no escape sequence takes effect. Also escapes the
/// Unicode bidirectional controls that reorder text.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (character.is_control() && !matches!(character, '\n' | '\t')) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
