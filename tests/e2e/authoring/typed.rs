//! Tests of `host plugin inspect` and `test` with a typed sample, and with a plugin that asks for nulls.

use crate::sandbox::folder;

const TYPED: &str = "numbers.tsv --types 1-2:int";

#[test]
fn inspect_says_whether_a_plugin_asks_for_nulls() {
    let folder = folder();
    folder.host("plugin inspect avro").succeeds().prints("nulls       distinct from empty fields");
    for (plugin, sees_nulls) in [("avro", true), ("sequencefile", false)] {
        assert_eq!(folder.host(&format!("plugin inspect {plugin} --json")).json()["needs"]["sees_nulls"], sees_nulls);
    }
}

#[test]
fn the_checks_give_a_plugin_the_samples_types_and_keep_to_them() {
    let folder = folder();
    folder.write("numbers.tsv", "+1\t2.0\n3\t-\n");
    let test = "plugin test misbehaving-encoder.wasm -D misbehaving-encoder.mode=trust-types";
    let ran = folder.host(&format!("{test} {TYPED}"));
    assert!(!ran.succeeds().prints("ok    missing-fields").stdout.contains("invalid-utf8"), "{ran:?}");
    folder.write("numbers.tsv", "1\t2\n");
    folder.host(&format!("{test} numbers.tsv --types 1:int")).exits(1).prints("FAIL  invalid-utf8");
    let ran = folder.host(&format!("{test} numbers.tsv --types 1:int,2:text"));
    assert!(!ran.exits(1).prints("FAIL  large-record").stdout.contains("invalid-utf8"), "{ran:?}");
}

#[test]
fn nulls_are_tried_wherever_a_job_may_have_them() {
    let folder = folder();
    folder.write("numbers.tsv", "1\t2\n");
    let test = "plugin test misbehaving-encoder.wasm -D misbehaving-encoder.mode=panic-null";
    folder.host(&format!("{test} numbers.tsv")).succeeds();
    for sample in [TYPED, "numbers.tsv --null NA"] {
        folder.host(&format!("{test} {sample}")).exits(1).prints("FAIL  missing-fields").prints(r#""<null>\t2""#);
    }
}

#[test]
fn the_formats_pass_on_a_typed_sample_with_nulls() {
    let folder = folder();
    folder.write("orders.csv", "note,paid,at,tags\nNA,1.5,2016-09-30 08:00:00,[1]\n,NA,NA,NA\n");
    let sample = "orders.csv --null NA --types note:text,paid:decimal(8,2),at:timestamp,tags:json";
    for plugin in ["avro", "jsonl", "sequencefile"] {
        folder.host(&format!("plugin test {plugin} {sample}")).succeeds().prints("ok    large-record");
    }
}
