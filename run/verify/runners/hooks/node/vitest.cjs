// @ts-check
// A reporter for vitest, and the arguments that name it.
"use strict";
const { createRequire } = require("module");
const { pathToFileURL } = require("url");
const report = require("./report.cjs");

// Vite loads this file a second time, after these have been added to the arguments.
const added = ["--reporter", "default", "--reporter", __filename];
const hasOwnReporter = () => process.argv.join("\0").replace(added.join("\0"), "").includes("\0--reporter");

/** @type {(task: any, file: string, names: string[]) => void} */
function note(task, file, names) {
  const { state, errors } = task.result || {};
  if (!task.tasks) return report.add(state === "pass" ? "passed" : state === "fail" ? "failed" : "skipped", file, names);
  if (state === "fail" && errors && errors.length > 0) report.add("failed", file);
  for (const inner of task.tasks) note(inner, file, [...names, inner.name]);
}

/**
 * A reporter on the command line replaces those in the project's settings, so this makes them again.
 * @type {(vitest: any) => Promise<any[]>}
 */
async function configuredReporters(vitest) {
  const fromVitest = createRequire(require("fs").realpathSync(process.argv[1]));
  const load = (/** @type {string} */ name) => import(pathToFileURL(fromVitest.resolve(`./dist/${name}.js`)).href);
  const ReportersMap = (await load("node")).ReportersMap || (await load("reporters")).ReportersMap;
  const entries = [((vitest.vite || vitest.server).config.test || {}).reporters || []].flat();
  return (entries.length > 0 ? entries : ["default"]).flatMap((entry) => {
    const [name, options] = [entry].flat();
    return typeof name !== "string" ? [name] : ReportersMap[name] ? [new ReportersMap[name](options || {})] : [];
  });
}

module.exports = class {
  static install() {
    if (process.argv.slice(2).some((argument) => ["bench", "list", "init"].includes(argument)) || !report.claim("vitest")) return;
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added.slice(hasOwnReporter() ? 2 : 0));
  }

  async onInit(/** @type {any} */ vitest) {
    this.vitest = vitest;
    const configured = hasOwnReporter() ? [] : await configuredReporters(vitest).catch(() => []);
    if (configured.length > 0) vitest.reporters.splice(0, 1, ...configured);
    await Promise.all(configured.map((reporter) => reporter.onInit && reporter.onInit(vitest)));
  }

  onTestRunEnd() {
    if (report.tests > 0) return; // Version 3 calls this by both names.
    for (const file of this.vitest.state.getFiles()) note(file, file.filepath, []);
    if (this.vitest.state.getUnhandledErrors().length > 0) report.add("failed", "vitest");
  }

  // This is the name before vitest 3.
  onFinished() {
    this.onTestRunEnd();
  }
};
