//! The values that DuckDB cannot vouch for: untyped fields, exact sums, names and mistakes.

use serde_json::json;

use super::{job, text_of, written};

const TIMES: &str = "host,ms\nA,9\nb,100\na,25\nb,-\na,\n";

#[test]
fn untyped_numbers_compare_by_value_and_a_blank_or_a_dash_has_none() {
    assert_eq!(written(TIMES, "--reduce | max(ms), min(ms) as least, sum(ms) s"), "max(ms)\tleast\ts\n100\t9\t134\n");
    assert_eq!(written(TIMES, "--order-by | ms"), "host,ms\nA,9\na,25\nb,100\nb,-\na,\n");
    assert_eq!(written(TIMES, "--order-by | ms desc | --limit | 2"), "host,ms\nb,100\na,25\n");
    assert_eq!(written("7\n007\nx\n-1.50\n", "--no-header | --reduce | min(#1), max(#1)"), "-1.50\tx\n");
    assert_eq!(written("1.50\n2.50\n1\n", "--reduce | sum(#1), avg(#1)"), "5\t1.6666666666666667\n");
    let commas = "k;v\na;1,5\na;10,25\nb;2,125\n";
    let flags = "--reduce | sum(v) s, max(v) * 2 m | --key | k | --order-by | max(v)";
    assert_eq!(written(commas, flags), "k\ts\tm\nb\t2.125\t4.25\na\t11.75\t20.5\n");
    let flags =
        "--key | v / 1 > 0 as p, v * 1 as w | --reduce | sum(v) * 2 s, max(v + 1) + 1 m | --having | w < 3 and w > 2";
    assert_eq!(written(commas, flags), "p\tw\ts\tm\ntrue\t2.125\t4.25\t4.125\n");
}

#[test]
fn no_records_give_one_row_without_a_key_and_none_with_one() {
    let flags = "--where | ms > 1000 | --reduce | count(*) n, sum(ms) s, count(distinct host) d | --plugin | jsonl";
    assert_eq!(written(TIMES, flags), "{\"n\":0,\"s\":null,\"d\":0}\n");
    assert_eq!(written(TIMES, &format!("{flags} | --reducers | 3")), "{\"n\":0,\"s\":null,\"d\":0}\n");
    assert_eq!(written(TIMES, &format!("{flags} | --key | host")), "");
    assert_eq!(written("", "--reduce | count(*)"), "0\n");
}

#[test]
fn floats_are_added_exactly_and_rounded_once() {
    for (terms, sum) in [
        ("1e300 1 -1e300 0.5", "1.5"),
        ("0.1 0.2 0.3", "0.6"),
        ("9007199254740992 1 1e-300", "9007199254740994.0"),
        ("5e-324 5e-324", "1e-323"),
        ("1.7e308 1.7e308 -1.7e308", "1.7e308"),
        ("1.7e308 1.7e308", "Infinity"),
        ("inf -inf 1", "NaN"),
    ] {
        let flags = "--no-header | --reduce | sum(#1::double)";
        assert_eq!(written(terms.replace(' ', "\n"), flags).trim(), sum, "{terms}");
    }
}

#[test]
fn only_the_final_sum_has_to_fit() {
    let large = "a,9223372036854775807\n".repeat(2);
    let flags = "--reduce | sum(#2::bigint) | --key | 1";
    assert_eq!(written(format!("{large}a,-9223372036854775807\n"), flags), "a\t9223372036854775807\n");
    job(large, flags).1.exits(1).says("for the key \"a\" is too large for an int");
}

#[test]
fn a_key_is_a_column_if_one_has_its_name_and_otherwise_an_expression() {
    let input = "user-agent,lower(x),x,y\nu,p,Ab,q\nu,r,aB,q\n";
    assert_eq!(written(input, "--reduce | count | --key | user-agent"), "u\t2\n");
    assert_eq!(written(input, "--reduce | count | --key | lower(x)"), "p\t1\nr\t1\n");
    assert_eq!(written(input, "--reduce | count | --key | user-agent,substr(upper(x), 1, 2)"), "u\tAB\t2\n");
    assert_eq!(written(input, "--reduce | count(*) n | --key | upper(x) as z"), "z\tn\nAB\t2\n");
    assert_eq!(written(TIMES.replace("a,\n", ""), "--reduce | sum | --key | lower(host)"), "a\t34\nb\t100\n");
    assert_eq!(written(TIMES, "--reduce | distinct | --key | lower(host)"), "host,ms\nA,9\nb,100\n");
    assert_eq!(written("10\n9\n11\n", "--reduce | sort | --key | #1::int % 10"), "10\n11\n9\n");
}

