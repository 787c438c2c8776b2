"""Print a line that is equal for two outputs which hold the same records.

usage: fingerprint.py KIND DIR
"""

import sys
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import duckdb

COLUMNS = [f"c{n}" for n in range(1, 50)]
# An event, with the hour of the directory that holds it. The contenders name that directory differently.
EVENT = "epoch_us(ts), level, net, path, agent, status::bigint, ms, trace, columns('^h(our)?$')::int"


def visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith((".", "_")))


def files(path: Path) -> list[Path]:
    return [file for child in visible(path.iterdir()) for file in files(child)] if path.is_dir() else [path]


def lines(path: Path) -> tuple[int, int]:
    """The same lines, in any files and any order."""
    count = total = 0
    for file in files(path):
        with file.open("rb") as stream:
            for line in stream:
                count += 1
                total += zlib.crc32(line)
    return count, total


def groups(path: Path) -> tuple[int, int]:
    """The same lines, shared out alike among the files or folders at the top, whatever their names."""
    found = sorted(lines(child) for child in visible(path.iterdir()))
    return sum(count for count, _ in found), zlib.crc32(repr(found).encode())


def sequence(path: Path) -> tuple[int, int]:
    """The same lines in the same order."""
    count = checksum = 0
    for file in files(path):
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                count += block.count(b"\n")
                checksum = zlib.crc32(block, checksum)
    return count, checksum


def rows(reader: str, path: Path) -> tuple[int, int]:
    """The same rows in any order. The peers write an empty field as null."""
    values = ", ".join(f"coalesce({column}, '')" for column in COLUMNS)
    return typed_rows(f"concat_ws(chr(9), {values})", reader, path)


def typed_rows(columns: str, reader: str, path: Path) -> tuple[int, int]:
    """The same typed rows in any order."""
    query = f"select count(*), sum(hash({columns})) from {reader}"
    [(count, total)] = duckdb.execute(query, [[str(file) for file in files(path)]]).fetchall()
    return count, total


KINDS: dict[str, Callable[[Path], tuple[int, int]]] = {
    "lines": lines,
    "groups": groups,
    "sequence": sequence,
    "jsonl": lambda path: rows(f"read_ndjson(?, columns={dict.fromkeys(COLUMNS, 'varchar')})", path),
    "parquet": lambda path: rows("read_parquet(?)", path),
    "events": partial(typed_rows, EVENT, "read_parquet(?, hive_partitioning=true)"),
    "csv": partial(typed_rows, "*columns(*)", "read_csv(?)"),
}

if __name__ == "__main__":
    duckdb.execute("set enable_progress_bar = false")
    print("{} records, checksum {:x}".format(*KINDS[sys.argv[1]](Path(sys.argv[2]))))
