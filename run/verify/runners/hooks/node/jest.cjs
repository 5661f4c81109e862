// @ts-check
// Listens where jest adds up each file's result. --reporters would not do: it replaces those in the project's settings.
"use strict";
const Module = /** @type {any} */ (require("module"));
const report = require("./report.cjs");

/** @type {(file: any) => void} */
function note(file) {
  for (const test of file.testResults) {
    const outcome = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
    report.add(outcome, file.testFilePath, [...test.ancestorTitles, test.title]);
  }
  if (file.testExecError) report.add("failed", file.testFilePath);
}

function listen() {
  const load = Module._load;
  Module._load = function (/** @type {string} */ request, /** @type {any[]} */ ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== "@jest/test-result" || !report.claim("jest")) return loaded;
    /** @type {(all: any, file: any) => void} */
    const addResult = (all, file) => {
      note(file);
      loaded.addResult(all, file);
    };
    return Object.create(loaded, { addResult: { value: addResult, enumerable: true } });
  };
}

// Listening waits for a part of jest to be asked for, so that no other program has this file in its stack traces.
const resolve = Module._resolveFilename;
let listening = false;
Module._resolveFilename = function (/** @type {string} */ request, /** @type {any[]} */ ...rest) {
  if (!listening && /^(@jest\/|jest(-|$))/.test(request)) (listening = true), listen();
  return resolve.call(this, request, ...rest);
};
