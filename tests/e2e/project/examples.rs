//! Tests that the commands in the README and the manual print what is shown.

use std::fs;
use std::path::Path;

use super::manual::{Step, blocks, folder_with_examples, follow, is_excerpt, pages, steps};
use crate::support::{Folder, project_path};

/// A page is followed up to its first step that needs a toolchain. `tests/full` follows such a page to its end.
#[test]
fn the_commands_in_console_blocks_print_what_is_shown() {
    let (mut followed, mut faults) = (0, Vec::new());
    for page in pages() {
        let mut steps = steps(&fs::read_to_string(&page).unwrap());
        steps.truncate(steps.iter().position(Step::needs_toolchain).unwrap_or(steps.len()));
        followed += steps.len();
        faults.extend(follow(&page, &steps, &[]));
    }
    assert!(followed > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

/// `tests/full` builds and runs the starter projects, and the code that a page tells its reader to write to a file. The
/// plugin guides may show no other code.
#[test]
fn the_code_that_a_plugin_guide_does_not_build_is_from_a_starter_project() {
    for (page, arguments, source) in [
        ("docs/writing-plugins.md", "by-status --lang python", "by-status/plugin.py"),
        ("docs/map-and-reduce-plugins.md", "requests --role reducer", "requests/src/lib.rs"),
    ] {
        let folder = Folder::new();
        folder.host(&format!("plugin new {arguments}")).succeeds();
        let mut quoted = blocks(&fs::read_to_string(project_path(page)).unwrap());
        quoted.retain(|(opening, _)| ["rust", "python", "js", "c"].contains(&opening.as_str()));
        assert!(!quoted.is_empty(), "{page} no longer quotes {source}");
        for (_, code) in quoted {
            assert!(folder.text(source).contains(&code), "{page} has code that is not in {source}:\n{code}");
        }
    }
}

#[test]
fn the_readmes_first_job_enriches_the_example_log() {
    let readme = fs::read_to_string(project_path("README.md")).unwrap();
    let line = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let folder = folder_with_examples();
    folder.host(line).succeeds();
    assert_eq!(folder.names("flow"), ["enhancelog/enhanced.log", "tocrawl/tocrawl.log"]);
    let lines = |path| folder.tree(path).into_values().flatten().filter(|&byte| byte == b'\n').count();
    assert_eq!(lines("flow"), lines("examples/logs"));
}

#[test]
fn a_page_gives_its_files_and_commands_in_order() {
    let page = "```sh\n$ no\n```\n```rust file=a/b.rs\n  x \\\n```\n```console\n$ one \\\n1\nout\n$ two\n```\n\
        ```console toolchain\n$ make\n```\n";
    let run = |command: &str, shown: &str, needs_toolchain| Step::Run {
        command: command.into(),
        shown: shown.into(),
        needs_toolchain,
    };
    let write = Step::Write { path: "a/b.rs".into(), content: "  x \\\n".into() };
    assert_eq!(steps(page), [write, run("one  1", "out\n", false), run("two", "", false), run("make", "", true)]);
}

#[test]
fn a_command_with_the_wrong_output_or_status_is_reported() {
    let faults = |block: &str| follow(Path::new("page.md"), &steps(&format!("```console\n{block}\n```\n")), &[]).len();
    for right in ["$ echo a\na", "$ echo error: a; false\nerror: a"] {
        assert_eq!(faults(right), 0, "{right}");
    }
    for wrong in ["$ echo a\nb", "$ echo a; false\na", "$ echo error: a\nerror: a"] {
        assert_eq!(faults(wrong), 1, "{wrong}");
    }
}

#[test]
fn output_that_differs_from_a_page_is_found() {
    let printed = "note: a\nnote: b c\n";
    for shown in ["", "note: a\n", "note: b c\n", "note:  a  note: b c\n", "note: a\nnote: … c\n", "no… c\n"] {
        assert!(is_excerpt(shown, printed), "{shown}");
    }
    for shown in ["note: x\n", "b c\n", "note: a\nnote: b\n", "note: a\nnote: b c\nnote: d\n", "note: .\n"] {
        assert!(!is_excerpt(shown, printed), "{shown}");
    }
    for shown in ["note: … d\n", "note: a…c\n"] {
        assert!(!is_excerpt(shown, printed), "{shown}");
    }
}
