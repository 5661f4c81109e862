// @ts-check
// The report of one Node process. Tests replace functions of fs, so it keeps its own.
"use strict";
const { openSync, writeSync } = require("fs");
const { stringify } = JSON;
const folder = process.env.ERRAND_TEST_REPORTS;

/** @type {number | undefined} */
let descriptor;
let runner = "";
/**
 * Tests may share a name, and are then numbered.
 * @type {Map<string, number>}
 */
const ended = new Map();

exports.forgive = Boolean(process.env.ERRAND_TEST_FORGIVE);
exports.tests = 0;
exports.failures = 0;

/**
 * Gives the report to the first runner that asks. What its tests run in their turn is not reported.
 * @type {(name: string) => boolean}
 */
exports.claim = (name) => {
  if (runner) return runner === name;
  runner = name;
  try {
    descriptor = openSync(`${folder}/hook-${name}-${process.pid}-${process.hrtime().join("")}`, "a");
  } catch {
    return true; // The check has removed its temp folder, and so its tests have no names.
  }
  delete process.env.ERRAND_TEST_REPORTS;
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").split(`--require "${__dirname}/hook.cjs"`).join("").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  if (exports.forgive) forgiveAtExit();
  return true;
};

/** @type {(outcome: string, suite: string, names?: string[]) => void} */
exports.add = (outcome, suite, names = []) => {
  exports.tests++;
  if (outcome === "failed") exports.failures++;
  const name = names.join(" > ");
  const earlier = ended.get(`${suite}\0${name}`) || 0;
  if (name && outcome !== "started") ended.set(`${suite}\0${name}`, earlier + 1);
  const test = { outcome, suite, name, case: earlier > 0 ? ` (${earlier + 1})` : "" };
  if (descriptor !== undefined) writeSync(descriptor, `${stringify(test)}\n`);
};

// Runners set the exit code in listeners of their own, so this must come after all of them.
function forgiveAtExit() {
  const emit = process.emit;
  process.emit = /** @type {any} */ (
    function (/** @type {any[]} */ ...event) {
      const heard = Reflect.apply(emit, process, event);
      if (event[0] === "exit" && exports.failures > 0 && descriptor !== undefined) {
        writeSync(descriptor, "errand: forgiven\n");
        process.exitCode = 0;
      }
      return heard;
    }
  );
}
