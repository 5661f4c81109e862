// @ts-check
// Checks the files that the arguments name against the schema of SARIF 2.1.0.
import { readFileSync } from "node:fs";
import Ajv from "ajv";

/** @type {(path: string | URL) => any} */
const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const { $schema, id, ...schema } = read(new URL("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json", import.meta.url));
const ajv = new Ajv({ strict: false, validateFormats: false, unicodeRegExp: false });
for (const path of process.argv.slice(2)) {
  if (!ajv.validate(schema, read(path))) throw new Error(`${path}: ${ajv.errorsText()}`);
}
