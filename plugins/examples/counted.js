// Writes records as they are, and ends each file with their count, so that a reader can tell that it is whole.

import { Full, LINE, Plugin } from "./outform/index.js";

const LINE_FEED = 10;
const lastLine = (count) => `# records: ${count}\n`;

export default class extends Plugin {
  static description = { name: "counted", version: "1.0.0", summary: "Ends each file with its number of records" };
  needs = { toWrite: [LINE], extension: ".txt" };

  open({ maxBytes = Infinity }) {
    let [size, count] = [0, 0];
    return {
      write({ fields: [text] }) {
        const line = new Uint8Array(text.length + 1);
        line.set(text);
        line[text.length] = LINE_FEED;
        if (count > 0 && size + line.length + lastLine(count + 1).length > maxBytes) throw new Full();
        size += line.length;
        count += 1;
        return line;
      },
      finish: () => lastLine(count),
    };
  }
}
