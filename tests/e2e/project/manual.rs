//! Finds the examples in the manual's pages, and follows them as a reader would. `tests/full` shares this module.
//!
//! The line that opens a fenced block says what to do with it. GitHub shows none of that line.
//!
//! | Opening line | The block holds |
//! |---|---|
//! | `console` | Commands, which start with `$ ` and continue after `\`. What each prints is shown below it. |
//! | `console toolchain` | The same, but only `tests/run-full` runs this block and the rest of its page. |
//! | `LANGUAGE file=PATH` | The content of a file that the reader is told to write. |
//!
//! A page may leave out the first and the last lines that a command prints. It puts `…` for a part of a line that
//! varies, such as a time. A command must succeed, unless one of its lines starts with `error:`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Folder, HOST, project_path, read_tree, run};

/// One thing that a page tells its reader to do.
#[derive(Debug, PartialEq)]
pub enum Step {
    Write { path: String, content: String },
    Run { command: String, shown: String, needs_toolchain: bool },
}

impl Step {
    pub fn needs_toolchain(&self) -> bool {
        matches!(self, Self::Run { needs_toolchain: true, .. })
    }
}

/// Returns the paths of the manual's pages and of the README.
pub fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = manual.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
    pages.push(project_path("README.md"));
    pages
}

/// Returns the fenced blocks in the text of a page. Each is the rest of its opening line, and its content.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let mut lines = page.lines();
    while let Some(opening) = lines.find_map(|line| line.trim_start().strip_prefix("```")) {
        let block = lines.by_ref().take_while(|line| line.trim() != "```");
        blocks.push((opening.to_owned(), block.flat_map(|line| [line, "\n"]).collect()));
    }
    blocks
}

/// Returns the steps in the text of a page, in order.
pub fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for (opening, content) in blocks(page) {
        match opening.split_whitespace().collect::<Vec<_>>()[..] {
            ["console"] => steps.extend(commands(&content, false)),
            ["console", "toolchain"] => steps.extend(commands(&content, true)),
            [_, attribute] if attribute.starts_with("file=") => {
                steps.push(Step::Write { path: attribute["file=".len()..].to_owned(), content });
            }
            [] | [_] => {}
            _ => panic!("a block that opens with `{opening}` would not be tested"),
        }
    }
    steps
}

fn commands(block: &str, needs_toolchain: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in block.replace("\\\n", " ").lines().map(str::trim_start) {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step::Run { command: command.to_owned(), shown: String::new(), needs_toolchain });
        } else if let Some(Step::Run { shown, .. }) = steps.last_mut() {
            shown.extend([line, "\n"]);
        } else {
            panic!("a console block starts with `{line}`, which is not a command");
        }
    }
    steps
}

/// Whether `shown` is a run of whole lines of `printed`, where `…` matches any text within a line. Spacing is ignored,
/// because `ls` prints columns only on a terminal.
pub fn is_excerpt(shown: &str, printed: &str) -> bool {
    let words: Vec<_> = shown.split_whitespace().map(|word| regex::escape(word).replace('…', ".*")).collect();
    words.is_empty() || Regex::new(&format!(r"(?m)^\s*{}\s*$", words.join(r"\s+"))).unwrap().is_match(printed)
}

pub fn folder_with_examples() -> Folder {
    let folder = Folder::new();
    for (name, content) in read_tree(&project_path("examples")) {
        folder.write(&format!("examples/{name}"), content);
    }
    folder
}

/// Takes the `steps` of `page` in a new directory that holds the examples, with `variables` added to the environment.
/// Returns a report for each command that does not do what the page shows.
pub fn follow(page: &Path, steps: &[Step], variables: &[(&str, OsString)]) -> Vec<String> {
    let search_path = format!("{}:{}", Path::new(HOST).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let folder = folder_with_examples();
    let mut faults = Vec::new();
    for step in steps {
        match step {
            Step::Write { path, content } => {
                folder.write(path, content);
            }
            Step::Run { command, shown, .. } => {
                let mut shell = folder.program("sh");
                shell.env("PATH", &search_path).env("LC_ALL", "C").envs(variables.iter().cloned());
                let ran = run(shell.args(["-c", &format!("exec 2>&1; {command}")]));
                let should_fail = shown.lines().any(|line| line.starts_with("error:"));
                let has_right_status = matches!((ran.code, should_fail), (Some(0), false) | (Some(1 | 2), true));
                if !has_right_status || !is_excerpt(shown, &ran.stdout) {
                    let (page, code, printed) = (page.display(), ran.code, ran.stdout);
                    faults.push(format!(
                        "{page}: `{command}` exits with {code:?}, and prints:\n{printed}The page has:\n{shown}"
                    ));
                }
            }
        }
    }
    faults
}
