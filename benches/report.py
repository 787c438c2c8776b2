"""The figures as Markdown tables and as a chart."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from jobs import DURABLE, OUTFORM, Job
from measure import PROJECT, Figure
from probes import Finding

Races = list[tuple[Job, dict[str, Figure]]]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory:.0f} GiB of memory, DuckDB {version('duckdb')} and Polars {version('polars')}"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def judged(goal: str, is_met: bool) -> str:
    return goal if is_met else f"{goal}: **not met**"


def race_row(job: Job, figures: dict[str, Figure]) -> list[str]:
    def cell(name: str) -> str:
        figure = figures.get(name)
        return f"{figure.seconds:.2f} s, {figure.mib:.0f} MiB; {figure.output_mb:.0f} MB" if figure else ""

    ours = figures[OUTFORM]
    speedup = min(figures[name].seconds for name in job.peers) / ours.seconds
    tools = [f"`{name}` {cell(name)}" for name in job.peers if name not in ("DuckDB", "Polars")]
    goals = [judged(f"{job.speedup:g}×", speedup >= job.speedup), judged(f"{job.mib} MiB", ours.mib <= job.mib)]
    if job.size:
        size = ours.output_mb / min(figures[name].output_mb for name in job.peers)
        goals.append(judged(f"files {job.size:g}× (are {size:.2f}×)", size <= job.size))
    times = [cell(OUTFORM), f"{figures[DURABLE].seconds:.2f} s", cell("DuckDB"), cell("Polars"), "; ".join(tools)]
    return [job.title, *times, f"**{speedup:.2f}×**", "; ".join(goals)]


def tables(races: Races, findings: list[Finding]) -> str:
    header = ["Job", OUTFORM, "Durable", "DuckDB", "Polars", "Unix tool", "Against the fastest", "Goals"]
    against_peers = table(header, (race_row(job, figures) for job, figures in races))
    rows = ([finding.what, finding.measured, judged(finding.goal, finding.is_met)] for finding in findings)
    return "\n\n".join(filter(None, [against_peers, table(["Case", "Measured", "Goal"], rows)]))


def chart(races: Races) -> str:
    """A bar for each contender, all on one scale of seconds."""
    longest = max((figure.seconds for _, figures in races for figure in figures.values()), default=1)
    shapes = ['<text x="12" y="22" font-weight="bold">Seconds for each job; shorter is better</text>']
    y = 40
    for job, figures in races:
        shapes.append(f'<text x="12" y="{y + 12}" font-weight="bold">{job.title}</text>')
        for name, figure in figures.items():
            width = 440 * figure.seconds / longest
            colour = {OUTFORM: "#0b62d6", DURABLE: "#8db8f0"}.get(name, "#a9afb7")
            shapes += [
                f'<text x="212" y="{y + 12}" text-anchor="end">{name}</text>',
                f'<rect x="220" y="{y}" width="{width:.1f}" height="15" fill="{colour}"/>',
                f'<text x="{226 + width:.1f}" y="{y + 12}">{figure.seconds:.2f}</text>',
            ]
            y += 18
        y += 12
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def publish(races: Races, findings: list[Finding], scale: float) -> None:
    """Replaces what stands between the two marks in docs/performance.md."""
    (PROJECT / "docs/performance.svg").write_text(chart(races))
    parts = [
        f"At scale {scale:g}, on {machine()}.",
        "![Seconds for each job](performance.svg)",
        tables(races, findings),
    ]
    page, mark = PROJECT / "docs/performance.md", "<!-- benches/run -->"
    before, _, after = page.read_text().split(mark)
    page.write_text("\n\n".join([before + mark, *parts, mark + after]))
