//! Tests that `partition`'s own parsers of the usual times agree with the patterns that describe them.

use std::io::BufRead;

use super::values::{assert_one_warning, warned};
use crate::support::{Folder, Tree};

const BY: &str = "--format tsv --no-header --time 2024-12-30 --plugin partition -D partition.by=1:hour";

/// Returns the files and the rejected records of a job that reads `times` in `format`.
fn partition(format: &str, times: &str) -> (Tree, Vec<serde_json::Value>) {
    let settings = format!("-D partition.offset=America/Montreal -D partition.time-format={format}");
    let (folder, _) = warned(&format!("{BY} {settings}"), times);
    (folder.tree("out"), folder.rejects("out").iter().map(|reject| reject["record"].clone()).collect())
}

#[test]
fn the_usual_forms_are_read_as_their_patterns_read_them() {
    let (mut apache, mut syslog) = (String::new(), String::new());
    let months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "DEC", "Foo"];
    let mut times = ["00:00:00", "23:59:60", "24:00:00", "04:30:00.25", "08:60:00"].into_iter().cycle();
    let mut offsets = ["+0000", "-0330", "+05:45", "+1400", "+0860", "+2400", "0800"].into_iter().cycle();
    for month in months {
        for day in ["00", "01", " 3", "3", "29", "31"] {
            let (time, offset) = (times.next().unwrap(), offsets.next().unwrap());
            apache += &format!("{day}/{month}/2024:{time} {offset}\n");
            syslog += &format!("{month} {day} {time}\n");
        }
    }
    let counts = "99999999\n987654321\n1709460000\n4102444799\n17094600:0\n1709/60000\n1709460x00\n170946000x\n";
    for (pattern, times) in [("%d/%b/%Y:%T%.f%t%z", apache.as_str()), ("%b%t%e%t%T%.f", &syslog), ("%s", counts)] {
        let expected = partition(pattern, times);
        assert!(expected.0.len() > 3 && expected.1.len() > 3, "{pattern}");
        assert_eq!(partition("auto", times), expected, "{pattern}");
    }
}

fn hour_of(options: &str, time: &str) -> (String, Vec<String>) {
    let (folder, warnings): (Folder, _) = warned(&format!("{BY} {options}"), format!("{time}\n"));
    (folder.names("out").concat(), warnings)
}

#[test]
fn times_at_the_edges_of_a_day_or_in_a_named_place_are_read() {
    for (options, time, directory) in [
        ("", "-0.0000000001", "1969-12-31/hour=23"),
        ("", "-1.9999999999", "1969-12-31/hour=23"),
        ("-D partition.offset=-08:00", "253402329599", "9999-12-31/hour=23"),
        ("", "[2016-09-30 08:00:00]", "2016-09-30/hour=08"),
        ("", "2024-07-03 22:30:00 America/Montreal", "2024-07-04/hour=02"),
        ("-D partition.time-format=%F%t%T%t%Z", "2024-03-03 22:30:00 Etc/GMT+8", "2024-03-04/hour=06"),
        (
            "-D partition.time-format=%F%t%T%t%Z -D partition.offset=+08:00",
            "2024-03-03 22:30:00 Asia/Kolkata",
            "2024-03-04/hour=01",
        ),
    ] {
        assert_eq!(hour_of(options, time), (format!("day={directory}/part"), vec![]), "{time}");
    }
    let (name, warnings) = hour_of("", "2024-11-03 01:30:00 America/Montreal");
    assert_eq!(name, "day=2024-11-03/hour=05/part");
    assert_one_warning(&warnings, "skip or repeat");
}

#[test]
fn each_typed_time_gets_its_own_hour_whatever_came_before_it() {
    // Until 1972 Liberia's clocks were 44 minutes and 30 seconds behind UTC, so an hour could begin within a minute.
    let times = ["29.9Z", "30Z", "30.5Z", "29Z"].map(|second| format!("1970-01-02T00:44:{second}\tx\n"));
    let input = [&times[..3].concat(), "\tnull\n", &times[2], &times[3]].concat();
    let (folder, _) = warned(&format!("{BY} --types 1:timestamp -D partition.offset=Africa/Monrovia"), input);
    let written = |directory: &str| folder.text(&format!("out/day={directory}/part"));
    assert_eq!(written("1970-01-01/hour=23"), [&*times[0], &times[3]].concat());
    assert_eq!(written("1970-01-02/hour=00"), [&*times[1], &times[2], &times[2]].concat());
    assert_eq!(folder.names("out").len(), 3);
}

#[test]
fn a_record_in_the_second_of_the_one_before_still_gets_its_own_directory() {
    let (early, late) = ("2024-03-03T09:59:59.5Z", "2024-03-04T10:00:00Z");
    let rows = [[early, early, "a"], [early, early, "b"], [early, late, "a"], [early, "", "a"], [early, late, "a"]];
    let input = rows.map(|row| row.join("\t") + "\n").concat();
    let counts = |by: &str| {
        let types = "--format tsv --no-header --types 1:timestamp,2:timestamp";
        let (folder, _) = warned(&format!("{types} --plugin partition -D partition.by={by}"), &input);
        Vec::from_iter(folder.names("out").iter().map(|name| folder.read(&format!("out/{name}")).lines().count()))
    };
    assert_eq!(counts("first=1:day,job=@job:day,second=2:day"), [2, 2, 1]);
    assert_eq!(counts("1:hour,3"), [4, 1]);
}
