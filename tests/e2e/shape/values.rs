//! What expressions mean where DuckDB cannot say: untyped fields, paths, the job's time, and our own choices.

use super::{job, rejects, text_of, written};

#[test]
fn an_untyped_field_is_an_exact_number_in_arithmetic_and_text_elsewhere() {
    let select =
        |list: &str, input: &str| written(input, "--format tsv --columns a,b --no-header", &["--select", list]);
    let sums = "0.1\t0.2\n1.50\t1.5\n9223372036854775807\t1\n1e3\t 7 \n-\t1\n\t1\n";
    assert_eq!(select("a + b", sums), "0.3\n3\n9223372036854775808\n1007\n\n\n");
    assert_eq!(select("a / b, a // b, a % b, round(a, 1), -a", "7.25\t2\n"), "3.625\t3\t1.25\t7.3\t-7.25\n");
    assert_eq!(
        select("a, a = 7, a = '7', a = b, a || b, a is null", "007\t7\n"),
        "007\ttrue\tfalse\tfalse\t0077\tfalse\n"
    );
    // Between two untyped fields, numbers compare by value and come before other text.
    let pairs = "9\t100\n100\t9\n1.0\t1\n9\tx\n+\t9\na\tb\n1e300\t2e300\n";
    assert_eq!(select("a < b", pairs), "true\nfalse\nfalse\ntrue\nfalse\ntrue\ntrue\n");
    assert_eq!(select("a < '100', greatest(a, b), coalesce(b, 0)", "9\t25\n9\t-\n"), "false\t25\t25\nfalse\t-\t0\n");
}

#[test]
fn a_double_is_rounded_by_its_exact_value() {
    let list = "round(#1::double, 1), round(#1, 1)";
    assert_eq!(written("0.15\tx\n-12.35\tx\n0.25\tx\n", "", &["--select", list]), "0.1\t0.2\n-12.3\t-12.4\n0.3\t0.3\n");
}

#[test]
fn selected_columns_have_types_that_reach_the_plugins() {
    let list =
        "n, n + 1 as sum, n::int as i, n / 2 as f, n::decimal(5,2) as d, n > 1 as b, nullif(n, 3) as z, n::json as j";
    let expected = r#"{"n":"3","sum":"4","i":3,"f":1.5,"d":3.00,"b":true,"z":null,"j":3}"#;
    assert_eq!(written("n\n3\n", "--header --plugin jsonl", &["--select", list]).trim_end(), expected);
}

#[test]
fn decimal_commas_are_read_and_stay_readable() {
    let input = "item;price\na;1,5\nb;0,617\nc;1.234\nd;0,25\n";
    let flags = ["--where", "price > 0.5", "--select", "item, price, price * 2 as twice"];
    let (folder, _) = job(input, "--decimal-mark comma", &flags);
    assert_eq!(text_of(&folder, "out"), "item\tprice\ttwice\na\t1,5\t3\nb\t0,617\t1,234\n");
    assert!(rejects(&folder)[0][1].contains("\"1.234\" is ambiguous"));
    let (folder, _) = job(input, "--decimal-mark comma --reduce sum --key 1 --value price,twice", &flags);
    assert_eq!(text_of(&folder, "out"), "a\t4.5\nb\t1.851\n");
    job(input, "", &flags).1.exits(1).says("may mark decimals or thousands");
    assert_eq!(written("a;1,5\nb;0,25\n", "", &["--where", "#2 > 1"]), "a;1,5\n");
    assert_eq!(written("a\t1,234.5\n", "--decimal-mark point", &["--select", "#2 + 1"]), "1235.5\n");
}

#[test]
fn a_path_reads_json_and_a_name_in_quotes_is_a_flat_column() {
    let input = "log.level\tlog\n\
        warn\t{\"l\\u0065vel\":\"info\",\"req\":{\"ms\":2.5,\"a.b\":\"caf\\u00e9\"}}\n\
        warn\t{\"skip\":[{\"level\":1}], \"level\" : null, \"req\": 3}\n";
    let list = r#""log.level" as a, log.level as b, log.req.ms * 2 as ms, log.req."a.b", log.req"#;
    let expected = "a\tb\tms\ta.b\treq\nwarn\tinfo\t5\tcafé\t{\"ms\":2.5,\"a.b\":\"caf\\u00e9\"}\nwarn\t\t\t\t3\n";
    assert_eq!(written(input, "--header --format tsv --types log:json", &["--select", list]), expected);

    assert_eq!(written("a.b\tc\n1\t2\n", "--header", &["--select", "a.b"]), "a.b\n1\n");
    let (folder, _) = job("id\tbody\n1\t{\"k\":7}\n2\t{\"k\":7\n3\t\n", "--header", &["--select", "id, body.k"]);
    assert_eq!(text_of(&folder, "out"), "id\tk\n1\t7\n3\t\n");
    assert!(rejects(&folder)[0][1].ends_with("is not JSON"));
}

