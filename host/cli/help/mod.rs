//! The parts of the help that are not the doc comments of flags: the summaries of `-h`, and the examples.
//!
//! They are the text files beside this one. In those, a line that starts with `$ ` is a command, which
//! `tests/e2e/project/help.rs` runs, and the word `host` always means this program. Lines must fit 80 columns even with
//! the program's longer name, since clap would wrap a command so that it no longer runs.

use clap::builder::{StyledStr, Styles};
use clap::{Arg, ArgAction};

use super::command_name;
use crate::job::GENERAL_HEADING;

/// Expands to the text of the file `NAME.txt`, ready for clap.
macro_rules! text {
    ($name:literal) => {
        $crate::cli::help::styled(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/host/cli/help/", $name, ".txt")))
    };
}
pub(super) use text;

/// Returns `text` with the name by which this program was called, and with its headings in the style of clap's own.
pub fn styled(text: &str) -> StyledStr {
    let style = *Styles::default().get_header();
    let text = text.replace("host ", &format!("{} ", command_name()));
    let lines = text.lines().map(|line| {
        let is_heading = line.ends_with(':') && !line.starts_with(' ');
        if is_heading { format!("{style}{line}{style:#}") } else { line.to_owned() }
    });
    Vec::from_iter(lines).join("\n").into()
}

/// Leaves `flag` out of `-h` if `--help` lists it under a heading. Shells still complete it.
pub fn hide_if_grouped(flag: Arg) -> Arg {
    if flag.get_help_heading().is_some() { flag.hide_short_help(true) } else { flag }
}

/// Returns the help flag of `host run`. Clap's own would stand alone under a heading, above the steps.
pub fn run_flag() -> Arg {
    let flag = Arg::new("help").short('h').long("help").action(ArgAction::Help).help_heading(GENERAL_HEADING);
    flag.help("Print the common flags with -h, or all flags with --help").hide_short_help(true)
}
