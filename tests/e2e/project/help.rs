//! Tests that `-h` fits a screen, that `--help` lists every flag, and that the examples in both run as written.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::{Folder, HOST, run};

const SCREEN_COLUMNS: usize = 80;
const SCREEN_LINES: usize = 24;

/// The files that the examples take to exist.
const SAMPLES: [(&str, &str); 6] = [
    (
        "orders.csv",
        "id,day,customer,country,total\n1,2026-09-28,c1,CA,19.90\n2,2026-09-28,c2,FR,250.00\n3,2026-09-29,c1,CA,5.10\n",
    ),
    ("customers.csv", "customer,name\nc1,Ann\nc2,Bob\n"),
    (
        "events.jsonl",
        r#"{"ts":"2026-09-29T22:14:03Z","type":"view","user":{"name":"ann"}}
{"ts":"2026-09-29T22:14:09Z","type":"click","user":{"name":"bob"}}
"#,
    ),
    (
        "access.log",
        r#"192.0.2.1 - - [29/Sep/2026:22:14:03 +0000] "GET / HTTP/1.1" 200 5 "-" "curl"
192.0.2.1 - - [30/Sep/2026:08:00:00 +0000] "GET /a HTTP/1.1" 200 7 "-" "curl"
192.0.2.2 - - [30/Sep/2026:08:00:01 +0000] "GET /a HTTP/1.1" 200 7 "-" "curl"
"#,
    ),
    ("tenants/acme/in.tsv", "ann\t70\n"),
    ("tenants/acme/jobs/copy.toml", "input = ['../in.tsv']\noutput = '../out'\n"),
];

/// Returns what `program` prints for the arguments in `line` on a terminal of the usual width.
fn help_of(program: impl AsRef<Path>, line: &str) -> String {
    let folder = Folder::new();
    let mut command = folder.program(program.as_ref());
    command.args(line.split_whitespace()).env("COLUMNS", SCREEN_COLUMNS.to_string()).env_remove("CLICOLOR_FORCE");
    run(&mut command).succeeds().stdout.clone()
}

fn help(line: &str) -> String {
    help_of(HOST, line)
}

/// Returns `command` and all the commands below it that its help lists. The program itself is the empty command.
fn commands(command: &str) -> Vec<String> {
    let text = help(&format!("{command} -h"));
    let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names.filter(|name| !matches!(*name, "" | "help"));
    let below = below.flat_map(|name| commands(format!("{command} {name}").trim_start()));
    [command.to_owned()].into_iter().chain(below).collect()
}

/// Returns the first group of each match of `pattern`.
fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Returns the long flags that have an entry of their own in the `--help` of `command`.
fn listed_flags(command: &str) -> BTreeSet<String> {
    found(r"(?m)^  (?:-\w, | {4})(--[a-z-]+)", &help(&format!("{command} --help")))
}

