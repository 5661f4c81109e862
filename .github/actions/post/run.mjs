// @ts-check
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

/**
 * @typedef {{path: string, line: number, end_line: number, severity: string, title: string, body: string, suggestion?: string}} Finding
 * @typedef {{passed: number} & Record<"fixed" | "added" | "broken" | "still_failing" | "flaky" | "lost", string[]>} Tests
 * @typedef {object} Verification
 * @property {string} command
 * @property {boolean} passed
 * @property {boolean} clean
 * @property {{passed: boolean} | null} before
 * @property {Tests | null} [tests]
 * @property {{tried: number, caught: number} | null} [mutants]
 * @typedef {{kind: string, path: string | null, line: number | null, detail: string}} Attention
 * @typedef {object} Result The keys of errand's result that are posted.
 * @property {string} status
 * @property {string} answer
 * @property {string[]} questions
 * @property {string[]} [warnings]
 * @property {{code: string, message: string} | null} error
 * @property {{findings?: Finding[], summary?: string, replies?: Record<string, string>} | null} output
 * @property {Attention[]} [attention] An artifact of an earlier release has none.
 * @property {Verification | null} verification
 * @property {{model: string, passed: boolean} | null} judgement
 * @property {{steps: number, input_tokens: number, output_tokens: number, cost_usd: number | null}} usage
 * @property {{model: string | null}} config
 * @typedef {object} Run
 * @property {Result} result
 * @property {string} patch The path of the patch.
 * @property {string} commit The commit that the run started from.
 * @property {string[]} merged The commits of the remote that the run merged. An artifact of version 1 names none.
 * @property {string} prefix The way from the top of the repository down to the run's workspace.
 */

/** @type {(id: unknown) => boolean} */
const isCommit = (id) => typeof id === "string" && /^[0-9a-f]{40,64}$/.test(id);

/** @type {(folder: string) => Run} */
export function readRun(folder) {
  /** @type {(name: string) => any} */
  const read = (name) => {
    const path = join(folder, name);
    if (!existsSync(path)) throw new Error(`${folder} has no ${name}. Download the artifact of the errand action there first.`);
    return JSON.parse(readFileSync(path, "utf8"));
  };
  const { version, commit, prefix, merged = [] } = read("checkout.json");
  if (version !== 1 && version !== 2) {
    throw new Error("The artifact is from another version of the errand action. Pin both actions to one commit.");
  }
  if (![commit, ...merged].every(isCommit)) throw new Error("The run was not in a git checkout. Add actions/checkout before it.");
  return { result: read("result.json"), patch: resolve(folder, "changes.patch"), commit, merged, prefix };
}