#[test]
fn the_jobs_time_and_zone_give_the_date_and_cut_the_days() {
    let options = "--no-header --time 2016-09-30T20:00:00Z --time-zone Asia/Shanghai";
    let list = "current_date, now(), #1::date, date_trunc('day', #1), hour(#1), #1 >= current_date, now() - #1";
    let expected = "2016-10-01\t2016-09-30T20:00:00Z\t2016-10-01\t2016-09-30T16:00:00Z\t1\ttrue\t03:00:00\n";
    for time in ["2016-09-30T17:00:00Z", "2016-10-01 01:00", "30/Sep/2016:17:00:00 +0000", "1475254800"] {
        assert_eq!(written(format!("{time}\tx\n"), options, &["--select", list]), expected, "{time}");
    }
    let list = "strptime(#1, '%Y %H %Z'), strptime(#2, '%Y %Z'), epoch(strptime('1970', '%Y')), #3::timestamp";
    let input = "2024 11 EST\t2024 Europe/Paris\t2024-01-01T00:00:00.123456789Z\n";
    let expected = "2024-01-01T16:00:00Z\t2023-12-31T23:00:00Z\t-28800.0\t2024-01-01T00:00:00.123456789Z\n";
    assert_eq!(written(input, options, &["--select", list]), expected);
    job("2024 CST\tx\n", options, &["--select", "strptime(#1, '%Y %Z')"])
        .1
        .succeeds()
        .says("takes it to be --time-zone");
}

#[test]
fn the_hour_that_clocks_repeat_stays_two_hours() {
    let input = "2024-11-03T05:30:00Z\tx\n2024-11-03T06:30:00Z\tx\n2024-11-03 01:30\tx\n";
    let (folder, ran) = job(input, "--no-header --time-zone America/Montreal", &["--select", "date_trunc('hour', #1)"]);
    ran.succeeds().says("skip or repeat");
    assert_eq!(text_of(&folder, "out"), "2024-11-03T05:00:00Z\n2024-11-03T06:00:00Z\n2024-11-03T05:00:00Z\n");
}

#[test]
fn bytes_that_are_not_utf8_can_be_compared_and_kept_but_are_no_text() {
    let input = b"caf\xe9\t1\nother\t2\n";
    let (folder, _) = job(input, "", &["--where", "#1 like 'caf%' and #1 <> 'x'", "--select", "#1, length(md5(#1))"]);
    assert_eq!(folder.read("out/part-m-00000"), b"caf\xe9\t32\n");
    for list in ["#1 || ''", "length(#1)", "regexp_matches(#1, '^caf.$')"] {
        assert!(rejects(&job(input, "", &["--select", list]).0)[0][1].contains("is not UTF-8"), "{list}");
    }
}

#[test]
fn a_negative_number_counts_fields_from_the_end() {
    assert_eq!(written("a\t1\nb\tx\t2\n", "--no-header", &["--select", "#-2, #-1 - 1"]), "a\t0\nx\t1\n");
    assert_eq!(written("a,b,c\n1,2,3\n", "--header", &["--select", "* exclude (#-1), #-1 as d"]), "a\tb\td\n1\t2\t3\n");
    job("a\t1\n", "--no-header", &["--select", "* exclude (#-1)"]).1.exits(2).says("count this one from #1");
    job("a\t1\n", "--no-header", &["--select", "#-2147483648"]).1.exits(2).says("from the end as #-1");
}

