//! Tests of the limit on the directories that a tenant's jobs make.

use std::os::unix::fs::symlink;

use super::operator::{COPY, Operator};
use crate::support::run;

/// Returns how many directories there are in a tenant's root, apart from `jobs`.
fn directories_on_disk(operator: &Operator, tenant: &str) -> usize {
    let found = run(operator.program("find").args([tenant, "-mindepth", "1", "-type", "d", "!", "-name", "jobs"]));
    found.succeeds().stdout.lines().count()
}

/// Returns the keys of a job that gives each line of `wide.tsv` a directory of its own, `depth` levels down.
fn partitioned(depth: usize) -> String {
    let by = Vec::from_iter((1..=depth).map(|field| field.to_string())).join(",");
    format!("input = ['../wide.tsv']\nno-header = true\nplugin = ['partition']\nsettings.partition.by = '{by}'")
}

fn wide_lines(count: usize) -> String {
    (0..count).map(|number| format!("{number}\tb\tc\td\te\tf\n")).collect()
}

#[test]
fn by_default_a_tenant_may_make_four_directories_for_each_file() {
    let operator = Operator::new();
    operator.good_tenant().tenant("a", "limits = { files = 20 }").write("a/wide.tsv", wide_lines(16));
    operator.job("a", "1", &partitioned(5)).job("a", "2", &partitioned(4));
    let report = operator.run("", 1);
    operator.assert_good_tenant_was_served(&report);
    let refused = report.job("a", "1").hit("directories").failed_with("80 directories in all (limits.directories)");
    assert_eq!(refused.0["directories"], 0);
    assert_eq!(report.job("a", "2").is("committed").0["directories"], 16 * 4 + 2);
    assert_eq!(directories_on_disk(&operator, "a"), 16 * 4 + 2);
}

#[test]
fn directories_are_summed_over_jobs_and_a_job_that_needs_none_still_runs() {
    let operator = Operator::new();
    operator.tenant("a", "limits = { directories = 9 }").write("a/wide.tsv", wide_lines(3));
    operator.job("a", "1", &partitioned(1)).job("a", "2", &partitioned(2)).job("a", "3", &partitioned(1));
    operator.job("a", "4", COPY).write("a/jobs/5.toml", format!("{COPY}\noutput = '../out/1'\nif-exists = 'replace'"));
    let report = operator.run("", 1);
    let made = Vec::from_iter(report.jobs("a").iter().map(|job| job.figure("directories")));
    assert_eq!(made, [5.0, 0.0, 4.0, 0.0, 0.0]);
    report.job("a", "2").hit("directories");
    report.job("a", "4").hit("directories");
    report.job("a", "5").is("committed");
    assert_eq!(report.total("a")["directories"], 9);
}

#[test]
fn the_outputs_own_path_counts_even_behind_a_link() {
    let operator = Operator::new();
    let deep = "d/".repeat(50);
    operator.tenant("a", "limits = { files = 10 }");
    operator.write("a/jobs/typed.toml", format!("{COPY}\noutput = '../{deep}out'"));
    operator.write("a/jobs/linked.toml", format!("{COPY}\noutput = '../link'"));
    symlink(format!("{deep}out"), operator.path("a/link")).unwrap();
    let report = operator.run("", 1);
    for job in ["typed", "linked"] {
        assert_eq!(report.job("a", job).hit("directories").0["directories"], 0);
    }
    assert_eq!(directories_on_disk(&operator, "a"), 0);
}

#[test]
#[cfg(feature = "fail-points")]
fn directories_that_a_killed_job_leaves_are_charged() {
    let operator = Operator::new();
    operator.tenant("a", "limits = { directories = 5 }");
    for job in ["1", "2"] {
        operator.write(&format!("a/jobs/{job}.toml"), format!("{COPY}\noutput = '../{job}/b/c/out'"));
    }
    let report = operator.run_with_fault("crash:write:1");
    assert_eq!(report.job("a", "1").failed_with("crashed").0["directories"], 3);
    report.job("a", "2").hit("directories");
    assert_eq!(directories_on_disk(&operator, "a"), 3);
}
