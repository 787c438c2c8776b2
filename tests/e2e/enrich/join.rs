//! Tests of `--map join`, and of the keys and the knowledge that it shares with `enrich`.

use std::io::Write;

use super::{counter, written};
use crate::support::{Folder, HOST, Ran, run};

const JOIN: &str = "run in.csv -o out --if-exists replace --no-sync --map join --knowledge k.csv";

/// Joins `knowledge` to `input`. Each of `arguments` may hold spaces.
pub fn join(input: &str, knowledge: &str, arguments: &[&str]) -> (String, Ran) {
    let folder = Folder::new();
    let ran = run(folder.write("in.csv", input).write("k.csv", knowledge).command(JOIN).args(arguments));
    (if folder.exists("out") { written(&folder) } else { String::new() }, ran)
}

#[test]
fn hits_and_misses_are_one_stream_under_one_header() {
    let (text, ran) =
        join("day,url\n1,/a\n2,/b\n3,/c\n", "url,kind,owner\n/a,\"x,y\",ann\n/c,z\n", &["--lookup", "url"]);
    assert_eq!(text, "day,url,kind,owner\n1,/a,\"x,y\",ann\n2,/b,,\n3,/c,z,\n", "{ran:?}");
}

#[test]
fn later_steps_see_the_joined_columns_and_their_nulls() {
    let (input, knowledge) = ("day,url\n1,/a\n2,/b\n3,/a\n", "url,kind,cost\n/a,news,5\n");
    for (arguments, expected) in [
        (&["--where", "kind is null"][..], "day,url,kind,cost\n2,/b,,\n"),
        (&["--select", "day, coalesce(cost * 2, 0) as twice"], "day\ttwice\n1\t10\n2\t0\n3\t10\n"),
        (&["--reduce", "count", "--key", "kind"], "news\t2\n\t1\n"),
        (&["--reduce", "sort", "--key", "kind"], "day,url,kind,cost\n1,/a,news,5\n3,/a,news,5\n2,/b,,\n"),
    ] {
        let (text, ran) = join(input, knowledge, &[&["--lookup", "url"], arguments].concat());
        assert_eq!(text, expected, "{ran:?}");
    }
    join(input, knowledge, &["--lookup", "url", "--min-hits", "70%"]).1.exits(1).says("2 of 3 records");
    join(input, knowledge, &["--lookup", "day"]).1.exits(1).says("give --lookup 2");
    join(input, knowledge, &["--lookup", "url", "--misses", "once"]).1.exits(2).says("belongs to --map enrich");
}

#[test]
fn of_rows_with_one_key_the_last_is_joined() {
    let (text, ran) = join("n,user\n1,u1\n", "u1,red\nu1,blue\n", &["--lookup", "user"]);
    ran.succeeds().says("the last is used");
    assert_eq!(text, "n,user,content\n1,u1,blue\n");
}

#[test]
fn a_name_that_is_taken_gets_a_number() {
    let (text, ran) = join("id,Name\n1,a\n", "id,name,name_1,\n1,b,c,d\n", &["--lookup", "id"]);
    ran.says("\"name\" is joined as \"name_2\"");
    assert_eq!(text, "id,Name,name_2,name_1,field4\n1,a,b,c,d\n");
}

#[test]
fn the_knowledges_header_can_be_stated() {
    let knowledge = "fruit,hue\napple,red\n";
    let joined =
        |header| join("n,what\n1,apple\n2,fruit\n", knowledge, &["--lookup", "what", "--knowledge-header", header]);
    assert_eq!(joined("yes").0, "n,what,hue\n1,apple,red\n2,fruit,\n");
    assert_eq!(joined("no").0, "n,what,content\n1,apple,red\n2,fruit,hue\n");
    join("n,what\n1,apple\n", knowledge, &["--lookup", "what"])
        .1
        .says("in the lookup table")
        .says("--knowledge-header yes");
}

#[test]
fn nothing_lands_in_another_column_of_a_ragged_record() {
    let folder = Folder::new();
    let good = "1,a,x\n".repeat(30);
    folder
        .write("in.csv", format!("n,url,note\n{good}2,a\n3,a,y,,\n4,\"a\",y,,\n5,a,y,z\n"))
        .write("k.csv", "a\tnews\n");
    for step in ["join", "enrich"] {
        let job = format!("{} --lookup url", JOIN.replace("join", step));
        folder.host(&job).succeeds();
        assert!(written(&folder).ends_with("1,a,x,news\n3,a,y,news\n4,a,y,news\n"), "{}", written(&folder));
        assert_eq!(folder.rejects("out").len(), 2);
        folder.host(&format!("{job} --select content")).succeeds();
        assert_eq!(written(&folder).matches("news\n").count(), 32);

        folder.write("typed", "a\t1\t2\na\t1\na\t1\t2\t3\n");
        let job = job.replace("in.csv", "typed --format tsv --types 3:int").replace("url", "1");
        folder.host(&job).succeeds().says("2 of 3 fields");
        assert_eq!(written(&folder), "a\t1\t2\tnews\na\t1\t2\t3\tnews\n");
    }
}

