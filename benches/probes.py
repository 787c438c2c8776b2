"""Outform against itself: what the sandbox, a start, threads, size, many files and other tenants cost."""

import json
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jobs import all_jobs, host, shell
from measure import PROJECT, Bench, Contender, race

FIXTURES = PROJECT / "tests/data/plugins"
TEN_SCORES = "".join(f"student{n}\t{50 + 5 * n}\n" for n in range(10))
SCORE_JOB = 'input = ["../scores.tsv"]\noutput = "../out/{}"\nplugin = ["score"]\nreduce = "avg"\n'


@dataclass(frozen=True)
class Finding:
    what: str
    measured: str
    goal: str = ""
    is_met: bool = True


def at_most(what: str, value: float, goal: float, unit: str, detail: str = "") -> Finding:
    digits = 2 if value < 100 else 0
    return Finding(what, f"{value:.{digits}f}{unit}{detail}", f"at most {goal:g}{unit}", value <= goal)


def passthrough(bench: Bench) -> list[Finding]:
    log = bench.data / "access.log"
    bare = Contender("no plugin", host(bench, log), "lines")
    routed = Contender("router", host(bench, "--plugin", FIXTURES / "passthrough.wasm", log), "lines")
    without, with_router = race(bench, [bare, routed], [log], 3 * bench.rounds).values()
    return [at_most("A pass-through router, against no plugin", with_router.seconds / without.seconds, 1.1, "×")]


def identity_mapper(bench: Bench) -> list[Finding]:
    """The rows are short, so that the time for each record shows beside that for its bytes."""
    scores = bench.data / "scores.tsv"
    with scores.open("rb") as file:
        records = sum(1 for _ in file)
    job: list[str | Path] = ["--threads", "1", "--format", "tsv", "--no-header", scores]
    bare = Contender("no plugin", host(bench, *job), "lines")
    mapped = Contender("mapper", host(bench, "--map", FIXTURES / "identity.wasm", *job), "lines")
    without, with_mapper = race(bench, [bare, mapped], [scores], 3 * bench.rounds).values()
    added = 1e9 * (with_mapper.cpu_seconds - without.cpu_seconds) / records
    return [at_most("An identity mapper that reads one field: CPU time added to a record", added, 50, " ns")]


def large_group(bench: Bench) -> list[Finding]:
    records = 10_000_000

    def write_input() -> None:
        # Every second has one request, in a scattered order, so they are one visit only if they are sorted.
        with (bench.scratch / "requests.tsv").open("w") as file:
            file.writelines(f"crawler\t{n * 7_654_321 % records}\t/page\n" for n in range(records))

    job: list[str | Path] = ["--reduce", PROJECT / "examples/plugins/visits.wasm", "--within", "2", "--memory", "32MiB"]
    contender = Contender("one key", host(bench, *job, "requests.tsv"), prepare=write_input)
    [figure] = race(bench, [contender], rounds=1).values()
    if (bench.out / "part-r-00000").read_text() != f"crawler\t0\t{records - 1}\t{records}\t/page\n":
        raise SystemExit("error: the reducer was not given the key's records in order")
    what = "A key with ten million records through a reducer, with --memory 32MiB"
    return [at_most(what, figure.mib, 64, " MiB", f", in {figure.seconds:.1f} s")]


def startup(bench: Bench) -> list[Finding]:
    def write_input() -> None:
        (bench.scratch / "ten.tsv").write_text(TEN_SCORES)

    job = ["--plugin", "score", "ten.tsv"]
    commands: dict[str, list[str | Path]] = {
        "warm": host(bench, *job),
        "warm, durable": host(bench, *job, durable=True),
        "cold": ["env", f"XDG_CACHE_HOME={bench.scratch / 'cache'}", *host(bench, *job)],
    }
    contenders = [Contender(name, command, "groups", write_input) for name, command in commands.items()]
    warm, durable, cold = (
        1000 * figure.seconds for figure in race(bench, contenders, rounds=5 * bench.rounds).values()
    )
    return [
        at_most("Ten lines, with a warm code cache", warm, 30, " ms", f" (durable: {durable:.0f} ms)"),
        at_most("Ten lines, on the first run", cold, 300, " ms"),
    ]


