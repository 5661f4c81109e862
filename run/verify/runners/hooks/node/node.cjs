// @ts-check
// Listens to the stream of node:test's events. --test-reporter would not do: it replaces the reporter that the check has.
"use strict";
const { resolve } = require("path");
const { Readable } = require("stream");
const report = require("./report.cjs");

const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
/** @type {string[]} */
const names = [];

/** @type {(type: string, data: any) => void} */
function note(type, data) {
  if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
  if (type !== "test:pass" && type !== "test:fail") return;
  const file = String(data.file || process.argv[1]).replace(/^file:\/\//, "");
  const outcome = data.skip !== undefined || data.todo !== undefined ? "skipped" : type === "test:pass" ? "passed" : "failed";
  const cause = data.details && data.details.error && data.details.error.failureType;
  if (resolve(data.name) === file) noteFile(file, outcome);
  else if (!data.details || data.details.type !== "suite") report.add(outcome, file, [...names.slice(0, data.nesting), data.name]);
  else if (outcome === "failed" && cause !== "subtestsFailed") report.add(outcome, file);
  // The parent process sets the exit code, and it passes over a failure that is marked as expected.
  if (outcome === "failed" && isChild && report.forgive) data.todo = true;
}

/**
 * A file with no tests is one test.
 * @type {(file: string, outcome: string) => void}
 */
function noteFile(file, outcome) {
  report.add(outcome, file, outcome === "failed" ? [] : ["(file)"]);
}

const push = Readable.prototype.push;
Readable.prototype.push = function (chunk, encoding) {
  if (chunk && this.constructor && this.constructor.name === "TestsStream" && report.claim("node")) note(chunk.type, chunk.data);
  return push.call(this, chunk, encoding);
};

// From Node 22 the parent process loads no hook, so each child also speaks for its file.
if (isChild && report.claim("node")) {
  process.on("exit", (code) => {
    if (code ? report.failures === 0 : report.tests === 0) noteFile(process.argv[1], code ? "failed" : "passed");
  });
}
