"""Write every type from CSV to Parquet, and check what pyarrow, DuckDB, Polars and pandas read.

usage: engines.py HOST
"""

import csv
import math
import random
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

rng = random.Random(14)


@dataclass
class Column:
    kind: str
    arrow: pa.DataType
    duckdb: str
    # The extremes and the awkward values. A date is in days and a time in its unit, since Python has no year 0.
    values: list[Any]

    def text(self, value: Any) -> str:
        if value is None:
            return "NULL"
        if self.kind == "date":
            return day_text(value)
        if pa.types.is_timestamp(self.arrow):
            places = 6 if self.arrow.unit == "us" else 9
            seconds, fraction = divmod(value, 10**places)
            days, second = divmod(seconds, 86400)
            return f"{day_text(days)}T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}.{fraction:0{places}}Z"
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)

    def another(self) -> Any:
        """Return a value that is unlikely to repeat."""
        first, second = self.values[:2]
        if self.kind == "float":
            return round(rng.gauss(0, 10 ** rng.randrange(20)), rng.randrange(3, 20))
        if pa.types.is_decimal(self.arrow):
            limit = 10 ** rng.randint(1, self.arrow.precision) - 1
            return Decimal(f"{rng.randint(-limit, limit)}e-{self.arrow.scale}")
        if self.kind == "text":
            return "t" + "".join(rng.choices("ab\0é\U0001f600", k=rng.randrange(40)))
        if self.kind == "bytes":
            return rng.randbytes(rng.randrange(70))
        if self.kind == "json":
            return f"[{rng.random()}]"
        return rng.random() < 0.5 if self.kind == "bool" else rng.randint(first, second) >> rng.randrange(20)


def day_text(days: int) -> str:
    # The calendar repeats every 400 years.
    cycles, day = divmod(days + 719_162, 146_097)
    within = date.fromordinal(day + 1)
    return f"{within.year + 400 * cycles:04}-{within:%m-%d}"


def decimal(precision: int, scale: int) -> Column:
    most = 10**precision - 1
    values = [Decimal(f"{digits}e-{scale}") for digits in (-most, most, 0, -1, 1)]
    kind = f"decimal({precision},{scale})"
    return Column(kind, pa.decimal128(precision, scale), kind.upper(), values)


FIRST_DAY, LAST_DAY, DAY = -719_528, 2_932_896, 86400 * 10**6
# 0000-02-29, 1900-02-28, 1900-03-01, 2000-02-29 and 2000-03-01.
LEAP_DAYS = [FIRST_DAY + 59, -25_509, -25_508, 11_016, 11_017]
ZONED = "TIMESTAMP WITH TIME ZONE"
COLUMNS = {
    "text": Column("text", pa.string(), "VARCHAR", ["", "a\tb", 'c\r\n"d"\n', "z", "é", "x" * 300]),
    "cut": Column("text", pa.string(), "VARCHAR", ["a" + "é" * 40, "b" + "\ud7ff" * 30, "b" * 60 + "\U0010ffff" * 3]),
    "bytes": Column("bytes", pa.binary(), "BLOB", [b"", b"\0", b"\x7f", b"\x80" + b"\xff" * 99]),
    "highest": Column("bytes", pa.binary(), "BLOB", [b"a", b"\xff" * 65]),
    "json": Column("json", pa.string(), "VARCHAR", ['{"a":[1,null]}', "null", '"x"']),
    "bool": Column("bool", pa.bool_(), "BOOLEAN", [False, True]),
    "int": Column("int", pa.int64(), "BIGINT", [-(2**63), 2**63 - 1, 0, -1, 12345678, 10**16]),
    "float": Column("float", pa.float64(), "DOUBLE", [-math.inf, math.inf, 5e-324, sys.float_info.max, 0.1, -0.0]),
    "nan": Column("float", pa.float64(), "DOUBLE", [1.0, math.nan, 2.0]),
    "zero": Column("float", pa.float64(), "DOUBLE", [0.0, -0.0]),
    "date": Column("date", pa.date32(), "DATE", [FIRST_DAY, LAST_DAY, -1, 0, *LEAP_DAYS]),
    "micros": Column("timestamp", pa.timestamp("us", "UTC"), ZONED, [FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1, -1]),
    "nanos": Column("timestamp(9)", pa.timestamp("ns", "UTC"), ZONED, [2 - 2**63, 2**63 - 2, -1, 1]),
    **{f"d{p}": decimal(p, s) for p, s in [(1, 0), (9, 2), (10, 10), (18, 3), (19, 0), (26, 5), (38, 0), (37, 37)]},
}
Rows = dict[str, list[Any]]


