//! Seeded tests on generated logs, whose values are known.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::Folder;

const KEYS: [&str; 6] = ["id", "ms", "ok", "msg", "req", "a key that is too long for the decoder to predict"];

fn value_of(key: &str, rng: &mut Rng) -> Value {
    let text = |rng: &mut Rng| {
        String::from_iter(
            (0..rng.usize(..24)).map(|_| rng.choice("abcdefgh {}:,é😀\"\\\n".chars().collect::<Vec<_>>()).unwrap()),
        )
    };
    match key {
        _ if rng.u8(..20) == 0 => Value::Null,
        "id" => json!(rng.i64(..) >> rng.u32(..64)),
        "ms" => json!(f64::from(rng.i32(..)) / 64.0),
        "ok" => json!(rng.bool()),
        "req" => json!({"tags": [text(rng)], "code": rng.u8(..4)}),
        _ => json!(text(rng)),
    }
}

/// Returns a log, and the objects that `jsonl` should make of it. Keys are missing, shuffled and padded, some lines are
/// blank or cut off, and there are new keys past the sample.
fn generate(seed: u64) -> (String, Vec<Value>) {
    let (mut rng, mut log, mut expected) = (Rng::with_seed(seed), String::new(), Vec::new());
    for number in 0..12_000 {
        let mut keys = Vec::from_iter(KEYS.into_iter().filter(|_| number == 0 || rng.u8(..5) > 0));
        if rng.u8(..10) == 0 {
            rng.shuffle(&mut keys);
        }
        let (mut object, mut members) = (Map::from_iter(KEYS.map(|key| (key.to_owned(), Value::Null))), Vec::new());
        let space = if rng.u8(..10) == 0 { " " } else { "" };
        for key in keys {
            object[key] = value_of(key, &mut rng);
            members.push(format!("{space}\"{key}\":{space}{}", object[key]));
        }
        members.extend((number > 10_500 && rng.u8(..50) == 0).then(|| format!("\"late{}\":1", rng.u8(..40))));
        let line = format!("{{{}{space}}}", members.join(","));
        match rng.u8(..200) {
            0 if number > 0 => log += &line[..line.floor_char_boundary(rng.usize(1..line.len()))],
            1 => {}
            _ => {
                log += &line;
                expected.push(Value::Object(object));
            }
        }
        log += if rng.bool() { "\n" } else { "\r\n" };
    }
    (log, expected)
}

#[test]
fn threads_change_no_byte_and_splits_no_record_or_warning() {
    let ((log, expected), folder) = (generate(14), Folder::new());
    folder.write("in.jsonl", log);
    let run = |flags: &str| {
        let ran = folder.host(&format!("run in.jsonl -o out --if-exists replace --no-sync --json {flags}"));
        let warnings = ran.succeeds().json()["warnings"].clone();
        (folder.tree("out"), folder.rejects("out"), warnings)
    };
    let joined = |tree: &crate::support::Tree| String::from_utf8(tree.values().flatten().copied().collect()).unwrap();

    let one = run("--plugin jsonl --threads 1");
    let objects = Vec::from_iter(joined(&one.0).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(objects == expected, "{:?}", objects.iter().zip(&expected).find(|(found, expected)| found != expected));
    assert!(one.2.to_string().contains("and others"), "{}", one.2);
    assert!(run("--plugin jsonl --threads 5") == one);
    for split_size in [20_011, 300_000] {
        let (tree, rejects, warnings) = run(&format!("--plugin jsonl --threads 3 --split-size {split_size}"));
        assert!(tree.len() > 1 && joined(&tree) == joined(&one.0));
        assert_eq!((&rejects, &warnings), (&one.1, &one.2));
    }

    let count = |code: Value| expected.iter().filter(|object| object["req"]["code"] == code).count();
    let counts = String::from_iter((0..4).map(|code| format!("{code}\t{}\n", count(json!(code)))));
    let (tree, rejects, _) = run("--reduce count --key req.code --threads 4 --split-size 50000");
    assert_eq!((joined(&tree), rejects), (format!("{counts}\t{}\n", count(Value::Null)), one.1));
}

/// Returns an object whose keys may repeat. `a` and `b` hold objects or anything else, and `x` and `y` hold strings.
fn nested_object(depth: u8, rng: &mut Rng) -> String {
    let mut member = || {
        let key = *rng.choice(&["a", "a", "b", "x", "y", "z"]).unwrap();
        let value = match key {
            "x" | "y" => format!(r#""{}{}""#, rng.u8(..), if rng.u8(..8) == 0 { r"\u0041" } else { "" }),
            "a" | "b" if depth < 3 && rng.u8(..5) > 0 => nested_object(depth + 1, rng),
            _ => rng.choice(["1", "null", "[]", r#"[{"x":"in a list"}]"#, "1e3", r#""{""#]).unwrap().to_owned(),
        };
        format!(r#""{key}":{}{value}"#, if rng.u8(..6) == 0 { " " } else { "" })
    };
    let members = [member(), member(), member(), member()];
    format!("{{{}}}", members[rng.usize(..=members.len())..].join(","))
}

#[test]
fn nested_values_are_those_that_serde_json_finds() {
    let (mut rng, paths) = (Rng::with_seed(19), ["x", "a.x", "a.y", "a.b.y", "a.a.x"]);
    let (mut input, mut expected) = (String::new(), Vec::new());
    for number in 0..4000 {
        let mut line = nested_object(0, &mut rng);
        if number % 10 == 9 {
            line.truncate(rng.usize(1..line.len()));
        } else {
            let object: Value = serde_json::from_str(&line).unwrap();
            let find = |path: &str| object.pointer(&format!("/{}", path.replace('.', "/"))).cloned();
            expected.push(Value::from_iter(paths.map(|path| (path, find(path)))));
        }
        input += &(line + "\n");
    }
    let job = super::job(input, &format!("--columns {} --plugin jsonl", paths.join(",")));
    job.ran.succeeds();
    let written = job.folder.text("out/part-m-00000.jsonl");
    assert_eq!(Vec::from_iter(written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap())), expected);
    assert_eq!(job.folder.rejects("out").len(), 400);
}