#[test]
fn every_short_help_fits_a_screen() {
    let commands = commands("");
    assert!(commands.iter().any(|command| command == "plugin test"), "{commands:?}");
    for command in commands {
        let text = help(&format!("{command} -h"));
        assert!(text.lines().count() <= SCREEN_LINES, "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= SCREEN_COLUMNS), "{text}");
    }
}

#[test]
fn the_short_help_of_run_has_the_usage_an_example_and_a_pointer() {
    let text = help("run -h");
    for part in ["Usage: host run [OPTIONS] [INPUT]...", "--output", "--plugin", "$ host run", "`host run --help`"] {
        assert!(text.contains(part), "{part} is not in:\n{text}");
    }
}

/// The scripts are made from the parser's own flags, hidden or not, so each is a list that does not depend on the help.
#[test]
fn the_long_help_lists_exactly_the_flags_that_shells_complete() {
    let script = help("completions bash");
    assert!(!script.contains("host,worker)") && script.contains("host,verify)"));
    for command in commands("") {
        let name = format!("host {command}").split_whitespace().collect::<Vec<_>>().join("__(?:subcmd__)?");
        let options = found(&format!(r#"(?m)^ +{name}\)\s+opts="(.*)""#), &script).pop_first().expect(&name);
        assert_eq!(listed_flags(&command), found("(--[a-z-]+)", &options), "{command}");
    }
    let flags = listed_flags("run");
    assert!(flags.contains("--max-fan-out"));
    for (shell, prefix) in [("zsh", "--"), ("fish", "-l ")] {
        let script = help(&format!("completions {shell}"));
        assert!(flags.iter().all(|flag| script.contains(&flag.replacen("--", prefix, 1))), "{shell}");
    }
}

#[test]
fn the_help_of_run_mentions_only_flags_that_exist() {
    let mentioned = found(r"[\s'`](--[a-z]+(?:-[a-z]+)*)", &(help("run -h") + &help("run --help")));
    assert_eq!(mentioned, listed_flags("run"));
}

#[test]
fn the_long_help_of_run_groups_the_flags_by_step() {
    let text = help("run --help");
    let steps = ["format", "map", "where", "reduce", "order-by", "plugin", "if-exists"];
    let places = (1..).zip(steps).flat_map(|(step, flag)| [format!("\nStep {step}. "), format!("\n      --{flag} <")]);
    assert!(places.map(|place| text.find(&place).expect(&place)).is_sorted(), "{text}");
}

/// Runs the commands in a help text, in order and in a new directory. Returns the directory and all that they printed.
/// The lines below a `cat FILE` are the content of that file.
fn run_examples(text: &str) -> (Folder, String) {
    let (folder, mut printed) = (Folder::new(), String::new());
    for (path, content) in SAMPLES {
        folder.write(path, content);
    }
    let path = format!("{}:{}", Path::new(HOST).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let text = text.replace("\\\n", "");
    for example in Regex::new(r"(?m)^ +\$ ").unwrap().split(&text).skip(1) {
        let (command, below) = example.split_once('\n').unwrap();
        let shown = below.lines().take_while(|line| line.is_empty() || line.starts_with("    "));
        let shown = Vec::from_iter(shown.map(str::trim)).join("\n");
        match command.strip_prefix("cat ").filter(|file| !file.contains(' ')) {
            Some(file) => _ = folder.write(file, shown),
            // Any other line there is the rest of a command that clap has wrapped.
            None => assert_eq!(shown.trim(), "", "{command}"),
        }
        let ran = run(folder.program("bash").args(["-e", "-o", "pipefail", "-c", command]).env("PATH", &path));
        assert!(ran.code == Some(0) && !ran.stderr.contains("warning:"), "{command}: {ran:?}");
        printed += &ran.stdout;
    }
    (folder, printed)
}

#[test]
fn every_command_has_examples_that_run_without_a_warning() {
    for command in commands("") {
        let text = help(&format!("{command} --help"));
        assert!(text.contains("\n    $ "), "{text}");
        run_examples(&text);
    }
}

#[test]
fn the_examples_of_run_do_what_they_say() {
    assert_eq!(run_examples(&help("run -h")).0.names("large"), ["part-m-00000.parquet"]);

    let (folder, printed) = run_examples(&help("run --help"));
    assert!(printed.starts_with("ts,name\n2026-09-29T22:14:09Z,bob\n/a\t2\n/\t1\n"), "{printed:?}");
    assert!(folder.read("orders/part-m-00000.parquet").starts_with(b"PAR1"));
    assert!(folder.text("joined/part-m-00000").contains("2,2026-09-28,c2,FR,250.00,Bob\n"));
    assert_eq!(folder.text("totals/part-r-00000"), "country\torders\trevenue\nCA\t2\t25\nFR\t1\t250\n");
    assert_eq!(folder.text("unique/part-r-00000"), folder.text("access.log"));
    assert!(matches!(&folder.names("parts")[..], [name] if name.ends_with(".gz")));
    let directories = |output| found("(?m)^(.*)/", &folder.names(output).join("\n")).into_iter().collect::<Vec<_>>();
    assert_eq!(directories("lake"), ["day=2026-09-29", "day=2026-09-30"]);
    assert_eq!(directories("by-country"), ["country=CA", "country=FR"]);
}

#[test]
fn under_the_name_outform_the_help_says_so_and_no_example_is_wrapped() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(HOST, folder.path("outform")).unwrap();
    for line in commands("").iter().flat_map(|command| [format!("{command} -h"), format!("{command} --help")]) {
        assert_eq!(help_of(folder.path("outform"), &line), help(&line).replace("host ", "outform "));
    }
}
