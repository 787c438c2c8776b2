// Writes a JSON array for each value of a field, as `2016-09-30/404.json`.

import { Plugin, Refuse, escape } from "./outform/index.js";

export default class extends Plugin {
  static description = {
    name: "by-value",
    version: "1.0.0",
    summary: "Writes a JSON array for each value of a field",
    settings: [{ name: "field", default: "1", help: "The field's number, from 1" }],
  };
  between = ",\n";

  constructor(job, settings) {
    super(job, settings);
    const field = Number(settings.field);
    if (!Number.isInteger(field) || field < 1 || field > 10_000) {
      throw new Refuse("by-value.field must be a number from 1 to 10000");
    }
    this.needs = { toRoute: [field], oneWriter: true, extension: ".json" };
  }

  route(record) {
    return { stem: escape(record.fields[0]) };
  }

  name(file) {
    file.target.directory = [this.job.time.slice(0, 10), file.target.directory].filter(Boolean).join("/");
    return file;
  }

  header() {
    return "[\n";
  }

  encode(record) {
    return JSON.stringify(record.fields.map((_, place) => record.text(place)));
  }

  trailer() {
    return "\n]\n";
  }
}
