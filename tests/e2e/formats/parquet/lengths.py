"""Write values at the lengths where Snappy's elements and a dictionary's keys change form, and read them with pyarrow.

usage: lengths.py HOST
"""

import random
import subprocess
import sys
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

rng = random.Random(19)


def check(name: str, columns: dict[str, Sequence[bytes | None]]) -> set[str]:
    """Return the columns that have a dictionary."""
    table = pa.table({column: pa.array(values, pa.binary()) for column, values in columns.items()})
    pq.write_table(table, f"{name}.parquet")
    job = f"run {name}.parquet -o {name} --plugin parquet --writers one --no-sync"
    subprocess.run([sys.argv[1], *job.split()], check=True)
    assert pq.read_table(f"{name}/part.parquet").equals(table), name
    group = pq.read_metadata(f"{name}/part.parquet").row_group(0)
    for chunk, values in zip(map(group.column, range(group.num_columns)), columns.values(), strict=True):
        present = [value for value in values if value is not None]
        assert chunk.compression == "SNAPPY"
        assert chunk.statistics.min == min(present)[:64] and chunk.statistics.max >= max(present), name
    return {it.path_in_schema for it in map(group.column, range(group.num_columns)) if it.has_dictionary_page}


def check_snappy() -> None:
    known = rng.randbytes(140)
    copies = [known[:length] + rng.randbytes(5) for length in range(1, 141) for _ in range(3)]
    literals = [known[:20] + rng.randbytes(length) + known[:20] for length in range(300)]
    # Snappy has a shorter form for an offset of under 2048. Zeros keep the search from skipping ahead.
    offsets = [(rng.randbytes(8) + bytes(gap) + b"\1") * 2 for gap in range(2020, 2060)]
    runs = [rng.randbytes(period) * count for period in range(1, 10) for count in (5, 17, 70, 9000)]
    for name, values in {"copies": copies, "literals": literals, "offsets": offsets, "runs": runs}.items():
        check(name, {"value": values})
    # A page is compressed in blocks of 64 KiB.
    sizes = range((1 << 16) - 24, (1 << 16) + 4)
    check(
        "blocks", {f"c{size}": [rng.randbytes(size), b"a" * size, rng.randbytes(size - 9) + bytes(9)] for size in sizes}
    )


def check_dictionaries() -> None:
    # These differ only in their length, or in one byte.
    near = [bytes(length) for length in range(70)]
    near += [
        bytes(at) + b"\xff" + bytes(length - at - 1) for length in (15, 16, 17, 28, 29, 61) for at in range(length)
    ]
    short = [rng.randbytes(rng.randrange(16)) for _ in range(3000)]
    rows = range(70_000)
    columns: dict[str, Sequence[bytes | None]] = {
        "near": [rng.choice(near) for _ in rows],
        "short": [rng.choice(short) for _ in rows],
        "nulls": [None if rng.random() < 0.01 else rng.choice(short) for _ in rows],
        "late": [rng.choice(near if row % 30_000 > 29_000 else short[: row // 20 + 1]) for row in rows],
        "large": [bytes(70_000) if row % 9000 == 5 else b"" for row in rows],
    }
    assert check("dictionaries", columns) == set(columns)


if __name__ == "__main__":
    check_snappy()
    check_dictionaries()
