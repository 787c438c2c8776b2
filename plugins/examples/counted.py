"""Writes records as they are, and ends each file with their count, so that a reader can tell that it is whole."""

import outform


class Plugin(outform.Plugin):
    description = outform.Description("counted", "1.0.0", "Ends each file with its number of records")
    needs = outform.Needs(to_write=[outform.LINE], extension=".txt")

    def open(self, file: outform.File) -> outform.Writer:
        return Writer(file.max_bytes)


class Writer:
    def __init__(self, max_bytes: int | None) -> None:
        self.max_bytes = max_bytes
        self.size = 0
        self.count = 0

    def write(self, record: outform.Record) -> bytes:
        line = (record[0] or b"") + b"\n"
        final_size = self.size + len(line) + len(last_line(self.count + 1))
        if self.count > 0 and self.max_bytes is not None and final_size > self.max_bytes:
            raise outform.Full
        self.size += len(line)
        self.count += 1
        return line

    def finish(self) -> str:
        return last_line(self.count)


def last_line(count: int) -> str:
    return f"# records: {count}\n"
