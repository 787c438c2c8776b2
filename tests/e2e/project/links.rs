//! Tests that the links in the documentation lead to files and headings that exist.

use std::fs;
use std::path::Path;

use regex::Regex;

use super::manual::pages;
use crate::support::{Folder, project_path};

/// Returns the lines of a page that are outside its fenced blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    let mut is_in_block = false;
    page.lines().filter(move |line| {
        let is_fence = line.trim_start().starts_with("```");
        is_in_block ^= is_fence;
        !is_in_block && !is_fence
    })
}

/// Returns the anchors that GitHub gives to a page's headings. It takes a heading's visible text in lower case, drops
/// all punctuation but `-` and `_`, and turns each space into `-`. A repeated anchor gets `-1`, `-2` and so on.
fn anchors(page: &str) -> Vec<String> {
    let heading = Regex::new(r"^#{1,6} +(.*?) *$").unwrap();
    let dropped = Regex::new(r"\]\([^)]*\)|[^\w\- ]").unwrap();
    let mut anchors = Vec::new();
    for found in prose(page).filter_map(|line| heading.captures(line)) {
        let base = dropped.replace_all(&found[1], "").to_lowercase().replace(' ', "-");
        let mut candidates = std::iter::once(base.clone()).chain((1..).map(|number| format!("{base}-{number}")));
        let anchor = candidates.find(|candidate| !anchors.contains(candidate)).unwrap();
        anchors.push(anchor);
    }
    anchors
}

/// Returns the targets of the relative links in `page` that lead to no file, or to no heading of that file.
fn broken_links(page: &Path) -> Vec<String> {
    let link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    let is_broken = |target: &String| {
        let (file, anchor) = target.split_once('#').map_or((&target[..], None), |(file, anchor)| (file, Some(anchor)));
        let path = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        match anchor {
            None => !path.exists(),
            Some(anchor) => !fs::read_to_string(path).is_ok_and(|text| anchors(&text).iter().any(|it| it == anchor)),
        }
    };
    let text = fs::read_to_string(page).unwrap();
    let targets = prose(&text).flat_map(|line| link.captures_iter(line)).map(|found| found[1].to_owned());
    targets.filter(is_broken).collect()
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut faults = Vec::new();
    for page in pages().into_iter().chain(["ARCHITECTURE.md", "examples/README.md"].map(project_path)) {
        let report = |target| format!("{} links to {target}, which does not exist", page.display());
        faults.extend(broken_links(&page).into_iter().map(report));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(project_path("README.md")).unwrap();
    let names = pages().into_iter().map(|page| page.file_name().unwrap().to_str().unwrap().to_owned());
    let unlisted: Vec<_> =
        names.filter(|name| name != "README.md" && !readme.contains(&format!("(docs/{name})"))).collect();
    assert!(unlisted.is_empty(), "the README does not list {unlisted:?}");
}

#[test]
fn anchors_follow_githubs_rules() {
    let page = "# A tenant's job\n## `--where` and `_SUCCESS`\n```sh\n# a comment\n```\n### CSV/JSON, été\n\
        ## See [types](types.md)\n## Limits\n## Limits\n#hashtag\n";
    let expected = ["a-tenants-job", "--where-and-_success", "csvjson-été", "see-types", "limits", "limits-1"];
    assert_eq!(anchors(page), expected);
}

#[test]
fn a_link_to_a_missing_file_or_heading_is_found() {
    let folder = Folder::new();
    folder.write("b.md", "# There\n").write(
        "a.md",
        "# Here\n[1](b.md) [2](b.md#there) [3](#here) [4](https://example.com/#x)\n```\n[5](code.md)\n```\n\
        [6](c.md) [7](b.md#here) [8](#there) [9](c.md#here)\n",
    );
    assert_eq!(broken_links(&folder.path("a.md")), ["c.md", "b.md#here", "#there", "c.md#here"]);
}
