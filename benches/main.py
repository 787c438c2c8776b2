"""Time Outform and its peers on the same jobs, after checking that they write the same records."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import parquet_input
import report
from history import HISTORY
from jobs import all_jobs, contenders
from jvm import JVM
from measure import PROJECT, Bench, Figure, race
from probes import PROBES, Finding
from shapes import SHAPES

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outform/bench"
CASES = PROBES | {"parquet-memory": parquet_input.memory} | SHAPES | HISTORY | JVM
NAMES = [*all_jobs(CACHE), *CASES]


def parse_arguments() -> argparse.Namespace:
    epilog = "HOST names the binary to measure; without it, a release build is made."
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__, epilog=epilog)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}, or a glob (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each command (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="size of the data; 1 is about 1 GB of log (default: 1)")
    parser.add_argument("--publish", action="store_true", help="put each NAME's latest figures in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.scale >= 0.001:
        parser.error("--rounds is at least 1, and --scale at least 0.001")
    for pattern in arguments.names:
        if not any(fnmatch(name, pattern) for name in NAMES):
            parser.error(f"there is no {pattern!r}; choose from {', '.join(NAMES)}")
    return arguments


def find_host() -> Path:
    if "HOST" in os.environ and Path(os.environ["HOST"]).is_file():
        return Path(os.environ["HOST"]).resolve()
    if "/" in os.environ.get("HOST", ""):  # Without a slash it is the machine's name, which some shells export.
        sys.exit(f"error: HOST is {os.environ['HOST']}, which is no file")
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=PROJECT).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def find_data(scale: float, is_needed: bool) -> Path:
    data = CACHE / f"scale-{scale:g}"
    data.mkdir(parents=True, exist_ok=True)
    # Data that another version of the script made is made again.
    script, stamp = PROJECT / "benches/make_data.py", data / "complete"
    version = hashlib.sha256(script.read_bytes()).hexdigest()
    if is_needed and not (stamp.exists() and stamp.read_text() == version):
        print(f"making the data in {data}", flush=True)
        subprocess.check_call([sys.executable, script, data, str(scale)])
        stamp.write_text(version)
    return data


def recall(data: Path, names: list[str]) -> tuple[report.Races, list[Finding]]:
    """The latest figures of each name that has any."""
    jobs = all_jobs(data)
    saved = {name: json.loads(path.read_text()) for name in names if (path := data / f"{name}.json").exists()}
    races = [(jobs[name], {k: Figure(**v) for k, v in saved[name].items()}) for name in saved if name in jobs]
    return races, [Finding(**finding) for name in saved if name in CASES for finding in saved[name]]


def main() -> None:
    arguments = parse_arguments()
    names = [name for name in NAMES if any(fnmatch(name, pattern) for pattern in arguments.names or ["*"])]
    if {"enrich", "partition"} & set(names) and not shutil.which("mawk"):
        sys.exit("error: one of the peers is mawk; install it from the system's packages")
    needs_data = not set(names) <= {*SHAPES, *HISTORY, "batch", "short-memory"}
    host, data = find_host(), find_data(arguments.scale, needs_data)
    jobs = all_jobs(data)
    # Beside the data: /tmp may be in memory, and hard links cannot leave a file system.
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        bench = Bench(host, data, Path(folder) / "scratch", arguments.rounds)
        for name in names:
            print(name, flush=True)
            job = jobs.get(name)
            results = race(bench, contenders(bench, job), job.files) if job else CASES[name](bench)
            (data / f"{name}.json").write_text(json.dumps(results, default=asdict))

    print(f"\n{report.machine()}\n\n{report.tables(*recall(data, names))}")
    if arguments.publish:
        report.publish(*recall(data, NAMES), arguments.scale)


if __name__ == "__main__":
    main()