def write(name: str, rows: Rows, *options: str) -> str:
    with open(f"{name}.csv", "w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        texts = [[column, *map(COLUMNS[column].text, values)] for column, values in rows.items()]
        csv.writer(file, quoting=csv.QUOTE_MINIMAL).writerows(zip(*texts))
    types = ",".join(f"{column}:{COLUMNS[column].kind}" for column in rows)
    job = f"run {name}.csv -o {name} --format csv --header --null NULL --max-rejects 0 --writers one"
    subprocess.run([sys.argv[1], *job.split(), "--types", types, "--plugin", "parquet", *options], check=True)
    return f"{name}/part.parquet"


def plain(array: Any) -> list[Any]:
    """Return the values as `Column.values` has them."""
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.int32() if pa.types.is_date(array.type) else pa.int64())
    return list(array.to_pylist())


def check_values(path: str, rows: Rows) -> None:
    schema = pa.schema((name, COLUMNS[name].arrow) for name in rows)
    assert pq.read_schema(path) == schema, pq.read_schema(path)
    relation = duckdb.read_parquet(path)
    assert [str(kind) for kind in relation.types][:12] == [COLUMNS[name].duckdb for name in rows][:12], relation.types
    tables = {
        "pyarrow": pq.read_table(path),
        "DuckDB": relation.to_arrow_table(),
        "Polars": pl.read_parquet(path).to_arrow(),
        "pandas": pa.Table.from_pandas(pd.read_parquet(path, dtype_backend="pyarrow")),
    }
    for engine, table in tables.items():
        for name, expected in rows.items():
            if (engine, name) == ("DuckDB", "nanos") and table[name].type.unit == "us":
                # DuckDB cuts an instant to microseconds, towards zero.
                expected = [it and abs(it) // 1000 * 1000 * (1 if it > 0 else -1) for it in expected]
            actual = plain(table[name].cast(COLUMNS[name].arrow))
            wrong = [pair for pair in zip(actual, expected, strict=True) if comparable(pair[0]) != comparable(pair[1])]
            assert not wrong, (path, engine, name, wrong[:3])
    # By default pandas makes Python's dates, which have no year 0.
    assert pd.read_parquet(path, columns=[name for name in rows if name != "date"]).shape[0] == len(rows["date"])


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def comparable(value: Any) -> Any:
    return repr(value) if isinstance(value, float) else value


def check_statistics(path: str, rows: Rows) -> None:
    metadata, start = pq.read_metadata(path), 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index, (name, column) in enumerate(rows.items()):
            found = group.column(index).statistics
            values = [value for value in column[start : start + group.num_rows] if value is not None]
            values = [value.encode() if isinstance(value, str) else value for value in values]
            assert found.null_count == group.num_rows - len(values), (path, name)
            if not values or any(is_nan(value) or value == b"\xff" * 65 for value in values):
                assert not found.has_min_max, (path, name)
                continue
            low, high = (found.min, found.max) if isinstance(values[0], Decimal) else (found.min_raw, found.max_raw)
            if isinstance(low, bytes):
                assert low <= min(values) and max(values) <= high and len(high) <= 65, (path, name, low, high)
                assert low[:60] == min(values)[:60] and (high == max(values) or len(max(values)) > 64), (path, name)
                # This decodes the limits of text, and so fails if a character was cut.
                assert found.min <= found.max
            else:
                assert (low, high) == (min(values), max(values)), (path, name, low, high)
            if isinstance(low, float):
                assert repr(low) != "0.0" and repr(high) != "-0.0", (path, name, low, high)
        start += group.num_rows


def dictionaries(path: str) -> set[str]:
    group = pq.read_metadata(path).row_group(0)
    return {it.path_in_schema for it in map(group.column, range(group.num_columns)) if it.has_dictionary_page}


def check_skipping() -> None:
    """Destroy every row group but one, and ask DuckDB for a row of that one by each column."""
    count, wanted = 20_000, 7000
    numbers = [(row - count // 2) * 100 + rng.randrange(100) for row in range(count)]
    rows: Rows = {
        "int": numbers,
        "float": [number / 8 for number in numbers],
        "text": [f"{chr(0x41 + row // 100)}{row:05}" + "x" * 70 * (row % 20 == 0) for row in range(count)],
        "micros": numbers,
        "date": [number // 10 for number in numbers],
        "d9": [Decimal(number) / 100 for number in numbers],
        "d26": [Decimal(number) * 10**14 for number in numbers],
    }
    path = write("sorted", rows, "-D", "parquet.row-group-size=64KiB")
    check_statistics(path, rows)
    metadata, content, start = pq.read_metadata(path), bytearray(Path(path).read_bytes()), 0
    assert metadata.num_row_groups > 4
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        if not start <= wanted < start + group.num_rows:
            for chunk in map(group.column, range(group.num_columns)):
                offset, size = chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size
                content[offset : offset + size] = b"\xff" * size
        start += group.num_rows
    Path("damaged.parquet").write_bytes(content)
    for name, values in rows.items():
        literal = f"'{COLUMNS[name].text(values[wanted])}'::{COLUMNS[name].duckdb}"
        found = duckdb.sql(f'select "int" from \'damaged.parquet\' where "{name}" = {literal}').fetchall()
        assert found == [(numbers[wanted],)], (name, found)
    try:
        duckdb.sql("select sum(\"int\") from 'damaged.parquet'").fetchall()
    except duckdb.Error:
        return
    raise AssertionError("the damage did not show in a query of every row")


def stretches(column: Column, count: int) -> list[Any]:
    """Return the column's values and nulls, in runs of many lengths."""
    values = [*column.values, None]
    while len(values) < count:
        values += [rng.choice([*column.values, None])] * rng.choice((1, 1, 1, 1, 1, 2, 7, 8, 9, 33, 70))
    return values[:count]


def main() -> None:
    duckdb.sql("set threads = 1; set TimeZone = 'UTC'")
    repeated = {name: stretches(column, 1500) for name, column in COLUMNS.items()}
    distinct = {
        name: [*column.values, None, *(column.another() for _ in range(1000))][:1000]
        for name, column in COLUMNS.items()
    }
    cases: dict[str, tuple[Rows, str]] = {
        "repeated": (repeated, "compression=snappy"),
        "zstd": (repeated, "compression=zstd"),
        "distinct": (distinct, "compression=zstd"),
        "groups": ({name: distinct[name] + repeated[name] for name in COLUMNS}, "row-group-size=64KiB"),
        "nulls": ({name: [None] * 9 for name in COLUMNS}, "compression=snappy"),
        "empty": ({name: [] for name in COLUMNS}, "compression=zstd"),
    }
    for name, (rows, setting) in cases.items():
        path = write(name, rows, "--keep-empty", "--no-sync", "-D", f"parquet.{setting}")
        check_values(path, rows)
        check_statistics(path, rows)
    assert dictionaries("repeated/part.parquet") == set(COLUMNS) - {"bool"}
    assert dictionaries("distinct/part.parquet").isdisjoint({"int", "float", "json", "micros"})
    assert pq.read_metadata("zstd/part.parquet").row_group(0).column(0).compression == "ZSTD"
    assert duckdb.sql("select count(*) from 'repeated/part.parquet' where nan > 5").fetchall() == [
        (sum(map(is_nan, repeated["nan"])),)
    ]
    stored = "select name, concat_ws(' ', type, type_length, converted_type) from parquet_schema('zstd/part.parquet')"
    assert {
        ("text", "BYTE_ARRAY UTF8"),
        ("date", "INT32 DATE"),
        ("micros", "INT64 TIMESTAMP_MICROS"),
        ("nanos", "INT64"),
        ("d9", "INT32 DECIMAL"),
        ("d10", "INT64 DECIMAL"),
        ("d18", "INT64 DECIMAL"),
        ("d19", "FIXED_LEN_BYTE_ARRAY 9 DECIMAL"),
        ("d38", "FIXED_LEN_BYTE_ARRAY 16 DECIMAL"),
    } <= set(duckdb.sql(stored).fetchall())
    check_skipping()


if __name__ == "__main__":
    main()
