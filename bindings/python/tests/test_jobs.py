"""Options, summaries and errors."""

import dataclasses
import datetime
import json
import logging
import pickle
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import outform
import pyarrow as pa
import pytest
from support import MISBEHAVING, PROJECT, command, names, rows, tree

EXAMPLES = PROJECT / "examples"
FRAME = pa.table({"name": ["ann", "bob"], "score": [70, 45]})


def test_the_summary_holds_what_the_command_prints() -> None:
    lookup = {"map": "enrich", "knowledge": EXAMPLES / "knowledge.tsv", "lookup": 6, "time": "2016-09-30"}
    flags = [f"--{name}={value}" for name, value in lookup.items()]
    printed = json.loads(command("run", EXAMPLES / "logs", "-o", "expected", "--json", "--plugin=tocrawl", *flags))

    summary = outform.run(EXAMPLES / "logs", "out", plugin="tocrawl", **lookup)

    assert tree("out") == tree("expected")
    fields = json.loads(json.dumps(dataclasses.asdict(summary)))
    fields["plugins"][0]["from"] = fields["plugins"][0].pop("origin")
    counts = dict.fromkeys(fields["counts"], 0) | printed["counts"]
    assert fields == printed | {"output": "out", "seconds": summary.seconds, "counts": counts}
    assert summary.counters["hits"] > 0
    assert pickle.loads(pickle.dumps(summary)) == summary


def test_the_counts_are_those_of_the_program() -> None:
    """The program leaves some out where they are zero, so no one job shows them all."""
    struct = (PROJECT / "host/record/counts.rs").read_text().partition("pub struct Counts {")[2].partition("}")[0]
    assert [field.name for field in dataclasses.fields(outform.Counts)] == re.findall(r"pub (\w+): u64", struct)


def test_the_options_are_the_flags_of_the_program() -> None:
    flags = dict(re.findall(r"(?m)^  (?:-\w, | {4})--([a-z-]+)( <)?", command("run", "--help")))
    for name in ["output", "json", "quiet", "help", "no-header"]:
        del flags[name]
    options = {name.replace("_", "-"): kind for name, kind in outform.Options.__annotations__.items()}
    del options["settings"]
    assert {name: kind != bool | None for name, kind in options.items()} == {n: bool(v) for n, v in flags.items()}


def test_a_job_file_gives_what_the_call_does_not() -> None:
    Path("in.csv").write_text("a,b\n1,2\n")
    Path("job.toml").write_text('input = "in.csv"\noutput = "first"\nplugin = "jsonl"\n')
    outform.run(job="job.toml", header=True)
    outform.run(job="job.toml", output="second", header=False, columns=["x", "y"], where=None)
    outform.write(FRAME, "third", job="job.toml")
    assert rows("first") == [{"a": "1", "b": "2"}]
    assert rows("second") == [{"x": "a", "y": "b"}, {"x": "1", "y": "2"}]
    assert rows("third") == FRAME.to_pylist()


def test_settings_and_options_take_pythons_values() -> None:
    settings = {"score.bands": [50, 60.5], "score.labels": ("a", "b", "c"), "score.prefix": "-x =é'$(y) "}
    outform.write(FRAME, "out", plugin=["score", "dated"], settings=settings, time=datetime.date(2016, 9, 30))
    assert [name.partition("_")[0] for name in tree("out")] == ["-x =é'$(y) a", "-x =é'$(y) c"]
    assert all("20160930" in name for name in tree("out"))


@pytest.mark.parametrize("name", ["-", "--force", "-o", "a b\n$(c)'\"é", "a[1]*", "a=b"])
def test_any_name_is_a_path(name: str) -> None:
    Path(name).write_text("line\n")
    outform.run(iter([Path(name)]), "first")
    Path(name).unlink()
    outform.write(FRAME, name)
    assert list(tree("first").values()) == [b"line\n"]
    assert list(tree(name).values()) == [b"ann\t70\nbob\t45\n"]


def test_a_tilde_is_the_home_directory(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(Path.cwd()))
    outform.write(FRAME, "~/first")
    outform.run("~/first", Path("~/second"))
    assert names() == ["first", "second"]


def test_a_dry_run_and_an_append_of_nothing_say_so() -> None:
    large = pa.table({"a": pa.repeat(1, 3_000_000)})
    assert outform.write(large, "out", dry_run=True).outcome == "dry-run"
    assert names() == []
    outcomes = [outform.run(EXAMPLES / "logs", "out", if_exists="append").outcome for _ in range(2)]
    assert outcomes == ["committed", "nothing-new"]