def threads(name: str, bench: Bench) -> list[Finding]:
    job = all_jobs(bench.data)[name]
    contenders = [
        Contender(f"--threads {n}", host(bench, *job.flags, "--threads", n, job.input), "sequence") for n in "12"
    ]
    one, two = race(bench, contenders, job.files).values()
    speedup = one.seconds / two.seconds
    return [
        Finding(f"{job.title}: speed on two threads, against one", f"{speedup:.2f}×", "at least 1.6×", speedup >= 1.6)
    ]


def link_ten_times(bench: Bench, path: Path) -> None:
    """Fills the scratch folder's `in`."""
    (bench.scratch / "in").mkdir()
    for n in range(10):
        (bench.scratch / "in" / f"{n}{path.suffix}").hardlink_to(path)


def growth(name: str, copies: int, bench: Bench, durable: bool = False) -> list[Finding]:
    job = all_jobs(bench.data)[name]
    link_input = partial(link_ten_times, bench, job.input)
    once = Contender("once", host(bench, *job.flags, job.input, durable=durable))
    tenfold = Contender("ten times", host(bench, *job.flags, "in", durable=durable), prepare=link_input)
    # What the kernel alone takes to copy as many bytes, a sort's runs among them.
    copy = f"dd if={shlex.quote(str(job.input))} of=out/$n bs=256K status=none"
    copier = Contender("dd", shell(f"for n in $(seq {copies}); do {copy}; done"))
    small, large, *copied = race(bench, [once, tenfold, *([copier] if copies else [])], job.files).values()
    detail = f", in {large.mib:.0f} MiB; CPU time {large.cpu_seconds / small.cpu_seconds:.1f}×"
    detail += "".join(f"; {large.seconds:.1f} s, and `dd` writes as much in {dd.seconds:.1f} s" for dd in copied)
    what = f"{job.title}{', durable' if durable else ''}: time for ten times the input"
    return [at_most(what, large.seconds / small.seconds, 11, "×", detail)]


def cpu_growth(name: str, bench: Bench) -> list[Finding]:
    job, mib = all_jobs(bench.data)[name], 128
    flags = [*job.flags, "--memory", f"{mib}MiB"]
    once = Contender("once", host(bench, *flags, job.input))
    tenfold = Contender("ten times", host(bench, *flags, "in"), prepare=partial(link_ten_times, bench, job.input))
    small, large = race(bench, [once, tenfold], job.files).values()
    ratio, detail = large.cpu_seconds / small.cpu_seconds, f"; wall time {large.seconds / small.seconds:.1f}×"
    return [
        at_most(f"{job.title}: CPU time for ten times the input", ratio, 11, "×", detail),
        at_most(f"{job.title}: memory for ten times the input, with `--memory {mib}MiB`", large.mib, mib, " MiB"),
    ]


def files(bench: Bench) -> list[Finding]:
    job, pieces = all_jobs(bench.data)["enrich"], bench.data / "pieces"

    def compare(what: str, flags: list[str | Path], check: str, *copier: Contender) -> Finding:
        inputs = {"one file": job.input, "10,000 files": pieces}
        contenders = [Contender(name, host(bench, *flags, path), check) for name, path in inputs.items()]
        one, many, *copied = race(bench, [*contenders, *copier], [*job.files, pieces]).values()
        detail = "".join(f"; {many.seconds:.2f} s, and `cp -r` takes {cp.seconds:.2f} s" for cp in copied)
        return at_most(f"{what}: time for 10,000 files, against one", many.seconds / one.seconds, 3, "×", detail)

    copier = Contender("cp", ["cp", "-r", pieces, "out"])
    return [
        compare("Enrich", job.flags, "sequence"),
        compare("A copy, with a writer for each task", [], "lines", copier),
    ]


def add_tenant(bench: Bench, name: str, jobs: list[str], limits: str = "") -> Path:
    """Adds to the scratch folder's batch.toml, and gives the tenant's root."""
    root = bench.scratch / name
    (root / "jobs").mkdir(parents=True)
    for n, job in enumerate(jobs):
        (root / "jobs" / f"{n}.toml").write_text(job)
    with (bench.scratch / "batch.toml").open("a") as batch:
        batch.write(f'[[tenant]]\nname = "{name}"\nroot = "{name}"\njobs = ["jobs/*.toml"]\nlimits = {{ {limits} }}\n')
    return root


def add_spinner(bench: Bench, name: str, limits: str) -> None:
    job = 'input = ["../in"]\noutput = "../out"\nplugin = ["../misbehaving.wasm"]\n'
    root = add_tenant(bench, name, [job + '[settings.misbehaving]\nmode = "loop"\n'], limits)
    (root / "in").write_text(TEN_SCORES)
    shutil.copy(FIXTURES / "misbehaving.wasm", root)


