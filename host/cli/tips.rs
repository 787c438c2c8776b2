//! Adds advice to clap's errors, for the mistakes that its own suggestions do not cover.

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::command_name;

/// Flags that other tools have and `host run` lacks, with what to write instead. Clap compares only spellings, so it
/// would offer `--limit` for `--delimiter`.
const FOREIGN_FLAGS: [(&[&str], &str); 12] = [
    (&["-i", "--input"], "name the input files without a flag"),
    (&["-d", "--delimiter", "--delim", "--sep"], "use '--separator CHAR'"),
    (&["--input-format", "--from"], "use '--format FORMAT'"),
    (&["--join"], "use '--map join --knowledge FILE --lookup FIELD'"),
    (&["--filter"], "use '--where EXPR'"),
    (&["--group-by", "--groupby", "--group"], "use '--key FIELDS' with '--reduce'"),
    (&["--distinct", "--unique", "--dedup"], "use '--reduce distinct'"),
    (&["--sort", "--sort-by"], "use '--order-by LIST'"),
    (&["--output-format", "--to"], "a plugin chooses the output's format, as in '--plugin parquet'"),
    (&["--partition-by", "--partition"], "use '--plugin partition -D partition.by=FIELD'"),
    (&["--overwrite", "--replace"], "use '--if-exists replace', which deletes the output's old data"),
    (&["--append"], "use '--if-exists append'"),
];

/// Returns `error` with a tip, if there is one for it. `command` is the one whose arguments could not be parsed.
pub fn add_tip(mut error: clap::Error, command: &clap::Command) -> clap::Error {
    let tip = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) if command.get_name() == "run" => {
            FOREIGN_FLAGS.iter().find(|(flags, _)| flags.contains(&flag.as_str())).map(|(_, tip)| (*tip).to_owned())
        }
        (ErrorKind::InvalidSubcommand, _) if error.get(ContextKind::SuggestedSubcommand).is_none() => {
            list_subcommands(command)
        }
        _ => None,
    };
    if let Some(tip) = tip {
        // Clap's usage line would show the flag that it has guessed.
        error.remove(ContextKind::Usage);
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn list_subcommands(command: &clap::Command) -> Option<String> {
    let names = Vec::from_iter(command.get_subcommands().map(clap::Command::get_name));
    let list = format!("the commands are {}", names.join(", "));
    if names.contains(&"run") {
        return Some(format!("{list}; a job starts with '{} run'", command_name()));
    }
    (!names.is_empty()).then_some(list)
}
