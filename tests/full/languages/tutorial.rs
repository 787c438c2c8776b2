//! Follows the tutorial to its end, and any other page that builds a plugin. The commands and the plugin's source come
//! from the page itself.

#[path = "../../e2e/project/manual.rs"]
mod manual;

use std::path::PathBuf;

use self::manual::{Step, follow, pages, steps};
use crate::support::{Folder, project_path};

#[test]
fn the_pages_that_build_a_plugin_work_as_written() {
    let cache = PathBuf::from(std::env::var_os("OUTFORM_TEST_BUILD_CACHE").expect("run this by tests/run-full"));
    // `host plugin test` leaves its output in `TMPDIR` if the sample has a rejected record.
    let temporary = Folder::new();
    let variables = [("CARGO_TARGET_DIR", &*cache.join("cargo")), ("TMPDIR", &*temporary.path("."))];
    let (mut followed, mut faults) = (Vec::new(), Vec::new());
    for page in pages() {
        let steps = steps(&std::fs::read_to_string(&page).unwrap());
        if steps.iter().any(Step::needs_toolchain) {
            faults.extend(follow(&page, &steps, &variables));
            followed.push(page);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(followed.contains(&project_path("docs/tutorial.md")));
}
