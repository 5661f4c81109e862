// @ts-check
// Node loads this as it starts. It waits for a test runner, and then has that runner report to errand.
"use strict";
if (process.env.ERRAND_TEST_REPORTS && require("worker_threads").isMainThread) {
  if (process.env.ERRAND_TEST_SHIM) process.env.PATH = `${process.env.ERRAND_TEST_SHIM}:${process.env.PATH}`;
  delete process.env.ERRAND_TEST_SHIM;
  const program = process.argv[1] || "";
  if (/[\\/]vitest(\.mjs)?$/.test(program)) require("./vitest.cjs").install();
  else if (/[\\/]_?mocha(\.c?js)?$|[\\/]mocha[\\/]lib[\\/]cli[\\/]/.test(program)) require("./mocha.cjs");
  else require("./jest.cjs"), require("./node.cjs");
}