def batch(bench: Bench) -> list[Finding]:
    def add_tenants() -> None:
        for n in range(100):
            root = add_tenant(bench, f"tenant{n}", [SCORE_JOB.format(job) for job in range(10)])
            (root / "scores.tsv").write_text(TEN_SCORES)

    [figure] = race(bench, [Contender("1,000 jobs", [bench.host, "batch", "batch.toml"], prepare=add_tenants)]).values()
    return [at_most("A batch of 100 tenants with 10 small jobs each, durable", figure.seconds, 20, " s")]


def fairness(bench: Bench) -> list[Finding]:
    def add_good() -> None:
        root = add_tenant(bench, "good", [SCORE_JOB.format(0)], 'memory = "1GiB"')
        (root / "scores.tsv").hardlink_to(bench.data / "scores.tsv")

    def add_both() -> None:
        add_spinner(bench, "spinner", 'cpu = "10s"')
        add_good()

    def good_seconds(report: str) -> float:
        jobs = {job["tenant"]: job for job in json.loads(report)["jobs"]}
        good = jobs.pop("good")
        if not good["records_written"] or any(job["wall_seconds"] < good["wall_seconds"] for job in jobs.values()):
            raise SystemExit(f"error: the good job failed, or the spinner did not outlast it:\n{report}")
        return float(good["wall_seconds"])

    command: list[str | Path] = [bench.host, "batch", "batch.toml", "--json"]
    solo = Contender("alone", command, prepare=add_good, timer=good_seconds)
    shared = Contender("beside a spinner", command, prepare=add_both, status=1, timer=good_seconds)
    alone, beside = race(bench, [solo, shared]).values()
    return [at_most("A tenant's time beside one that spins, against alone", beside.seconds / alone.seconds, 2.5, "×")]


def short_memory(bench: Bench) -> list[Finding]:
    """The spinners come first in the batch file. The batch is interrupted once the small jobs are done."""
    shutil.rmtree(bench.scratch, ignore_errors=True)
    for n in range(8):
        add_spinner(bench, f"spinner{n}", 'cpu = "60s", plugin-timeout = "1h"')
    roots = [add_tenant(bench, f"tenant{n}", [SCORE_JOB.format(job) for job in range(10)]) for n in range(42)]
    for root in roots:
        (root / "scores.tsv").write_text(TEN_SCORES)

    command: list[str | Path] = [bench.host, "batch", "batch.toml", "--json", "--memory", "1GiB"]
    with (bench.scratch / "report").open("w") as out, (bench.scratch / "log").open("w") as log:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=bench.scratch, stdout=out, stderr=log) as child:
            while child.poll() is None and not all((root / "out/9/_SUCCESS").exists() for root in roots):
                time.sleep(0.05)
            seconds = time.perf_counter() - start
            child.terminate()

    jobs = json.loads((bench.scratch / "report").read_text())["jobs"]
    spinners = [job for job in jobs if job["tenant"].startswith("spinner")]
    if sum(job["outcome"] == "committed" for job in jobs) != 420:
        raise SystemExit(f"error: a small job failed:\n{(bench.scratch / 'log').read_text()[-2000:]}")
    if any(job["error"]["kind"] != "interrupted" and job["error"].get("limit") != "cpu" for job in spinners):
        raise SystemExit(f"error: a spinner did not spin:\n{spinners}")
    most = max(job["cpu_seconds"] for job in spinners)
    what = "Memory for 4 of 50 tenants, 8 of which spin: a spinner's most CPU time when 420 small jobs are done"
    return [Finding(what, f"{most:.2f} s, after {seconds:.1f} s", "under its limit of 60 s", most < 60)]


PROBES: dict[str, Callable[[Bench], list[Finding]]] = {
    "passthrough": passthrough,
    "identity-mapper": identity_mapper,
    "large-group": large_group,
    "startup": startup,
    **{f"threads-{name}": partial(threads, name) for name in ("enrich", "score", "events", "traffic")},
    **{f"growth-{name}": partial(growth, name, copies) for name, copies in [("enrich", 8), ("score", 0), ("sort", 20)]},
    **{f"growth-{name}": partial(cpu_growth, name) for name in ("events", "traffic")},
    "growth-durable": partial(growth, "enrich", 0, durable=True),
    "files": files,
    "batch": batch,
    "fairness": fairness,
    "short-memory": short_memory,
}