#[test]
fn a_spreadsheets_unused_columns_do_not_shift_the_joined_ones() {
    let (text, _) = join("n;url;note;;\n1;a;x;;\n2;a;;;\n3;b;y;;\n", "url,kind\na,news\n", &["--lookup", "url"]);
    assert_eq!(text, "n;url;note;kind\n1;a;x;news\n2;a;;news\n3;b;y;\n");
}

#[test]
fn a_hit_may_have_more_fields_than_names_unless_the_contents_name_is_used() {
    let folder = Folder::new();
    folder.write("in", "1\ta\tz\n").write("known", "a\tnews\n");
    let job = "run in -o out --if-exists replace --columns n,url --map enrich --knowledge known --lookup url";
    for (options, expected) in
        [("", "1\ta\tz\tnews\n"), ("--plugin tocrawl", "1\ta\tz\tnews\n"), ("--reduce count --key -1", "news\t1\n")]
    {
        folder.host(&format!("{job} {options}")).succeeds();
        assert_eq!(written(&folder), expected);
    }
    for options in ["--plugin jsonl", "--reduce count --key content"] {
        folder.host(&format!("{job} {options}")).exits(1).says("3 fields for 2 columns");
    }
}

#[test]
fn a_name_that_could_be_an_expression_still_shows_the_header() {
    for name in ["length(cm)", "not found"] {
        let (text, ran) = join(&format!("who,{name}\nbob,a\n"), "a,news\n", &["--lookup", name]);
        assert_eq!(text, format!("who,{name},content\nbob,a,news\n"), "{ran:?}");
    }
}

#[test]
fn a_value_with_the_inputs_separator_stays_one_field() {
    let folder = Folder::new();
    folder.write("in", "1|a\n2|b\n").write("k.csv", "a\tx|y\tz\nb\tp\tq\n");
    folder.host(&format!("{} --lookup 2 --separator | --format tsv", JOIN.replace("in.csv", "in"))).succeeds();
    assert_eq!(written(&folder), "1|a|\"x|y\"|z\n2|b|p|q\n");
}

