// @ts-check
// What the mock of GitHub knows. It stays in $WORK/posted.json from one process to the next.
// "state.js LIST JSON..." adds items to a list, as a person or CI would. A user is a login, and "repeat" makes several.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const file = `${process.env.WORK}/posted.json`;
const lists = ["pulls", "comments", "reviews", "lineComments", "runs", "faults", "signed"];

/** @type {Record<string, any>} */
export const state = existsSync(file)
  ? JSON.parse(readFileSync(file, "utf8"))
  : { lastID: 5_000_000_000, workflowRuns: 0, ...Object.fromEntries(lists.map((name) => [name, []])) };

export const save = () => writeFileSync(file, JSON.stringify(state));

/**
 * Ids pass 32 bits, as GitHub's do.
 * @type {(list: string, item: object) => any}
 */
export function add(list, item) {
  state[list].push({ id: ++state.lastID, ...item });
  return state[list].at(-1);
}

if (process.argv[1].endsWith("state.js")) {
  const [list, ...items] = process.argv.slice(2);
  for (const { repeat = 1, ...item } of items.map((text) => JSON.parse(text))) for (let n = 0; n < repeat; n++) add(list, item);
  save();
}
