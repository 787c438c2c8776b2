"""The jobs that Outform and its peers all run. Commands start in the scratch folder, and write to `out`."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Contender

OUTFORM = "Outform"
DURABLE = "Outform, durable"

COLUMNS = [f"c{n}" for n in range(1, 50)]
RAW = "header=false, quote='', escape='', auto_detect=false"
TSV = "format csv, header false, quote '', delim '\t'"
SINK = "include_header=False, quote_style='never', separator='\\t', mkdir=True"
BAND = "least(greatest(s // 10, 5), 9)"
KEEP = "level <> 'debug' and not starts_with(req.path, '/health')"
PICK = (
    r"ts::timestamptz as ts, level, regexp_replace(client, '\.\d+$', '.0') as net,"
    " req.path as path, req.agent as agent, status, ms, trace"
)
SUMS = "sum(up) as up, sum(down) as down, count(*) as n"


@dataclass(frozen=True)
class Job:
    title: str
    flags: list[str | Path]
    input: Path
    check: str
    peers: dict[str, list[str]]
    # The goals: how many times as fast as the fastest peer, and in how much memory.
    speedup: float
    mib: int
    # Where the files are compressed, also how many times as large as the smallest peer's they may be.
    size: float | None = None

    @property
    def files(self) -> list[Path]:
        return [self.input, *(flag for flag in self.flags if isinstance(flag, Path))]


def host(bench: Bench, *arguments: str | Path, durable: bool = False) -> list[str | Path]:
    return [bench.host, "run", "-o", "out", *([] if durable else ["--no-sync"]), *arguments]


def contenders(bench: Bench, job: Job) -> list[Contender]:
    return [
        Contender(OUTFORM, host(bench, *job.flags, job.input), job.check),
        Contender(DURABLE, host(bench, *job.flags, job.input, durable=True), job.check),
        *(Contender(name, command, job.check) for name, command in job.peers.items()),
    ]


def shell(line: str) -> list[str]:
    return ["sh", "-c", line]


def duckdb(query: str, options: str, settings: str = "") -> list[str]:
    sql = f"set enable_progress_bar = false; {settings} copy ({query}) to 'out' ({options})"
    return [sys.executable, "-c", f"import duckdb; duckdb.sql({sql!r})"]


def polars(*steps: str) -> list[str]:
    return [sys.executable, "-c", "import polars as pl; " + "".join(steps)]


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def read_csv(path: Path, columns: dict[str, str], separator: str = "\t") -> str:
    return f"read_csv({literal(path)}, columns={columns}, delim='{separator}', {RAW})"


def scan_csv(path: Path, schema: str, separator: str = "\t") -> str:
    return f"pl.scan_csv({str(path)!r}, separator={separator!r}, has_header=False, quote_char=None, schema={schema})"


def sink_by(key: str) -> str:
    return f".sink_csv(pl.PartitionBy('out', key='{key}', include_key=False), {SINK})"


def events_job(events: Path) -> Job:
    peers = {
        "DuckDB": duckdb(
            f"select *, hour(ts) h from (select {PICK} from read_ndjson({literal(events)}) where {KEEP})",
            "format parquet, partition_by h",
            "set timezone = 'UTC';",
        ),
        "Polars": polars(
            f"c = pl.col; req = c('req').struct; pl.scan_ndjson({str(events)!r})",
            ".filter((c('level') != 'debug') & ~req.field('path').str.starts_with('/health'))",
            ".select(c('ts').str.to_datetime('%Y-%m-%dT%H:%M:%S%.fZ', time_zone='UTC'), 'level',",
            r" c('client').str.replace(r'\.\d+$', '.0').alias('net'), req.field('path'), req.field('agent'),",
            " 'status', 'ms', 'trace').with_columns(h=c('ts').dt.hour())",
            ".sink_parquet(pl.PartitionBy('out', key='h', include_key=False), compression='snappy', mkdir=True)",
        ),
    }
    plugins = ["--plugin", "partition", "-D", "partition.by=ts:hour", "--plugin", "parquet"]
    return Job("Events", ["--where", KEEP, "--select", PICK, *plugins], events, "events", peers, 1.5, 256, 1.1)


def traffic_job(traffic: Path) -> Job:
    peers = {
        "DuckDB": duckdb(
            f"select phone, {SUMS} from read_csv({literal(traffic)}) group by 1 order by 1",
            "format csv, per_thread_output",
        ),
        "Polars": polars(
            f"pl.scan_csv({str(traffic)!r}).group_by('phone').agg(pl.col('up', 'down').sum(), n=pl.len())",
            ".sort('phone').sink_csv('out/part')",
        ),
    }
    return Job("Traffic", ["--reduce", SUMS, "--key", "phone", "--plugin", "csv"], traffic, "csv", peers, 2, 128)


def all_jobs(data: Path) -> dict[str, Job]:
    log, known, scores = data / "access.log", data / "knowledge.tsv", data / "scores.tsv"
    quoted_log = shlex.quote(str(log))
    # The peers are fastest with a whole line as one column, where the job needs only one field of it.
    duckdb_lines, polars_lines = read_csv(log, {"l": "varchar"}, "\x01"), scan_csv(log, "{'l': pl.String}", "\x01")
    duckdb_table = read_csv(log, dict.fromkeys(COLUMNS, "varchar"))
    polars_table = scan_csv(log, f"dict.fromkeys({COLUMNS}, pl.String)")

    enrich_peers = {
        "DuckDB": duckdb(
            "select c is null miss, if(c is null, u, l) a, coalesce(c, 'tocrawl') b"
            f" from (select l, split_part(l, chr(9), 29) u from {duckdb_lines})"
            f" left join {read_csv(known, {'k': 'varchar', 'c': 'varchar'})} on u = k",
            f"{TSV}, partition_by miss",
        ),
        "Polars": polars(
            f"m = pl.col('c').is_null(); {polars_lines}.with_columns(u=pl.col('l').str.split('\\t').list.get(28))",
            ".join(" + scan_csv(known, "{'u': pl.String, 'c': pl.String}") + ", 'u', 'left', maintain_order='left')",
            ".select(miss=m, a=pl.when(m).then('u').otherwise('l'), b=pl.col('c').fill_null('tocrawl'))",
            sink_by("miss"),
        ),
        "mawk": shell(
            r"""mawk -F'\t' 'NR == FNR {k[$1] = $2; next} $29 in k {print $0 "\t" k[$29] > "out/hits"; next}"""
            rf""" {{print $29 "\ttocrawl" > "out/misses"}}' {shlex.quote(str(known))} {quoted_log}"""
        ),
    }
    score_peers = {
        "DuckDB": duckdb(
            f"select n, s, {BAND} b from (select n, sum(v) // count(*) s"
            f" from {read_csv(scores, {'n': 'varchar', 'v': 'int'})} group by n) order by n",
            f"{TSV}, partition_by b",
        ),
        "Polars": polars(
            scan_csv(scores, "{'n': pl.String, 'v': pl.Int32}"),
            ".group_by('n').agg(s=pl.col('v').sum() // pl.len()).sort('n')",
            ".with_columns(b=(pl.col('s') // 10).clip(5, 9))",
            sink_by("b"),
        ),
    }
    rotate_peers = {
        "DuckDB": duckdb(f"from {duckdb_lines}", f"{TSV}, file_size_bytes '64MiB'"),
        "split": shell(f"split -C 64M {quoted_log} out/part"),
    }
    partition_peers = {
        "DuckDB": duckdb(f"select l, split_part(l, chr(9), 5) c from {duckdb_lines}", f"{TSV}, partition_by c"),
        "Polars": polars(
            polars_lines, ".with_columns(c=pl.col('l').str.splitn('\\t', 6).struct.field('field_4'))", sink_by("c")
        ),
        "mawk": shell(rf"""ulimit -n 2048; mawk -F'\t' '{{print > ("out/" $5)}}' {quoted_log}"""),
    }
    jsonl_peers = {
        "DuckDB": duckdb(f"from {duckdb_table}", "format json, per_thread_output"),
        "Polars": polars(polars_table, ".sink_ndjson('out/part')"),
    }
    parquet_peers = {
        "DuckDB": duckdb(f"from {duckdb_table}", "format parquet, per_thread_output"),
        "Polars": polars(polars_table, ".sink_parquet('out/part', compression='snappy')"),
    }
    sort_peers = {"sort": shell(f"LC_ALL=C sort -t '\t' -k29,29 -s -S128M -T . {quoted_log} -o out/part")}

    def flags(line: str, *more: str | Path) -> list[str | Path]:
        return [*line.split(), *more]

    enrich = flags("--plugin tocrawl --map enrich --lookup 29 --knowledge", known)
    partition = flags("--plugin partition -D partition.by=5")
    columns = f"--columns {','.join(COLUMNS)}"
    parquet = flags(f"--plugin parquet {columns}")
    sort = flags("--reduce sort --key 29 --memory 128MiB")
    return {
        "enrich": Job("Enrich", enrich, log, "groups", enrich_peers, 5.5, 64),
        "score": Job("Score", flags("--plugin score --reduce avg"), scores, "groups", score_peers, 4, 128),
        "rotate": Job("Rotate", flags("--plugin rotate -D rotate.size=64MiB"), log, "lines", rotate_peers, 2, 64),
        "partition": Job("Partition", partition, log, "groups", partition_peers, 3, 160),
        "jsonl": Job("To JSONL", flags(f"--plugin jsonl {columns}"), log, "jsonl", jsonl_peers, 2.5, 64),
        "parquet": Job("To Parquet", parquet, log, "parquet", parquet_peers, 1.3, 256, 1.1),
        "sort": Job("Sort", sort, log, "sequence", sort_peers, 3.5, 160),
        "events": events_job(data / "events.jsonl"),
        "traffic": traffic_job(data / "traffic.csv"),
    }
