//! Follows the tutorial to its end, and any other page that builds a plugin. The commands and the plugin's source come
//! from the page itself.

#[path = "../../e2e/project/manual.rs"]
mod manual;

use self::manual::{Step, follow, pages, steps};
use super::project::build_variables;
use crate::support::{Folder, project_path};

#[test]
fn the_pages_that_build_a_plugin_work_as_written() {
    // `host plugin test` leaves its output in `TMPDIR` if the sample has a rejected record. A JavaScript component
    // differs with every build, so it would pile up in the shared code cache.
    let temporary = Folder::new();
    let mut variables = build_variables().to_vec();
    variables.extend(["TMPDIR", "XDG_CACHE_HOME"].map(|name| (name, temporary.path(".").into())));
    let (mut followed, mut faults) = (Vec::new(), Vec::new());
    for page in pages() {
        let steps = steps(&std::fs::read_to_string(&page).unwrap());
        if steps.iter().any(Step::needs_toolchain) {
            faults.extend(follow(&page, &steps, &variables));
            followed.push(page);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for page in ["docs/tutorial.md", "docs/writing-plugins.md", "docs/map-and-reduce-plugins.md"] {
        assert!(followed.contains(&project_path(page)), "{page} builds no plugin");
    }
}
