//! Tests of named stores that need no real server. `tests/full/cluster/tenants.rs` has those that do.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use super::operator::{COPY, Operator, Report, SCORES};
use super::running::{NO_TIME_LIMIT, Running};
use crate::support::{Ran, run};

const KEYS: &str = "access-key-id = 'hush-id', secret-access-key = 'hush-key', session-token = 'hush-token'";

/// A server that no job may reach.
struct Unreached(TcpListener);

impl Unreached {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    /// Returns the entry of a store on this server. `more` is further keys, each after a comma.
    fn store(&self, name: &str, path: &str, more: &str) -> String {
        let address = self.0.local_addr().unwrap();
        match path.strip_prefix("hdfs:") {
            Some(path) => format!("stores.{name} = {{ url = 'hdfs://{address}/{path}'{more} }}\n"),
            None => format!("stores.{name} = {{ url = 's3://{path}', endpoint = 'http://{address}', {KEYS}{more} }}\n"),
        }
    }

    fn assert_unreached(&self) {
        self.0.set_nonblocking(true).unwrap();
        assert_eq!(self.0.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

/// Returns a command for `host` without the user's own settings for S3.
fn clean_command(operator: &Operator, line: &str) -> Command {
    let mut command = operator.command(line);
    std::env::vars().filter(|(name, _)| name.starts_with("AWS_")).for_each(|(name, _)| _ = command.env_remove(name));
    command
}

fn run_batch(operator: &Operator) -> Ran {
    run(&mut clean_command(operator, "batch batch.toml --json"))
}

#[test]
fn a_wrong_proxy_is_refused_before_any_request_and_without_its_password() {
    let (server, operator) = (Unreached::new(), Operator::new());
    let address = server.0.local_addr().unwrap();
    operator.tenant("a", &server.store("lake", "b/a", "")).job("a", "1", "input = ['lake:in']");
    let unknown_schemes = ["htp", "socks5"].map(|scheme| format!("{scheme}://ann:hush@{address}"));
    for proxy in ["http://ann:hush@[bad", "not a url", "127.0.0.1:99999", &unknown_schemes[0], &unknown_schemes[1]] {
        for line in ["batch batch.toml", "run s3://b/in -o out"] {
            let mut command = clean_command(&operator, line);
            command.env("AWS_ENDPOINT_URL", format!("http://{address}")).env("AWS_SKIP_SIGNATURE", "true");
            let ran = run(command.env("AWS_PROXY_URL", proxy));
            assert!(!ran.exits(2).says("AWS_PROXY_URL must be like http://HOST:PORT").stderr.contains("hush"));
        }
    }
    server.assert_unreached();
}

#[test]
fn a_tenant_reaches_its_store_through_a_proxy_that_is_named_without_a_scheme() {
    let (server, proxy) = (Unreached::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (operator, address) = (Operator::new(), proxy.local_addr().unwrap());
    operator.tenant("a", &server.store("lake", "b/a", "")).job("a", "1", "input = ['lake:in']");
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let body = "<Error><Code>ReachedTheProxy</Code></Error>";
            let head = format!("HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: {}", body.len());
            _ = client.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
        }
    });
    let mut command = clean_command(&operator, "batch batch.toml --json");
    run(command.env("AWS_PROXY_URL", address.to_string())).exits(1).prints("ReachedTheProxy");
    server.assert_unreached();
}

#[test]
fn a_wrong_store_is_refused_without_its_credentials() {
    for (entry, reason) in [
        ("lake = { url = '/data' }", "expected s3://BUCKET/PATH"),
        ("lake = { url = 'gs://bucket/a' }", "expected s3://BUCKET/PATH"),
        ("lake = { url = 's3://id:hush/hush@bucket/a' }", "cannot carry credentials"),
        ("lake = { url = 's3://bucket/a/../b' }", "cannot hold `..`"),
        ("lake = { url = 's3://bucket/a*' }", "a wildcard"),
        ("lake = { url = 's3://bucket/a' }", "no credentials"),
        ("lake = { url = 's3://bucket/a' }", "`access-key-id` and `secret-access-key` in the batch file"),
        ("lake = { url = 's3://bucket/a', secret-access-key = 'hush' }", "need both"),
        ("lake = { url = 's3://bucket/a', secret-access-key = ['hush'] }", "expected a string"),
        ("lake = { url = 's3://bucket/a', secret = 'hush' }", "unknown field `secret`"),
        ("lake = { url = 's3://bucket/a', user = 'ann' }", "is for HDFS"),
        ("lake = { url = 'hdfs:///a', session-token = 'hush' }", "takes only"),
        (&format!("lake = {{ url = 's3://bucket/a', endpoint = 'minio', {KEYS} }}"), "must be like https://HOST"),
        ("hdfs = { url = 'hdfs:///a' }", "is none of"),
        ("'a/b' = { url = 'hdfs:///a' }", "a name has letters"),
    ] {
        let operator = Operator::new();
        operator.tenant("a", &format!("stores.{entry}")).job("a", "copy", COPY);
        let ran = run_batch(&operator);
        assert!(ran.exits(2).stdout.contains(reason) && !format!("{ran:?}").contains("hush"), "{entry}: {ran:?}");
        assert!(!operator.exists("a/out"));
    }
}

#[test]
fn writable_prefixes_may_not_overlap_under_any_name_of_their_server() {
    let [server, alias] = [Unreached::new(), Unreached::new()];
    let read_only = ", read-only = true";
    for (one, other, more, overlaps) in [
        ("b/acme", "b/acme", "", true),
        ("b/acme", "b//./acme/in/", "", true),
        ("b/acme/in", "b", "", true),
        ("hdfs:acme", "hdfs:acme/in", "", true),
        ("b/acme", "b/acme2", "", false),
        ("b/acme", "c/acme", "", false),
        ("b/acme", "hdfs:b/acme", "", false),
        ("b/acme", "b/acme/shared", read_only, false),
    ] {
        let operator = Operator::new();
        operator.tenant("a", &server.store("lake", one, "")).job("a", "copy", COPY);
        // This one sorts between `acme` and `acme/in`, unless prefixes are compared by their components.
        let between = alias.store("between", "b/acme-x", if other == "b" { read_only } else { "" });
        operator.tenant("b", &alias.store("lake", other, more)).job("b", "copy", COPY);
        operator.tenant("c", &between).job("c", "copy", COPY);
        let ran = run_batch(&operator);
        assert_eq!(ran.exits(if overlaps { 2 } else { 0 }).stdout.contains("overlap"), overlaps, "{one} {other}");
    }
    for (second, reason) in [
        (server.store("raw", "b/acme/raw", ""), "the writable stores"),
        (server.store("raw", "b/acme/raw", read_only), "would not be read-only"),
        (alias.store("all", "b", read_only), "another endpoint"),
    ] {
        let operator = Operator::new();
        run_batch(operator.tenant("a", &(server.store("lake", "b/acme", "") + &second))).exits(2).prints(reason);
    }
    [server, alias].iter().for_each(Unreached::assert_unreached);
}

#[test]
fn a_path_that_could_leave_its_prefix_is_refused_before_any_request() {
    let (server, operator) = (Unreached::new(), Operator::new());
    let logs = server.store("logs", "b/logs", ", read-only = true");
    operator.tenant("a", &(server.store("lake", "b/acme", "") + &server.store("wh", "hdfs:acme", "") + &logs));
    let address = server.0.local_addr().unwrap();
    let ways_out =
        ["..", "../acme2/x", "/../acme2", "a/../../acme2", "*/../../acme2/*", ".{time:.}/acme2", "%2e%2E/acme2"];
    let escaped = ["..%2Facme2", "%252e%252e/acme2", "..\\acme2"];
    let mut cases = Vec::new();
    for key in ["input", "output", "knowledge"] {
        for store in ["lake", "wh"] {
            cases.extend(ways_out.iter().chain(&escaped).map(|path| (key, format!("{store}:{path}"), "has a `..`")));
        }
        let urls = ["s3://b/acme/x", "lake://acme2/x", "hdfs:/acme/x", &format!("hdfs://{address}/acme/x")];
        cases.extend(urls.map(|url| (key, url.to_owned(), "cannot name a URL")));
    }
    cases.extend(
        ["lake:", "lake:/", "lake:./.", "wh:"].map(|path| ("output", path.to_owned(), "below its store's prefix")),
    );
    cases.push(("output", "logs:out".to_owned(), "read-only"));
    for (index, (key, path, _)) in cases.iter().enumerate() {
        let others = [("input", "../in.tsv"), ("output", "../out"), ("knowledge", "../in.tsv")];
        let keys = others.map(|(name, plain)| format!("{name} = '{}'\n", if name == *key { path } else { plain }));
        operator.write(&format!("a/jobs/{index}.toml"), keys.concat() + "map = 'enrich'\nlookup = 1");
    }
    let report = Report::of(&run_batch(&operator), 1);
    for (index, (_, _, reason)) in cases.iter().enumerate() {
        report.job("a", &index.to_string()).failed_with(reason);
    }
    server.assert_unreached();
}

#[test]
fn a_name_means_a_store_only_for_the_tenant_that_has_it() {
    let (server, operator) = (Unreached::new(), Operator::new());
    operator.tenant("a", &server.store("lake", "b/acme", "")).tenant("b", "");
    for (tenant, name) in [("a", "./lake"), ("a", "pond"), ("b", "lake")] {
        let job = format!("input = ['{name}:in']\noutput = '{name}:out'");
        operator.write(&format!("{tenant}/jobs/{name}.toml"), job).write(&format!("{tenant}/jobs/{name}:in"), SCORES);
    }
    run_batch(&operator).succeeds();
    for output in ["a/jobs/lake:out", "a/jobs/pond:out", "b/jobs/lake:out"] {
        assert_eq!(operator.text(&format!("{output}/part-m-00000")), SCORES);
    }
    server.assert_unreached();
}

#[test]
fn credentials_that_a_server_echoes_reach_no_message() {
    let (server, operator) = (Unreached::new(), Operator::new());
    operator.tenant("a", &server.store("lake", "b/acme", "")).job("a", "j", "input = ['lake:in']");
    std::thread::spawn(move || {
        for client in server.0.incoming().map(Result::unwrap) {
            let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let body = Vec::from_iter(head).join(" ");
            _ = write!(&client, "HTTP/1.1 403 No\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        }
    });
    let ran = run_batch(&operator);
    Report::of(&ran, 1).job("a", "j").failed_with("Credential=***/").failed_with("x-amz-security-token: ***");
    assert!(!format!("{ran:?}").contains("hush"), "{ran:?}");
}

#[test]
fn credentials_are_in_no_process_list_and_a_killed_job_leaves_no_temporary_files() {
    let (server, operator) = (Unreached::new(), Operator::new());
    operator.tenant("a", &(server.store("lake", "b/acme", "") + NO_TIME_LIMIT)).endless_job("a", "1");
    let running = Running::start(&operator, "");
    running.wait_for_staging("a");
    let worker = running.workers().remove(0);
    let [arguments, variables] = ["cmdline", "environ"].map(|name| fs::read_to_string(worker.join(name)).unwrap());
    assert!(!arguments.contains("hush") && !variables.contains("hush"), "{arguments} {variables}");
    let scratch = variables.split('\0').find_map(|variable| variable.strip_prefix("TMPDIR=")).unwrap();
    fs::write(format!("{scratch}/file"), "").unwrap();
    running.interrupt().job("a", "1").failed_with("interrupted");
    assert!(!fs::exists(scratch).unwrap());
    server.assert_unreached();
}

#[test]
fn a_worker_looks_up_its_servers_name_and_checks_its_certificate() {
    const CERTIFY: &str =
        "certify() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \"$@\"; }
        certify -subj /CN=authority -keyout ca.key -out ca.pem
        certify -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \\
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    let operator = Operator::new();
    run(operator.program("sh").args(["-ec", CERTIFY])).succeeds();
    let mut server = operator.program("python3");
    let server = server.args(["-c", include_str!("tls_server.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let store = format!("stores.lake = {{ url = 's3://b/acme', endpoint = 'https://localhost:{port}', {KEYS} }}");
    operator.tenant("a", &store).job("a", "j", "input = ['lake:in']");
    // The path counts from the operator's directory, and not from the tenant's root.
    let ran = run(operator.command("batch batch.toml --json").env("SSL_CERT_FILE", "ca.pem"));
    Report::of(&ran, 1).job("a", "j").failed_with("ReachedOverTls");
    server.wait().unwrap();
}
