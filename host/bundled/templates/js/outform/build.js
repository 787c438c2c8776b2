// Builds the component, exporting an interface for each method that the plugin defines.

import { readFile, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { componentize } from "@bytecodealliance/componentize-js";
import Plugin from "../plugin.js";

const INTERFACES = { route: "routing", name: "naming", encode: "encoding", open: "writing" };

function fail(message) {
  console.error(`plugin.js: ${message}`);
  process.exit(1);
}

const methods = Object.keys(INTERFACES).filter((method) => method in Plugin.prototype);
if (methods.length === 0) fail("the class needs a method route, name, encode or open");
if (methods.includes("encode") && methods.includes("open")) fail("the class can have encode or open, but not both");

const exported = methods.map((method) => `export ${INTERFACES[method]};`).join(" ");
const { component } = await componentize({
  sourcePath: resolve("outform/exports.js"),
  witWorld: `${await readFile("wit/plugin.wit", "utf8")}\nworld plugin { export setup; ${exported} }`,
  worldName: "plugin",
  // The sandbox has no network, and its clocks stand still.
  disableFeatures: ["http", "fetch-event", "clocks"],
});
await writeFile(process.argv[2], component);
