"""Measure the CPU time of single tasks, as Spark's executors run them. docs/scale.md is worked out from these.

usage: task_costs.py HOST DATA        DATA comes from `make_data.py DATA 0.14`, whose log is about one split

It stands in for spark-submit, so it needs no Spark: it runs each stage's first task five times, and commits nothing.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ENRICH = "--plugin tocrawl --map enrich --lookup 29 --knowledge knowledge.tsv"
JOBS = {
    "enrich": f"{ENRICH} --writers per-task access.log",
    "enrich, one writer": f"{ENRICH} access.log",
    "enrich, a tiny task of 75,000": f"{ENRICH} --writers per-task --split-size 1720 access.log",
    "score": "--plugin score -D score.style=named --reduce avg scores.tsv",
    "sort": "--reduce sort --key 29 access.log",
}


def stand_in(order_file: str) -> None:
    order = json.loads(Path(order_file).read_bytes())
    with open(os.environ["COSTS"], "a") as costs:
        for tasks in order["stages"]:
            command = [order["host"], "task", "--bundle", order["bundle"], "--threads", "1", tasks[0]]
            usages = []
            for _ in range(5):
                _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
                if status != 0:
                    sys.exit(f"{shlex.join(command)} failed")
                usages.append(usage)
            seconds = statistics.median(usage.ru_utime + usage.ru_stime for usage in usages)
            print(f"  task {tasks[0]}: {seconds:.2f} s, {usages[-1].ru_maxrss >> 10} MiB", file=costs)


def main(host: str, data: str) -> None:
    for title, flags in JOBS.items():
        with tempfile.TemporaryDirectory() as scratch:
            submit, costs = Path(scratch, "bin/spark-submit"), Path(scratch, "costs")
            submit.parent.mkdir()
            submit.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, os.path.abspath(__file__)])} "$@"\n')
            submit.chmod(0o755)
            command = [os.path.abspath(host), "run", "--engine", "spark", "-o", f"{scratch}/out", *flags.split()]
            variables = {**os.environ, "SPARK_HOME": scratch, "COSTS": str(costs)}
            ran = subprocess.run(command, cwd=data, env=variables, capture_output=True, text=True, check=False)
            print(title, costs.read_text() if costs.exists() else ran.stderr, sep="\n", end="", flush=True)


if __name__ == "__main__":
    if "COSTS" in os.environ:
        stand_in(sys.argv[-1])
    elif len(sys.argv) == 3:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
