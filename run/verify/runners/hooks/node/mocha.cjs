// @ts-check
// Listens to mocha's runner. --reporter would not do: mocha has only one.
"use strict";
const { EventEmitter } = require("events");
const report = require("./report.cjs");

/** @type {(suite: any) => void} */
function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

/** @type {(runner: any) => void} */
function listen(runner) {
  if (report.forgive) neverBail(runner.suite);
  for (const [event, outcome] of Object.entries({ test: "started", pass: "passed", fail: "failed", pending: "skipped" })) {
    runner.on(event, (/** @type {any} */ test) => {
      const file = test.file || (test.parent && test.parent.file) || "mocha";
      report.add(outcome, file, test.type === "hook" || !test.file ? [] : test.titlePath());
    });
  }
}

const emit = EventEmitter.prototype.emit;
EventEmitter.prototype.emit = function (/** @type {any} */ event, /** @type {any[]} */ ...values) {
  if (event === "start" && "suite" in this && "grep" in this) {
    EventEmitter.prototype.emit = emit;
    if (report.claim("mocha")) listen(this);
  }
  return emit.call(this, event, ...values);
};
