"""Writes a JSON array for each value of a field, as `2016-09-30/404.json`."""

import json

import outform


class Plugin(outform.Plugin):
    description = outform.Description(
        "by-value",
        "1.0.0",
        "Writes a JSON array for each value of a field",
        [outform.Setting("field", "1", "The field's number, from 1")],
    )
    between = ",\n"

    def __init__(self, job: outform.Job, settings: dict[str, str]) -> None:
        super().__init__(job, settings)
        if not settings["field"].isdecimal() or not 1 <= int(settings["field"]) <= 10_000:
            raise outform.Refuse("by-value.field must be a number from 1 to 10000")
        self.needs = outform.Needs(to_route=[int(settings["field"])], one_writer=True, extension=".json")

    def route(self, record: outform.Record) -> outform.Target:
        return outform.Target(stem=outform.escape(record[0]))

    def name(self, file: outform.File) -> outform.File:
        file.target.directory = f"{self.job.time[:10]}/{file.target.directory}".rstrip("/")
        return file

    def header(self, file: outform.File) -> str:
        return "[\n"

    def encode(self, record: outform.Record) -> str:
        fields = [record.text(place) for place in range(len(record))]
        return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))

    def trailer(self, file: outform.File) -> str:
        return "\n]\n"
