//! Tests of the order that `--within` gives a key's records.

use std::collections::BTreeMap;

use super::{folder, job, rejects, text};

/// Asserts that `--within` puts shuffled `values` in their order, and with `desc` in the reverse order before nulls.
#[track_caller]
fn sorts(flags: &str, values: &[&str]) {
    let lines = |values: &[&str]| values.iter().map(|value| format!("k\t{value}\n")).collect::<String>();
    let mut shuffled = [values, &["NA"]].concat();
    fastrand::Rng::with_seed(15).shuffle(&mut shuffled);
    let folder = folder(lines(&shuffled));
    let flags = format!("--format tsv --no-header --null NA --reduce sort --key 1 {flags}");
    assert_eq!(text(&folder, &format!("{flags} --within 2")), lines(values) + "k\t\n");
    folder.write("desc.toml", "within = '2 DESC'");
    let reversed: Vec<_> = values.iter().rev().copied().collect();
    assert_eq!(text(&folder, &format!("{flags} --job desc.toml")), lines(&reversed) + "k\t\n");
}

#[test]
fn untyped_numbers_go_by_value_and_before_text() {
    let negative = ["-1e400", "-2e200", "-100", "-10.01", "-10", "-9", "-.5", "-1e-200", "-1e-400"];
    let positive = ["0", "1e-400", "0.001", "1", "1.001", "1.01", "1.1", "+9", "025", "100", "101", "1e126", "1e127"];
    let long = ["1.000000000000000000000000000000000000000001e200", "1.000000000000000000000000000000000000000002e200"];
    sorts("", &[&negative[..], &positive, &long, &["1a", "A", "a", "a b", "ab", "é"]].concat());
}

#[test]
fn typed_values_go_by_their_type() {
    sorts("--types 2:text", &["10", "100", "9", "a"]);
    sorts("--types 2:int", &["-9223372036854775808", "-10", "-9", "0", "9", "10", "9223372036854775807"]);
    sorts("--types 2:float", &["-Infinity", "-1e300", "-0.5", "0.0", "5e-324", "2.0", "1e21", "Infinity", "NaN"]);
    sorts("--types 2:timestamp", &["2016-09-30T08:00:00Z", "2016-09-30T08:00:00.25Z", "2016-09-30T08:00:00.5Z"]);
}

#[test]
fn keys_stay_whole_and_ties_keep_the_order_of_the_input() {
    let folder = folder("ab\t1\tx\na\t2\tb\na\t2.0\ta\na\0\t0\tx\na\t10\tx\na\t2\ta\nshort\n");
    let flags = "--format tsv --reduce sort --key 1";
    assert_eq!(
        text(&folder, &format!("{flags} --within 2")),
        "a\t2\tb\na\t2.0\ta\na\t2\ta\na\t10\tx\na\0\t0\tx\nab\t1\tx\n"
    );
    assert!(text(&folder, &format!("{flags} --within 2,3")).starts_with("a\t2.0\ta\na\t2\ta\na\t2\tb\n"));
    assert_eq!(rejects(&folder), ["short: no field 2 for --within"]);
}

#[test]
fn it_is_refused_where_it_would_order_nothing() {
    let folder = folder("a\t1\n");
    for flags in ["", "--reduce sum", "--reduce distinct", "--reduce sort"] {
        job(&folder, &format!("--within 2 {flags}")).exits(2).prints("--within needs --reduce with a plugin");
    }
    job(&folder, "--reduce visits --within time").exits(2).prints("there is no column");
}

#[test]
fn it_takes_the_spellings_of_order_by() {
    let folder = folder("k\t1\nk\t-\nk\t2\n");
    for (within, values) in
        [("#2", "12-"), ("#-1 desc NULLS  first", "-21"), ("\"a b\" asc nulls first", "-12"), ("2 nulls last", "12-")]
    {
        folder.write("job.toml", format!("within = '{within}'\ncolumns = 'k,a b'"));
        let expected = String::from_iter(values.chars().map(|value| format!("k\t{value}\n")));
        assert_eq!(text(&folder, "--no-header --reduce sort --key 1 --job job.toml"), expected, "{within}");
    }
}

#[test]
fn distinct_keeps_each_keys_first_record_in_that_order() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut input, mut latest) = (String::new(), BTreeMap::new());
    for line in 0..120_000 {
        // Some keys start with others, or hold the bytes that end a key in a sort key.
        let key = format!("{}{}", random.u32(..300), "\0".repeat(random.usize(..3)));
        let version = random.u32(..200);
        let record = format!("{key}\t{version}\t{line:0>60}\n");
        input += &record;
        let kept = latest.entry(key).or_insert((version, record.clone()));
        if version > kept.0 {
            *kept = (version, record);
        }
    }
    let folder = folder(input);
    folder.write("latest.toml", "format = 'tsv'\nreduce = 'distinct'\nwithin = '2 desc'");
    let expected = Vec::from_iter(latest.values().map(|(_, record)| record.as_str()));
    assert_eq!(text(&folder, "--job latest.toml --key 1"), expected.concat());
    for flags in ["--key 1 --memory 1MiB --split-size 3MiB", "--key lower(#1) --reducers 3 --memory 1MiB"] {
        let written = text(&folder, &format!("--job latest.toml {flags}"));
        let mut records = Vec::from_iter(written.split_inclusive('\n'));
        records.sort_by_key(|record| record.split('\t').next());
        assert_eq!(records, expected, "{flags}");
    }
}