#[test]
fn a_typed_key_is_compared_by_value_whichever_side_has_it() {
    let folder = Folder::new();
    folder
        .write("in.csv", "id,n\n007,1\n8.0,2\nx,3\n")
        .write("k.jsonl", "{\"id\":7,\"v\":true}\n{\"id\":8,\"v\":null}\n");
    folder.host(&format!("{} --lookup id --plugin jsonl", JOIN.replace("k.csv", "k.jsonl"))).succeeds();
    assert_eq!(written(&folder).lines().next(), Some(r#"{"id":"007","n":"1","v":true}"#));
    assert_eq!([counter(&folder, "hits"), counter(&folder, "misses")], [2, 1]);

    let (text, ran) =
        join("id,n\n7,1\n,2\n", "id,v\n07,old\n007,new\nx,no\n", &["--lookup", "id", "--types", "id:int"]);
    ran.says("1 row whose key is not of that type").says("another spelling");
    assert_eq!(text, "id,n,v\n7,1,new\n,2,\n");
}

#[test]
fn a_columns_name_stays_a_field_and_anything_else_is_an_expression() {
    let input = "user-agent,Page URL,cs(Referer),lower(user),user,agent\n1,2,3,4,9,4\n";
    let knowledge = "1,one\n2,two\n3,three\n4,four\n5,five\n";
    for (lookup, content) in [
        ("user-agent", "one"),
        ("Page URL", "two"),
        ("cs(Referer)", "three"),
        ("lower(user)", "four"),
        ("user - agent", "five"),
        ("\"Page URL\" + 1", "three"),
    ] {
        let (text, ran) = join(input, knowledge, &["--lookup", lookup, "--select", "content"]);
        assert_eq!(text, format!("content\n{content}\n"), "{lookup}: {ran:?}");
    }
    for (lookup, cause) in [("lowr(user)", "^^^^"), ("lower(usr)", "^^^"), ("Page URI", "there is no column")] {
        join(input, knowledge, &["--header", "--lookup", lookup]).1.exits(2).says(cause);
    }
    let (text, ran) = join("n,v\n1,1\n2,x\n3,1\n", "2,two\n", &["--header", "--lookup", "v + 1"]);
    ran.succeeds().says("rejected 1 record").says("--lookup");
    assert_eq!(text, "n,v,content\n1,1,two\n3,1,two\n");
}

#[test]
fn knowledge_may_be_compressed_or_piped_and_in_any_format() {
    let folder = Folder::new();
    folder.write("in.csv", "1\tp1\n2\tp2\n");
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    folder
        .write("k.csv", "p1,apple\n")
        .write("k.csv.gz", gzip("\u{feff}p1,apple\r\n"))
        .write("k.gz", gzip("p1\tapple\n"));
    folder.write("k.jsonl", "{\"id\":\"p1\",\"fruit\":\"apple\"}\n");
    folder.host("run k.jsonl -o table --plugin parquet").succeeds();
    let parquet = format!("table/{}", folder.tree("table").into_keys().next().unwrap());
    for (step, miss) in [("enrich", "p2\ttocrawl"), ("join", "2\tp2\t")] {
        let job =
            format!("run in.csv --format tsv -o out --if-exists replace --no-sync --map {step} --lookup 2 --knowledge");
        for knowledge in ["k.csv", "k.csv.gz", "k.gz", "k.jsonl", &parquet] {
            folder.host(&format!("{job} {knowledge}")).succeeds();
            assert_eq!(written(&folder), format!("1\tp1\tapple\n{miss}\n"), "{knowledge}");
        }
        for piped in ["k.csv", "k.gz"] {
            run(folder.program("sh").args(["-c", &format!("cat {piped} | \"$0\" {job} /dev/stdin"), HOST])).succeeds();
            assert_eq!(written(&folder), format!("1\tp1\tapple\n{miss}\n"), "{piped}");
        }
    }
}

#[test]
fn empty_knowledge_makes_every_record_a_miss() {
    for (knowledge, expected) in [("", "n,url,content\n1,a,\n"), ("url,kind\n", "n,url,kind\n1,a,\n")] {
        let (text, ran) = join("n,url\n1,a\n", knowledge, &["--lookup", "url"]);
        ran.succeeds().says("The lookup table is empty");
        assert_eq!(text, expected);
    }
}

#[test]
fn a_tenant_may_join_and_is_skipped_until_the_knowledge_changes() {
    let folder = Folder::new();
    let job = "input = ['in.csv']\noutput = 'out'\nif-exists = 'replace'\nmap = 'join'\nknowledge = 'k.csv'\n\
        knowledge-header = 'yes'\nlookup = 'lower(url)'\nmatch = 'prefix'\nmisses = 'all'\n";
    folder.write("t/job.toml", job).write("t/in.csv", "n,url\n1,/A/b\n");
    folder.write("batch.toml", "[[tenant]]\nname = 't'\nroot = 't'\njobs = ['job.toml']\n");
    for (name, is_skipped) in [("kind", false), ("kind", true), ("sort", false)] {
        let ran = folder.write("t/k.csv", format!("rule,{name}\n/a,news\n")).host("batch batch.toml --json");
        assert_eq!(ran.succeeds().json()["jobs"][0]["outcome"] == "skipped", is_skipped, "{ran:?}");
        assert_eq!(folder.text("t/out/part-m-00000"), format!("n,url,{name}\n1,/A/b,news\n"));
    }
}

#[test]
fn routing_a_miss_of_enrich_by_another_field_gets_a_warning_that_names_join() {
    let folder = Folder::new();
    folder.write("in.csv", "day,url\n1,/a\n2,/b\n").write("k.csv", "url,kind\n/a,news\n");
    let job = format!("{JOIN} --lookup url --plugin partition -D partition.by=1");
    folder.host(&job.replace("join", "enrich")).succeeds().says("use --map join");
    assert!(!folder.host(&job).succeeds().stderr.contains("warning"));
    assert!(folder.exists("out/day=2"));
}

#[test]
fn the_jobs_nulls_are_also_the_knowledges() {
    let (input, knowledge) = ("n,url\n1,a\n2,b\n3,c\n", "url,kind\na,\nb,NA\nc,news\n");
    let flags = ["--lookup", "url", "--select", "n", "--where", "kind is null"];
    assert_eq!(join(input, knowledge, &[&flags[..], &["--null", "NA"]].concat()).0, "n\n2\n");
    assert_eq!(join(input, knowledge, &[&flags[..], &["--null", ""]].concat()).0, "n\n1\n");
}

#[test]
fn a_key_that_is_not_the_knowledges_first_column_gets_a_warning() {
    let ran = join("id,n\n1,5\n", "row,id,name\n0,1,ann\n1,2,bob\n", &["--lookup", "id"]).1;
    ran.succeeds().says("is its first column, \"row\"; to look records up by \"id\"");
}