#[test]
fn a_failure_rejects_its_record_or_its_group_unless_having_leaves_that_out() {
    let input = "k,a,b\nx,6,2\ny,1,0\nx,NA,1\nz,8,2\n";
    let flags = "--reduce | sum(a) // sum(b) as r | --key | k | --json | --max-rejects | 2";
    let (folder, ran) = job(input, flags);
    let counts = &ran.succeeds().json()["counts"];
    assert_eq!([&counts["rejected_by_map"], &counts["rejected_results"]], [&json!(1); 2]);
    assert_eq!(text_of(&folder, "out"), "k\tr\nx\t3\nz\t4\n");
    let counts = &job(input, &format!("{flags} | --having | sum(b) > 0")).1.succeeds().json()["counts"];
    assert_eq!([&counts["filtered_by_having"], &counts["rejected_results"]], [&json!(1), &json!(null)]);
    let counts = &job(input, &format!("{flags} | --having | r > 3")).1.succeeds().json()["counts"];
    assert_eq!([&counts["filtered_by_having"], &counts["rejected_results"]], [&json!(1); 2]);
}

#[test]
fn mistakes_are_refused_before_any_work() {
    for (flags, cause) in [
        ("--reduce | sum(ms), host", "\"host\" is not a key, an alias or inside an aggregate"),
        ("--reduce | sum(ms) total | --order-by | totl", "did you mean total?"),
        ("--reduce | median(ms)", "there is no function \"median\"; the aggregates are avg, count, max, min, sum"),
        ("--reduce | count(*) | --having | upper(string_agg(host, ',')) > ''", "no function \"string_agg\""),
        ("--reduce | arg_max(host, ms)", "give --reduce distinct with an order"),
        ("--reduce | cuont(ms)", "Did you mean count?"),
        ("--reduce | sum(mss)", "did you mean ms?"),
        ("--reduce | sum(max(ms))", "cannot be inside another"),
        ("--reduce | sum(distinct ms)", "count takes DISTINCT"),
        ("--reduce | lower(host) | --key | host", "expected an aggregate"),
        ("--reduce | count(*) | --order-by | 2", "the last column is number 1"),
        ("--reduce | count(*) | --value | 2", "--value needs"),
        ("--reduce | count(*) | --key | lower(hots)", "did you mean host?"),
        ("--reduce | count(*) | --key | host name", "there is no column \"host name\""),
        ("--reduce | count | --key | 1.2", "there is no column \"1.2\""),
        ("--reduce | count | --key | 'host'", "reads no field"),
        ("--order-by | 'ms'", "orders nothing"),
        ("--having | sum(ms) > 1", "sum is an aggregate"),
        ("--reduce | count | --having | count(*) > 1", "Give --reduce a list, such as 'count(*) as n'"),
        ("--select | host | --order-by | ms", "see only the columns that it makes"),
    ] {
        let (folder, ran) = job(TIMES, &format!("--header | {flags}"));
        ran.exits(2).says(cause);
        assert!(!folder.exists("out"));
    }
}

#[test]
fn the_result_of_a_one_word_reducer_is_the_last_field() {
    assert_eq!(written(TIMES, "--header | --reduce | count | --having | #-1 > 1"), "a\t2\nb\t2\n");
}

#[test]
fn a_keys_columns_may_be_named_in_any_case_unless_only_that_tells_two_apart() {
    let flags = "--key | lower(host) | --reduce | count(*) n | --order-by | LOWER(Host) desc";
    assert_eq!(written(TIMES, flags), "lower(host)\tn\nb\t2\na\t3\n");
    let input = "k,a,A\nx,1,2\n";
    assert_eq!(written(input, "--reduce | sum(a) l, sum(A) u"), "l\tu\n1\t2\n");
    job(input, "--key | a + 1 | --reduce | count(*) | --order-by | A + 1").1.exits(2).says("is not a key");
}

#[test]
fn a_path_is_named_by_its_last_key_and_only_the_inputs_columns_get_its_advice() {
    let input = "{\"id\":1,\"u\":2,\"r\":{\"p\":\"x\"},\"s\":{\"p\":\"y\"}}\n";
    for reduce in ["count", "count(*) as count"] {
        let flags =
            format!("--format | jsonl | --plugin | csv | --key | r.p,s.p | --reduce | {reduce} | --order-by | p");
        assert_eq!(written(input, &flags).replace('\r', ""), "p,p_1,count\nx,y,1\n");
    }
    for (flags, advises) in [("--select | id", false), ("--reduce | count", false), ("--where | id > 0", true)] {
        let ran = job(input, &format!("--format | jsonl | {flags} | --order-by | v")).1;
        assert_eq!(ran.exits(2).stderr.contains("--types"), advises, "{ran:?}");
    }
}

