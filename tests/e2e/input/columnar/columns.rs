//! Tests of choosing a file's columns, and of giving them other types and nulls.

use super::{FORMATS, Files};

#[test]
fn columns_are_chosen_and_converted() {
    let files = Files::of("conversions");
    for format in FORMATS {
        times_of_day_are_left_out_or_read_as_text(&files, format);
        midnight_is_a_date(&files, format);
        conflicts_advise_a_type_that_works(&files, format);

        let output = |arguments: &str| files.output(&format!("{format}/{arguments}"));
        assert_eq!(
            output("floats --null NaN --null=-inf --types x:decimal(3,1) --max-rejects 1"),
            "a\t1.5\na\t\na\t\n"
        );
        assert_eq!(output("floats --null nan --null Infinity --null=-Infinity --reduce sum"), "a\t1.5\n");
        assert_eq!(output("strings --types s:json --null NA --reduce count --key s.a"), "x\t1\n\t2\n");
        assert_eq!(files.rejects("out")[0]["reason"], "s: \"{\" is not JSON");
        files.job(&format!("{format}/strings --columns s.a")).exits(2).says("If they are JSON, give --types s:json.");
    }
    files.write("nan.tsv", "a\tnan\na\t2\n");
    assert_eq!(files.output("nan.tsv --no-header --types 2:float --null NaN --reduce sum"), "a\t2.0\n");
}

fn times_of_day_are_left_out_or_read_as_text(files: &Files, format: &str) {
    let job = |flags: &str| files.job(&format!("{format}/day=1/times {flags}"));
    let output = |flags: &str| files.output(&format!("{format}/day=1/times {flags}"));
    job("").exits(1).says("--types tm:text").says("--select '* exclude (tm)'");
    assert_eq!(output("--select *exclude(tm,s)"), "1\t1\n2\t1\n3\t1\n");
    assert_eq!(output("--columns day,s.a,N --where n=2"), "1\t5\t2\n");
    assert_eq!(output("--columns s.a --where n=day"), "4\n");
    assert_eq!(output("--columns n --where s.a=6"), "3\n");
    job("--columns n --where tm=''").exits(1).says("holds times of day");
    job("--columns n,nope").exits(2).says("--columns: there is no column \"nope\"");
    job("--columns n,n").exits(2).says("twice");
    assert_eq!(output("--columns tm --types tm:text"), "08:00:01.025\n24:00:00\n");
    assert!(files.rejects("out")[0]["reason"].as_str().unwrap().contains("\"-1\" has a time of day outside"));
    assert_eq!(output("--columns s --types s:json --where n=1"), "{\"a\":4,\"t\":\"00:00:00.000000001\"}\n");
}

fn midnight_is_a_date(files: &Files, format: &str) {
    // In São Paulo, the clocks skipped the midnight of the second day.
    for zone in ["UTC", "Asia/Tokyo", "America/Sao_Paulo"] {
        let dates = files.output(&format!("{format}/days --types d:date --time-zone {zone}"));
        assert_eq!(dates, "1969-12-31\n2017-10-15\n2016-09-30\n", "{zone}");
        assert!(files.rejects("out")[0]["reason"].as_str().unwrap().contains("is not midnight in --time-zone"));
    }
}

fn conflicts_advise_a_type_that_works(files: &Files, format: &str) {
    let inputs = |names: &str| Vec::from_iter(names.split(' ').map(|name| format!("{format}/{name}"))).join(" ");
    files.job(&inputs("int float")).exits(1).says("--types x:float");
    files.job(&inputs("int decimal")).exits(1).says("--types 'x:decimal(22,3)'");
    assert_eq!(files.output(&format!("{} --types x:decimal(22,3)", inputs("int decimal"))), "1.000\n1.000\n");
    files.job(&inputs("days")).exits(1).says("--types 'd:timestamp(9)'");
    assert_eq!(files.output(&format!("{} --plugin jsonl", inputs("empty int"))), "{\"x\":1,\"more\":null}\n");
}