#[test]
fn text_that_is_made_of_a_field_keeps_the_decimal_mark_of_its_record() {
    let value = |field: &str, list: &str| {
        let options = "--header --separator ; --decimal-mark comma --types d:decimal(4,3),t:text --plugin csv";
        let (folder, ran) = job(format!("b;d;t\n{field};1,25;{field}\n"), options, &["--select", list]);
        ran.succeeds();
        match folder.exists("out/_rejected") {
            true => rejects(&folder)[0][1].clone(),
            false => text_of(&folder, "out").lines().last().unwrap().rsplit(',').next().unwrap().to_owned(),
        }
    };
    for (field, list, expected) in [
        ("12,50 €", "replace(b, ' €', '')::decimal(10,2)", "12.50"),
        ("12,50", "try_cast(trim(b) as decimal(10,2))", "12.50"),
        ("5.468,53 €", "split_part(b, ' ', 1)::decimal(10,2)", "5468.53"),
        ("EUR 1,5", "regexp_replace(b, '^... ', '')::double", "1.5"),
        ("1,5", "('-' || lower(b) || 0)::double", "-1.5"),
        ("1,5", "trim(b) as s, s::double", "1.5"),
        ("1,5", "coalesce(nullif(trim(b), ''), '0.0')::double", "1.5"),
        ("1,5", "trim(b) = 1.5", "true"),
        ("1,5", "nullif(trim(b), 1.5) is null", "true"),
        ("1,5", "trim(t)::double", "1.5"),
        ("1.200 €", "replace(replace(b, ' €', ''), '.', '')::decimal(10,2)", "1200.00"),
        ("", "replace(b, '.', '')::decimal(10,2) is null", "true"),
        ("1,234", "replace(b, ',', '.')::double", "1.234"),
        ("1", "(b || '.234')::double", "1.234"),
        ("1", "trim('1.234')::double", "1.234"),
        ("1", "trim(d::text)::double", "1.25"),
        ("1,125", "(b * 1)::text::double", "1.125"),
        ("x", "(case b when 'x' then '1.234' else '0' end)::double", "1.234"),
    ] {
        assert_eq!(value(field, list), expected, "{list}");
    }
    for list in ["replace(b, ' €', '')::decimal(10,2)", "left(t, 5)::double"] {
        let reason = value("1.200 €", list);
        assert!(reason.contains("\"1.200\" is ambiguous") && reason.contains("replace(COLUMN, '.', '')"), "{reason}");
    }
    assert!(value("5.468,53", "trim(b)::tinyint").ends_with("is not a whole number of 8 bits"));
    let flags = ["--select", "trim(#2) as s", "--reduce", "sum(s::decimal(5,2))"];
    assert!(written("a;1,5\nb;0,25\n", "", &flags).ends_with("1.75\n"));
}

#[test]
fn a_time_that_is_nearly_canonical_is_still_read_and_written_again() {
    let (given, canonical): (Vec<_>, Vec<_>) = [
        ("08:00:00Z", "08:00:00Z"),
        ("08:00:00.123456789Z", "08:00:00.123456789Z"),
        ("08:00:00.250Z", "08:00:00.25Z"),
        ("08:00:00.0Z", "08:00:00Z"),
        ("08:00:00,5Z", "08:00:00.5Z"),
        ("08:00:60Z", "08:00:59Z"),
        ("08:00:00.5", "06:00:00.5Z"),
        ("08:00:00+01:00", "07:00:00Z"),
    ]
    .map(|(given, canonical)| (format!("2016-09-30T{given}\n"), format!("2016-09-30T{canonical}\n")))
    .into_iter()
    .unzip();
    let flags = "--format tsv --no-header --time-zone +02:00";
    assert_eq!(written(given.concat(), flags, &["--select", "#1::timestamptz"]), canonical.concat());
    let impossible = "2015-02-29T08:00:00Z\n2016-09-30T24:00:00Z\n2016-09-30T08:00:00.1234567891Z\n";
    assert_eq!(rejects(&job(impossible, flags, &["--select", "#1::timestamptz"]).0).len(), 3);
}

#[test]
fn a_cast_reads_the_written_dates_that_types_does() {
    let input = "30.09.2016\n2016/9/30\nSep 30, 2016 8:00 PM\n30-Sep-2016\n";
    let list = "#1::date, hour(#1)";
    let expected = "2016-09-30\t0\n2016-09-30\t0\n2016-09-30\t20\n2016-09-30\t0\n";
    assert_eq!(written(input, "--format tsv --no-header", &["--select", list]), expected);
}