#[test]
fn a_limit_does_not_count_the_header_of_a_table() {
    assert_eq!(written(TIMES, "--limit | 2"), "host,ms\nA,9\nb,100\n");
    assert_eq!(written(TIMES, "--limit | 2 | --no-header"), "host,ms\nA,9\n");
    let folder = crate::support::Folder::new();
    for (name, expected) in [("in.tsv", "name\tn\na\t1\n"), ("in.log", "name\tn\n")] {
        let ran = folder.write(name, "name\tn\na\t1\nb\t2\n").host(&format!("run {name} -o - --limit 1"));
        assert_eq!(ran.succeeds().stdout, expected);
    }
}

#[test]
fn ordering_warns_of_a_point_that_may_mark_thousands() {
    for flags in ["--reduce | max(v)", "--order-by | v"] {
        job("k;v\na;1.234\nb;5,5\n", flags).1.succeeds().says("\"1.234\" is ordered as a fraction");
    }
    let ran = job("k;v\na;1,125\nb;5,5\n", "--key | k | --reduce | sum(v) s | --order-by | s").1;
    assert!(!ran.succeeds().stderr.contains("warning"), "{ran:?}");
}

#[test]
fn records_of_plain_numbers_and_others_join_the_same_groups() {
    let values = ["7", "12345678", "123456789", "-3", "0.5", " 2", "", "007"];
    let keys = ["a", "\"a\"", "\"a key, and a long one\""];
    let (mut input, mut random) = ("k,x,y\n".to_owned(), fastrand::Rng::with_seed(4));
    for _ in 0..30_000 {
        let [x, y] = [(); 2].map(|()| values[if random.u8(..50) == 0 { random.usize(..values.len()) } else { 0 }]);
        input += &format!("{},{x},{y}\n", random.choice(keys).unwrap());
    }
    // An expression is never taken for a plain field.
    let expected = written(&input, "--key | k | --reduce | sum(x + 0) x, avg(y + 0) y, count(*) n");
    assert_eq!(written(&input, "--key | k | --reduce | sum(x) x, avg(y) y, count(*) n"), expected);
    assert_eq!(expected.lines().count(), 3);
}

#[test]
fn numbers_with_marks_of_thousands_are_ordered_by_value_once_the_decimal_mark_is_stated() {
    let ascending = ["-1.881,77", "-5,00", "950,00", "1.200,50", "2.000,00", "10.000,00"];
    for (mark, other) in [("comma", None), ("point", Some([(',', '.'), ('.', ',')]))] {
        let swap = |it: char| other.iter().flatten().find(|pair| pair.0 == it).map_or(it, |pair| pair.1);
        let values = ascending.map(|value| String::from_iter(value.chars().map(swap)));
        let input =
            format!("k;v;w\n{}", [4, 1, 5, 0, 3, 2].map(|at| format!("a;{};{}\n", values[at], values[4])).concat());
        let column = |index: usize, flags: &str| {
            let text = written(&input, &format!("--header | --separator | ; | --decimal-mark | {mark} | {flags}"));
            let cells = text.lines().map(|line| line.split([';', '\t']).nth(index).unwrap().to_owned());
            Vec::from_iter(cells.filter(|cell| cell != "v"))
        };
        assert_eq!(column(1, "--order-by | v"), values);
        assert_eq!(column(1, "--reduce | sort | --key | k | --within | v"), values);
        assert_eq!(column(0, "--reduce | count(*) | --key | v | --order-by | v"), values);
        assert_eq!(column(0, "--reduce | count | --key | v | --order-by | v"), values);
        assert_eq!(column(0, "--reduce | min(v) as v"), values[..1]);
        assert_eq!(column(0, "--reduce | max(v) as v"), values[5..]);
        assert_eq!(column(1, "--where | v > w"), values[5..]);
    }
    let (_, ran) = job("k;v\na;950,00\nb;1.200,50\n", "--order-by | v");
    ran.succeeds()
        .says("\"1.200,50\" is ordered as text; if it is a number with marks of thousands, give --decimal-mark");
}

#[test]
fn a_one_word_reducers_key_keeps_its_decimal_comma_and_its_result_has_a_point() {
    let input = "k;v\n10,5;1,234\n9,5;2,5\n0,5;1,5\n";
    for result in ["#-1", "#2"] {
        let flags = format!("--reduce | sum | --having | k > 1 and {result} < 3 | --order-by | k");
        assert_eq!(written(input, &flags), "9,5\t2.5\n10,5\t1.234\n");
    }
}
