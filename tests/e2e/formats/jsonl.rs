//! Tests of the `jsonl` plugin.

use serde_json::{Value, json};

use super::{assert_output, job, reasons, refused};
use crate::support::Folder;

const JSONL: &str = "--plugin jsonl --writers one";

fn objects(folder: &Folder) -> Value {
    folder.text("out/part.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn unnamed_and_repeated_columns_get_names_and_absent_fields_are_null() {
    let folder = job(&format!("{JSONL} -D jsonl.columns=id,,id"), "a\tb\tc\td\ne\t\n");
    let expected = concat!(
        r#"{"id":"a","field2":"b","id_3":"c","field4":"d"}"#,
        "\n",
        r#"{"id":"e","field2":"","id_3":null}"#,
        "\n"
    );
    assert_output(&folder, &[("part.jsonl", expected)]);
}

#[test]
fn every_ascii_character_survives_at_any_length() {
    let ascii: String = (1..128_u8).map(char::from).collect();
    let values: Vec<_> = (0..ascii.len()).map(|length| format!("{}é", &ascii[ascii.len() - length..])).collect();
    let input: String = values.iter().map(|value| format!("x,\"{}\"\n", value.replace('"', "\"\""))).collect();
    let expected: Value = values.iter().map(|value| json!({"field1": "x", "field2": value})).collect();
    assert_eq!(objects(&job(&format!("{JSONL} --format csv"), input)), expected);
}

#[test]
fn names_and_values_of_every_length_survive_beside_nulls() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut word = |length: usize| (0..length).map(|_| random.lowercase()).collect::<String>();
    // A name of 124 letters is too long to be copied in blocks, and the last values make lines of about 64 KiB.
    for longest_name in [122, 123, 124] {
        let names = [1, 26, 27, 28, 29, 60, longest_name].map(&mut word);
        let mut rows: Vec<[Option<String>; 7]> = Vec::new();
        for length in (0..140).chain(65_150..65_250).chain([70_000]) {
            let length_of = |column: usize| if column == length % 7 { length } else { column / 3 };
            rows.push(std::array::from_fn(|at| (at != (length + 2) % 7).then(|| word(length_of(at)))));
        }
        let line = |row: &[Option<String>; 7]| row.each_ref().map(|it| it.as_deref().unwrap_or("NULL")).join("\t");
        let input: String = rows.iter().map(|row| line(row) + "\n").collect();
        let object = |row: &[Option<String>; 7]| names.iter().zip(row).map(|(name, it)| (name, json!(it))).collect();
        let expected: Value = rows.iter().map::<Value, _>(object).collect();
        let options = format!("{JSONL} --format tsv --null NULL --columns {}", names.join(","));
        assert!(objects(&job(&options, input)) == expected);
    }
}

#[test]
fn bytes_that_are_not_utf8_are_spelt_out() {
    assert_eq!(objects(&job(JSONL, b"a\xff\t\xe5\xbc\xa0\n")), json!([{"field1": "a\\xff", "field2": "张"}]));
    // Joined, as they are in a batch, these two fields would be one valid character.
    assert_eq!(objects(&job(JSONL, b"\xc3\t\xa9\n")), json!([{"field1": "\\xc3", "field2": "\\xa9"}]));
}

#[test]
fn typed_values_are_converted_and_misfits_rejected() {
    let options = format!("{JSONL} --columns Count,ratio,ok -D jsonl.types=count:int,2:float,-1:bool --max-rejects 9");
    let folder = job(&options, " 007 \t+.5\tTRUE\n\t \t\tx\n1.5\t1\t1\n1\tinf\t1\n1\t1\tmaybe\n-3\t1e3\t0\n");
    let expected = json!([
        {"Count": 7, "ratio": 0.5, "ok": true},
        {"Count": null, "ratio": null, "ok": null, "field4": "x"},
        {"Count": -3, "ratio": 1000.0, "ok": false},
    ]);
    assert_eq!(objects(&folder), expected);
    let reasons = reasons(&folder);
    assert_eq!(reasons.len(), 3);
    assert!(reasons[0].contains("Count is \"1.5\", which is not a whole number"), "{reasons:?}");
}

#[test]
fn floats_follow_the_decimal_commas_of_a_semicolon_file() {
    let folder = job(&format!("{JSONL} -D jsonl.types=2:float"), "anna;59,5\nbert;60,25\n");
    assert_eq!(objects(&folder), json!([{"field1": "anna", "field2": 59.5}, {"field1": "bert", "field2": 60.25}]));
}

#[test]
fn hits_and_misses_keep_their_own_columns() {
    let folder = Folder::new();
    folder.write("knowledge.tsv", "known\tnews\n").write("in.txt", "1\tknown\n2\tunknown\n3\tknown\n");
    let enrich = "--map enrich --knowledge knowledge.tsv --lookup url --columns id,url";
    folder.host(&format!("run in.txt -o out {JSONL} {enrich} -D jsonl.types=1:int")).succeeds();
    let objects = objects(&folder);
    assert_eq!(objects[0], json!({"id": 1, "url": "known", "content": "news"}));
    assert_eq!(objects[1]["url"], "unknown");
    assert_eq!(objects[2]["id"], 3);
}

#[test]
fn an_unknown_type_or_column_is_refused() {
    refused("--plugin jsonl -D jsonl.types=1:date", "date is no type");
    refused("--plugin jsonl --columns a,b -D jsonl.types=c:int", "there is no column c; the columns are a, b");
}
