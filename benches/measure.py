"""Time whole processes, in interleaved rounds.

Linux counts a parent's memory into its child's peak, so this process stays small, and leaves data to others.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Bench:
    """Where things are. All of `scratch` is removed before each run."""

    host: Path
    data: Path
    scratch: Path
    rounds: int

    @property
    def out(self) -> Path:
        return self.scratch / "out"


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[str | Path]
    # The kind of fingerprint.py by which its output must equal that of the others which have one.
    check: str | None = None
    prepare: Callable[[], None] | None = None
    status: int = 0
    # Reads the time that counts from standard output, where that is not the whole process's.
    timer: Callable[[str], float] | None = None


@dataclass(frozen=True)
class Figure:
    """The median times, the highest peak of memory, and the size of the data files that were written."""

    seconds: float
    cpu_seconds: float
    mib: float
    output_mb: float = 0


def race(
    bench: Bench, contenders: Sequence[Contender], inputs: Sequence[Path] = (), rounds: int | None = None
) -> dict[str, Figure]:
    """A first round, which is not timed, compares the outputs. `inputs` are large, and are warmed for each run."""
    fingerprints = {}
    for contender in contenders:
        run(bench, contender, ())
        if contender.check:
            command = [sys.executable, str(PROJECT / "benches/fingerprint.py"), contender.check, str(bench.out)]
            fingerprints[contender.name] = subprocess.check_output(command, text=True).strip()
    if len(set(fingerprints.values())) > 1:
        sys.exit(f"error: the outputs differ: {fingerprints}")

    results: list[list[Figure]] = [[] for _ in contenders]
    order, rng = list(zip(contenders, results, strict=True)), random.Random(0)
    for _ in range(rounds or bench.rounds):
        # A run leaves the machine in a state of its own, so no contender should always follow the same one.
        rng.shuffle(order)
        for contender, runs in order:
            runs.append(run(bench, contender, inputs))
    figures = {}
    for contender, runs in zip(contenders, results, strict=True):
        times = [each.seconds for each in runs]
        cpu = statistics.median(each.cpu_seconds for each in runs)
        mib = max(each.mib for each in runs)
        figure = figures[contender.name] = Figure(statistics.median(times), cpu, mib, runs[-1].output_mb)
        spread = f"({min(times):.3f} to {max(times):.3f}), CPU {cpu:6.2f} s"
        written = f"{figure.output_mb:6.1f} MB  {fingerprints.get(contender.name, '')}"
        print(f"  {contender.name:18} {figure.seconds:7.3f} s {spread} {figure.mib:5.0f} MiB  {written}", flush=True)
    return figures


def run(bench: Bench, contender: Contender, inputs: Sequence[Path]) -> Figure:
    shutil.rmtree(bench.scratch, ignore_errors=True)
    bench.out.mkdir(parents=True)
    if contender.prepare:
        contender.prepare()
    os.sync()
    if inputs:
        subprocess.check_call([sys.executable, PROJECT / "benches/warm.py", *inputs])
    stdout, stderr = bench.scratch / "stdout", bench.scratch / "stderr"
    with stdout.open("w") as out, stderr.open("w") as err:
        start = time.perf_counter()
        child = subprocess.Popen(contender.command, cwd=bench.scratch, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != contender.status:
        said = stderr.read_text()[-2000:] + stdout.read_text()[-2000:]
        sys.exit(f"error: {contender.name} exited with {child.returncode}:\n{said}")
    seconds = contender.timer(stdout.read_text()) if contender.timer else seconds
    return Figure(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, data_bytes(bench.out) / 1e6)


def data_bytes(directory: str | Path) -> int:
    """Leaves out manifests, rejects and hidden files."""
    with os.scandir(directory) as entries:
        visible = (entry for entry in entries if not entry.name.startswith((".", "_")))
        return sum(data_bytes(entry.path) if entry.is_dir() else entry.stat().st_size for entry in visible)
