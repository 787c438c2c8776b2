//! Tests that the commands in the README and the manual print what is shown, and that links lead to existing files.

mod help;
mod layers;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, HOST, project_path, read_tree, run};

/// Returns the paths of the manual's pages and of the README.
fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = manual.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
    pages.push(project_path("README.md"));
    pages
}

/// Returns the commands in a page's `console` blocks, which are the lines that start with `$ `. Each is paired with the
/// output that is shown below it.
fn commands(page: &str) -> Vec<(String, String)> {
    let mut commands: Vec<(String, String)> = Vec::new();
    let mut is_in_block = false;
    for line in page.replace("\\\n", " ").lines().map(str::trim_start) {
        if line.starts_with("```") {
            is_in_block = line == "```console";
        } else if let Some(command) = line.strip_prefix("$ ").filter(|_| is_in_block) {
            commands.push((command.to_owned(), String::new()));
        } else if let Some((_, shown)) = commands.last_mut().filter(|_| is_in_block) {
            shown.extend([line, "\n"]);
        }
    }
    commands
}

/// Whether `shown` is a run of whole lines of `printed`, since a page may leave out those before and after. Spacing is
/// ignored, because `ls` prints columns only on a terminal.
fn is_excerpt(shown: &str, printed: &str) -> bool {
    let lines: Vec<&str> = printed.lines().collect();
    let is_shown = |run: &[&str]| run.iter().flat_map(|line| line.split_whitespace()).eq(shown.split_whitespace());
    (0..=lines.len()).any(|end| (0..=end).any(|start| is_shown(&lines[start..end])))
}

fn folder_with_examples() -> Folder {
    let folder = Folder::new();
    for (name, content) in read_tree(&project_path("examples")) {
        folder.write(&format!("examples/{name}"), content);
    }
    folder
}

/// Each page's commands run in order, in a separate directory for that page.
#[test]
fn the_commands_in_console_blocks_print_what_is_shown() {
    let path = format!("{}:{}", Path::new(HOST).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let (mut compared, mut faults) = (0, Vec::new());
    for page in pages() {
        let folder = folder_with_examples();
        for (command, shown) in commands(&fs::read_to_string(&page).unwrap()) {
            let script = format!("exec 2>&1; {command}");
            let ran = run(folder.program("sh").args(["-c", &script]).env("PATH", &path).env("LC_ALL", "C"));
            let fails = shown.lines().any(|line| line.starts_with("error:"));
            if !matches!((ran.code, fails), (Some(0), false) | (Some(1 | 2), true)) || !is_excerpt(&shown, &ran.stdout)
            {
                let (page, code, printed) = (page.display(), ran.code, ran.stdout);
                faults.push(format!(
                    "{page}: `{command}` exits with {code:?}, and prints:\n{printed}The page has:\n{shown}"
                ));
            }
            compared += shown.lines().count();
        }
    }
    assert!(compared > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn output_that_differs_from_a_page_is_found() {
    let printed = "note: a\nnote: b c\n";
    for shown in ["", "note: a\n", "note: b c\n", "note:  a  note: b c\n"] {
        assert!(is_excerpt(shown, printed), "{shown}");
    }
    for shown in ["note: x\n", "b c\n", "note: a\nnote: b\n", "note: a\nnote: b c\nnote: d\n"] {
        assert!(!is_excerpt(shown, printed), "{shown}");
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
fn links_lead_to_files_and_the_readme_lists_every_page() {
    let link = regex::Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    let readme = fs::read_to_string(project_path("README.md")).unwrap();
    let mut faults = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            if !page.with_file_name(&found[1]).exists() {
                faults.push(format!("{} links to {}, which does not exist", page.display(), &found[1]));
            }
        }
        let name = page.file_name().unwrap().to_str().unwrap();
        if name != "README.md" && !readme.contains(&format!("(docs/{name})")) {
            faults.push(format!("the README does not list {name}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
