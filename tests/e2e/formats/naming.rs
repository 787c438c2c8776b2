//! Tests of the `dated` and `rotate` plugins, alone and in chains.

use super::{assert_output, job, refused};

const DATED: &str = "--plugin dated --time 2016-09-30T23:30:00+08:00";

#[test]
fn dated_takes_a_prefix_format_and_extension() {
    assert_eq!(job(DATED, "a\n").names("out"), ["student_score_20160930_0.txt"]);
    let settings = "-D dated.prefix=log -D dated.format=%Y-%m-%dT%H%z -D dated.extension=tsv";
    assert_eq!(job(&format!("{DATED} {settings}"), "a\n").names("out"), ["log_2016-09-30T23+0800_0.tsv"]);
}

#[test]
fn dated_keeps_a_routers_stem_and_a_formats_extension() {
    let folder = job(&format!("--plugin score {DATED} --plugin csv"), "a\t61\n");
    assert_output(&folder, &[("student_score_6070_20160930_0.csv", "a,61\n")]);
}

#[test]
fn rotate_cuts_by_size_and_by_records() {
    let input = "one\ntwo\nsix\nten\nend\n";
    let expected = [("part-00000", "one\ntwo\n"), ("part-00001", "six\nten\n"), ("part-00002", "end\n")];
    assert_output(&job("--plugin rotate -D rotate.size=8", input), &expected);
    assert_output(&job("--plugin rotate -D rotate.records=2", input), &expected);
}

#[test]
fn dated_and_rotate_give_distinct_names_in_either_order() {
    let rotate = "--plugin rotate -D rotate.records=1";
    for namers in [format!("{DATED} {rotate}"), format!("{rotate} {DATED}")] {
        assert_output(
            &job(&format!("--plugin score {namers}"), "a\t1\nb\t61\nc\t2\n"),
            &[
                ("student_score_059_20160930_0-00000.txt", "a\t1\n"),
                ("student_score_059_20160930_0-00001.txt", "c\t2\n"),
                ("student_score_6070_20160930_0-00000.txt", "b\t61\n"),
            ],
        );
    }
}

#[test]
fn malformed_settings_are_refused_by_name() {
    refused("--plugin rotate -D rotate.size=0", "rotate.size=0: expected a size above zero");
    refused("--plugin rotate -D rotate.records=0", "rotate.records=0");
    refused("--plugin dated -D dated.format=%Q", "expected a strftime pattern");
    refused("--plugin dated -D dated.format=%Y/%m", "a name cannot hold /");
}

#[test]
fn dated_without_a_number_gives_one_plain_name() {
    let names = |options| job(&format!("{DATED} -D dated.prefix=orders --plugin csv {options}"), "a\nb\n").names("out");
    assert_eq!(names("-D dated.number=false --reduce sort --reducers 2"), ["orders_20160930.csv"]);
    assert_eq!(names("-D dated.number=false -D dated.format="), ["orders.csv"]);
    let rotated = names("-D dated.number=false -D dated.format= --plugin rotate -D rotate.records=1");
    assert_eq!(rotated, ["orders-00000.csv", "orders-00001.csv"]);
    assert_eq!(names("-D dated.format="), ["orders__0.csv"]);
}
