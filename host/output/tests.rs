//! Tests an output with records from memory, without a plan or an input.

use std::sync::atomic::AtomicBool;

use super::*;
use crate::base::{Budget, SequenceNumber};
use crate::plugin::{Runtime, SandboxLimits};
use crate::record::{Counts, NoInputs, Records, Schema, SchemaId};
use crate::storage::Storage;

#[test]
fn records_from_memory_are_routed_named_encoded_and_rejected() {
    let context = Context::default();
    let names = ["score", "csv"].map(str::to_owned);
    let limits = SandboxLimits::default();
    let plugins = Plugins::load(&names, &[], &limits, &Storage::default(), &Runtime::default(), &context).unwrap();
    let schemas = Schemas::single(Schema { columns: vec!["name".into(), "score".into()], ..Schema::default() });
    let spec = OutputSpec { time: "2016-09-30T00:00:00+00:00".into(), schemas, ..OutputSpec::default() };
    let configured = plugins.configure(&spec, &[]).unwrap();
    let output = Output::new(configured, spec, Arc::new(NoInputs), &context).unwrap();

    let id = WriterId { index: 0, suffix: String::new(), name: "memory".into() };
    let budget = Budget { memory: 1 << 20, descriptors: 8, threads: 1 };
    let writer = Writer::new(&output, id, Arc::new(DiscardingSink::new().unwrap()), budget).unwrap();
    let (mut scratch, mut counts, failed) = (WriterScratch::default(), Counts::default(), AtomicBool::new(false));
    let mut rejected = Vec::new();
    for (number, chunk) in (0..).zip([[["alice", "91"], ["bob", "58"]], [["carol", "absent"], ["Lee, Dan", "95"]]]) {
        let mut records = Records::new(output.schemas());
        chunk.iter().for_each(|fields| records.push_fields(fields));
        writer.write(SequenceNumber::new(number, &failed), &mut records, &mut scratch, &mut counts).unwrap();
        rejected.extend(records.rejected.into_iter().map(|rejected| rejected.line));
    }
    let files = writer.finish(1, &mut counts, &mut Anomalies::default()).unwrap();

    let found: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.staged.bytes, file.staged.crc32)).collect();
    let expected = [
        ("student_score_059.csv", "name,score\nbob,58\n"),
        ("student_score_90100.csv", "name,score\nalice,91\n\"Lee, Dan\",95\n"),
    ];
    assert_eq!(found, expected.map(|(path, text)| (path, text.len() as u64, crc32fast::hash(text.as_bytes()))));
    assert_eq!(rejected, [b"carol\tabsent"]);
    assert_eq!(counts, Counts { offered: 4, rejected_by_routing: 1, written: 3, ..Counts::default() });
}

#[test]
fn batches_are_full_however_the_schemas_alternate() {
    let context = Context::default();
    let names = [concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/plugins/fan-out.wasm"), "jsonl"].map(str::to_owned);
    let limits = SandboxLimits::default();
    let plugins = Plugins::load(&names, &[], &limits, &Storage::default(), &Runtime::default(), &context).unwrap();
    let ids = [0, 1].map(|id| SchemaId::from_byte(id).unwrap());
    let schema = |name: &str| Schema { columns: vec![name.into(), "n".into()], ..Schema::default() };
    let schemas = Schemas::new((ids[0], schema("even")), [(ids[1], schema("odd"))]);
    let spec = OutputSpec { time: "2016-09-30T00:00:00+00:00".into(), schemas, ..OutputSpec::default() };
    let configured = plugins.configure(&spec, &[]).unwrap();
    let output = Output::new(configured, spec, Arc::new(NoInputs), &context).unwrap();

    let (mut records, mut expected) = (Records::new(output.schemas()), String::new());
    for n in 0..1000 {
        records.push_fields(&["here", &n.to_string()]);
        records.rows[n].schema = ids[n % 2];
        expected += &format!("{{\"{}\":\"here\",\"n\":\"{n}\"}}\n", ["even", "odd"][n % 2]);
    }
    let id = WriterId { index: 0, suffix: String::new(), name: "memory".into() };
    let budget = Budget { memory: 1 << 20, descriptors: 8, threads: 1 };
    let writer = Writer::new(&output, id, Arc::new(DiscardingSink::new().unwrap()), budget).unwrap();
    let (mut scratch, mut counts, failed) = (WriterScratch::default(), Counts::default(), AtomicBool::new(false));
    writer.write(SequenceNumber::new(0, &failed), &mut records, &mut scratch, &mut counts).unwrap();
    let files = writer.finish(1, &mut counts, &mut Anomalies::default()).unwrap();

    assert_eq!(Vec::from_iter(files.iter().map(|file| file.staged.crc32)), [crc32fast::hash(expected.as_bytes())]);
    let OutputFormat::Encoding { pool: encoder, .. } = &output.chain.format else { panic!("jsonl is an encoder") };
    // For each schema, the router gets one batch, and the encoder a small first one and the rest.
    assert_eq!([&output.chain.routers[0], encoder].map(|pool| *pool.batches.lock().unwrap()), [2, 4]);
}

#[test]
fn chunks_that_come_early_are_deferred_and_then_stored_in_order() {
    let (context, spec) = (Context::default(), OutputSpec::default());
    let plugins =
        Plugins::load(&[], &[], &SandboxLimits::default(), &Storage::default(), &Runtime::default(), &context);
    let configured = plugins.unwrap().configure(&spec, &[]).unwrap();
    let output = Output::new(configured, spec, Arc::new(NoInputs), &context).unwrap();
    let id = WriterId { index: 0, suffix: String::new(), name: "memory".into() };
    let budget = Budget { memory: 1 << 20, descriptors: 8, threads: 1 };
    let writer = Writer::new(&output, id, Arc::new(DiscardingSink::new().unwrap()), budget).unwrap();
    let (mut scratch, mut counts, failed) = (WriterScratch::default(), Counts::default(), AtomicBool::new(false));
    let number = |number| SequenceNumber::new(number, &failed);

    // One thread reuses its buffers. The first chunk that it gets is written from where it lies, as it ends with an LF.
    let mut records = Records::new(output.schemas());
    let [third, second, first] = [(2, "third", "\n"), (1, "second", ""), (0, "first", "")].map(|(index, line, end)| {
        records.clear_rows();
        records.bytes.clear();
        records.push_fields(&[line]);
        records.store(end.as_bytes());
        writer.write_or_defer(number(index), &mut records, &mut scratch, &mut counts, |_| true).unwrap().deferred
    });
    assert!(first.is_none());
    for (index, deferred) in [(1, second), (2, third)] {
        assert!(writer.is_due(number(index)) && !writer.is_due(number(index + 1)));
        writer.store_deferred(number(index), &deferred.unwrap(), &mut scratch, &mut counts).unwrap();
    }
    let files = writer.finish(1, &mut counts, &mut Anomalies::default()).unwrap();
    assert_eq!(Vec::from_iter(files.iter().map(|it| it.staged.crc32)), [crc32fast::hash(b"first\nsecond\nthird\n")]);
}