def test_rejected_rows_are_counted_and_logged(
    caplog: pytest.LogCaptureFixture, capfd: pytest.CaptureFixture[str]
) -> None:
    summary = outform.write(pa.table({"name": list("abc"), "score": ["1", "absent", "3"]}), "out", plugin="score")
    assert (summary.counts.rejected, summary.counts.written) == (1, 2)
    assert "rejected 1 record" in summary.warnings[0]
    assert caplog.record_tuples == [("outform", logging.WARNING, summary.warnings[0])]
    assert capfd.readouterr() == ("", "")


def test_threads_run_jobs_at_once() -> None:
    def append(number: int) -> None:
        outform.write(pa.table({"a": [number] * 1000}), "out", plugin="jsonl", if_exists="append")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(8)))
    assert sorted(row["a"] for row in rows("out")) == sorted(list(range(8)) * 1000)


def test_a_default_timeout_for_sockets_does_not_apply() -> None:
    socket.setdefaulttimeout(1e-6)
    try:
        assert outform.write(pa.table({"a": pa.repeat(1, 300_000)}), "out").counts.written == 300_000
    finally:
        socket.setdefaulttimeout(None)


def misbehaving(mode: str) -> dict[str, Any]:
    return {"plugin": MISBEHAVING, "settings": {"misbehaving.mode": mode, "misbehaving.argument": 1}}


@pytest.mark.parametrize(
    ("options", "error", "kind", "message"),
    [
        ({"if_exists": "overwrite"}, outform.UsageError, "usage", "possible values: fail, replace"),
        ({"plugin": "score", "settings": {"score.band": 1}}, outform.UsageError, "usage", "band"),
        ({"plugin": "score,dated"}, outform.UsageError, "usage", r'give a list: \["score", "dated"\]'),
        ({"format": "parquet"}, outform.UsageError, "usage", "plugin='parquet'"),
        (misbehaving("refuse"), outform.PluginError, "plugin-refused", "these records are not for me"),
        (misbehaving("panic"), outform.PluginError, "plugin-crashed", "cannot abide 1"),
        (misbehaving("name-parent"), outform.PluginError, "plugin-invalid", r"\.\./x"),
        ({"max_output": 1}, outform.LimitError, "limit", "max-output"),
    ],
)
def test_a_failure_has_its_class_and_message_and_publishes_nothing(
    options: dict[str, Any], error: type[outform.Error], kind: str, message: str
) -> None:
    # It is more than the job will have read when it fails.
    frame = pa.table({"a": pa.repeat(1, 3_000_000)})
    with pytest.raises(error, match=message) as raised:
        outform.write(frame, "out", **options)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.kind, str(copy)) == (error, kind, str(raised.value))
    assert error is not outform.LimitError or copy.limit == "max-output"
    assert names() == []


def test_faults_of_the_input_the_output_and_the_disk_differ() -> None:
    with pytest.raises(outform.InputError, match="the input missing does not exist"):
        outform.run("missing", "out")
    with pytest.raises(outform.InputError, match="the list of inputs is empty"):
        outform.run(Path().glob("*.log"), "out")
    outform.write(FRAME, "out")
    with pytest.raises(outform.OutputError, match="out"):
        outform.write(FRAME, "out")
    with pytest.raises(outform.StorageError, match="too long"):
        outform.write(FRAME, "x" * 300 + "/out")


def test_a_password_stays_out_of_an_error() -> None:
    with pytest.raises(outform.UsageError) as raised:
        outform.write(FRAME, "out", threads="mysql://user:hunter2@127.0.0.1/db")
    assert "user" in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plugins": "score"}, "did you mean 'plugin'"),
        ({"json": False}, "there is no option 'json'"),
        ({"force": "no"}, "force must be True or False"),
        ({"select": ["a", "b"]}, "select takes a string, a number or a path, not list"),
        ({"plugin": {"score", "dated"}}, "not set"),
        ({"settings": ["score.bands=50"]}, "settings must be a mapping"),
        ({"settings": {"score.prefix=a": "b"}}, "a setting must have a name"),
        ({"settings": {"score": {"bands": 50}}}, "the setting score takes"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(options: dict[str, Any], message: str) -> None:
    with pytest.raises(TypeError, match=message):
        outform.write(FRAME, "out", **options)
    assert names() == []
