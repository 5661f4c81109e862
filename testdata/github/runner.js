// @ts-check
// "runner.js RECIPE EVENT.json" runs a recipe's jobs against the mock, with this repository's actions as they are written.
// The event has its name under event_name. GitHub's own actions have stand-ins.
// "runner.js -- SCRIPT" only runs a script, with the mock at $GITHUB_API_URL.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { parse } from "yaml";
import { withGitHub } from "./mock.js";

// The package's entry point loads its JSON in a way that Node refuses, so the parts are imported by their files.
const parts = "./node_modules/@actions/expressions/dist";
const [{ Lexer }, { Parser }, { Evaluator }, { reviver }, { truthy }, { BooleanData, StringData }] = await Promise.all(
  ["lexer", "parser", "evaluator", "data/reviver", "result", "data/index"].map((name) => import(`${parts}/${name}.js`)),
);

/** @typedef {{contexts: any, env: Record<string, string>, artifacts: string}} Scope */
const work = process.env.WORK ?? "";
const functions = [
  { name: "always", minArgs: 0, maxArgs: 0, call: () => new BooleanData(true) },
  { name: "cancelled", minArgs: 0, maxArgs: 0, call: () => new BooleanData(false) },
  { name: "hashfiles", minArgs: 1, maxArgs: 99, call: () => new StringData("hash") },
];

/** @type {(expression: string, contexts: object) => any} */
function evaluate(expression, contexts) {
  const tree = new Parser(new Lexer(expression).lex().tokens, Object.keys(contexts), functions).parse();
  return new Evaluator(tree, JSON.parse(JSON.stringify(contexts), reviver), new Map(functions.map((known) => [known.name, known]))).evaluate();
}

/** @type {(text: unknown, contexts: object) => string} */
const fill = (text, contexts) => String(text).replace(/\$\{\{(.*?)\}\}/gs, (_, expression) => evaluate(expression, contexts).coerceString());

/**
 * Without a function that says otherwise, a condition also asks that nothing before it has failed.
 * @type {(condition: string | undefined, contexts: object, succeeded: boolean) => boolean}
 */
function holds(condition = "true", contexts, succeeded) {
  return (succeeded || /always\(|cancelled\(/.test(condition)) && truthy(evaluate(condition.replace(/^\$\{\{|\}\}$/g, ""), contexts));
}

/** @type {(values: object | undefined, contexts: object) => Record<string, string>} */
const fillAll = (values, contexts) => Object.fromEntries(Object.entries(values ?? {}).map(([key, text]) => [key, fill(text, contexts)]));

/** @type {(command: string[], cwd: string, env: Record<string, string>) => Promise<Record<string, string>>} */
async function execute([program, ...args], cwd, env) {
  const outputs = `${mkdtempSync(`${work}/step`)}/outputs`;
  writeFileSync(outputs, "");
  const [code] = await once(spawn(program, args, { cwd, env: { ...process.env, ...env, GITHUB_OUTPUT: outputs }, stdio: ["ignore", 1, 2] }), "close");
  if (code !== 0) throw new Error(`${args.at(-1)} exited with ${code}`);
  const found = readFileSync(outputs, "utf8").matchAll(/^([\w-]+)(?:=(.*)|<<(.+)\n([^]*?)\n\3)$/gm);
  return Object.fromEntries([...found].map(([, name, line, , block]) => [name, line ?? block]));
}

/** @type {(dir: string, given: Record<string, string>, permissions: Record<string, string>) => void} */
function checkOut(dir, { ref = "main", "fetch-depth": depth = "1", "persist-credentials": persist = "true" }, permissions) {
  if (!permissions.contents) throw new Error("the token may not read contents");
  /** @type {(...args: string[]) => unknown} */
  const git = (...args) => execFileSync("git", ["-C", dir, ...args]);
  git("init", "-q");
  git("remote", "add", "origin", `file://${work}/remotes/project`);
  if (depth === "0") git("fetch", "-q", "origin");
  git("fetch", "-q", ...(depth === "0" ? [] : [`--depth=${depth}`]), "origin", ref);
  git("checkout", "-q", "FETCH_HEAD");
  if (persist !== "true" || permissions.contents !== "write") git("config", "remote.origin.pushurl", `${work}/may-not-push`);
}

/** @type {(uses: string, given: Record<string, string>, scope: Scope) => Promise<Record<string, string>>} */
async function useAction(uses, given, scope) {
  const { env, artifacts } = scope;
  const name = uses.split("@")[0];
  if (name === "actions/checkout") {
    checkOut(env.GITHUB_WORKSPACE, given, JSON.parse(scope.contexts.github.token));
  } else if (name === "actions/upload-artifact") {
    cpSync(given.path, `${artifacts}/${given.name}`, { recursive: true });
  } else if (name === "actions/download-artifact") {
    cpSync(`${artifacts}/${given.name}`, given.path, { recursive: true });
  } else if (!/^actions\/(cache|setup-go)/.test(name)) {
    const folder = name.replace("OWNER/errand", process.env.SOURCE ?? "");
    const action = parse(readFileSync(`${folder}/action.yml`, "utf8"));
    const defaults = Object.fromEntries(Object.entries(action.inputs).map(([key, input]) => [key, input.default ?? ""]));
    const inputs = { ...fillAll(defaults, scope.contexts), ...given };
    if (action.runs.using === "composite") {
      const contexts = { ...scope.contexts, inputs };
      return runSteps(action.runs.steps, { ...scope, contexts, env: { ...env, GITHUB_ACTION_PATH: folder } });
    }
    const variables = Object.fromEntries(Object.entries(inputs).map(([key, value]) => [`INPUT_${key.toUpperCase()}`, value]));
    return execute([process.execPath, `${folder}/${action.runs.main}`], env.GITHUB_WORKSPACE, { ...env, ...variables });
  }
  return {};
}

/**
 * Returns the context "steps", or throws the first failure once the steps that run regardless have run.
 * @type {(steps: any[], scope: Scope) => Promise<{}>}
 */
async function runSteps(steps, scope) {
  const contexts = { ...scope.contexts, steps: {} };
  let failure;
  for (const step of steps) {
    if (!holds(step.if, contexts, !failure)) continue;
    const env = { ...scope.env, ...fillAll(step.env, contexts) };
    const dir = resolve(env.GITHUB_WORKSPACE, fill(step["working-directory"] ?? ".", contexts));
    try {
      const outputs = await (step.uses
        ? useAction(step.uses, fillAll(step.with, contexts), { ...scope, contexts, env })
        : execute(["bash", "-e", ...(step.shell ? ["-o", "pipefail"] : []), "-c", fill(step.run, contexts)], dir, env));
      contexts.steps[step.id] = { outputs };
    } catch (error) {
      if (!step["continue-on-error"]) failure ??= error;
    }
  }
  if (failure) throw failure;
  return contexts.steps;
}

/** @type {(job: any, shared: any, env: Record<string, string>, artifacts: string) => Promise<Record<string, string>>} */
async function runJob(job, shared, env, artifacts) {
  const [temp, token] = [mkdtempSync(`${work}/job`), JSON.stringify(job.permissions)];
  const secrets = { ANTHROPIC_API_KEY: process.env.KEY };
  const contexts = { ...shared, github: { ...shared.github, token }, runner: { temp, os: "Linux" }, secrets };
  if (token.includes("write") && JSON.stringify(job).includes("secrets.")) throw new Error("it has a key and a token that can write");
  // With a file in its cache, the action builds nothing, and runs the errand that is on the PATH.
  for (const folder of ["checkout", "errand-bin"]) mkdirSync(`${temp}/${folder}`);
  writeFileSync(`${temp}/errand-bin/errand`, "", { mode: 0o755 });
  const files = { GITHUB_WORKSPACE: `${temp}/checkout`, GITHUB_PATH: `${temp}/path`, GITHUB_STEP_SUMMARY: `${temp}/summary` };
  env = { ...env, ...files, RUNNER_TEMP: temp };
  return fillAll(job.outputs, { ...contexts, steps: await runSteps(job.steps, { contexts, env, artifacts }) });
}

/** @type {(recipe: string, eventFile: string, api: string, run_id: string) => Promise<void>} */
async function runWorkflow(recipe, eventFile, api, run_id) {
  const workflow = parse(readFileSync(recipe, "utf8"));
  const artifacts = mkdtempSync(`${work}/artifacts`);
  const { event_name, ...event } = JSON.parse(readFileSync(eventFile, "utf8"));
  if (!(event_name in workflow.on)) throw new Error(`the recipe does not run on ${event_name}`);
  const github = { event, event_name, run_id, actor: event.sender?.login, repository: "acme/project", ref_name: "main" };
  const env = {
    ANTHROPIC_API_KEY: "", RUNNER_OS: "Linux", RUNNER_ARCH: "X64", GITHUB_EVENT_PATH: resolve(eventFile), GITHUB_API_URL: api,
    GITHUB_SERVER_URL: "https://github.invalid", GITHUB_REPOSITORY: github.repository, GITHUB_RUN_ID: run_id, GITHUB_RUN_ATTEMPT: "1",
  };
  /** @type {Record<string, {result: string, outputs: Record<string, string>}>} */
  const needs = {};
  const contexts = { github, needs, inputs: event.inputs ?? {} };
  if (workflow.concurrency) console.log(`group ${fill(workflow.concurrency, contexts)}`);
  for (const [name, job] of Object.entries(workflow.jobs)) {
    const runs = holds(job.if, contexts, [job.needs ?? []].flat().every((needed) => needs[needed].result === "success"));
    const outcome = { result: runs ? "success" : "skipped", outputs: {} };
    const [key, list] = Object.entries(job.strategy?.matrix ?? {})[0] ?? [];
    const values = runs && key ? JSON.parse(fill(String(list).replace("fromJSON", ""), contexts)) : [null];
    for (const value of runs ? values : []) {
      try {
        outcome.outputs = await runJob(job, { ...contexts, matrix: { [key]: value } }, env, artifacts);
      } catch (error) {
        console.error(`${name}: ${error}`);
        [outcome.result, process.exitCode] = ["failure", 1];
      }
    }
    needs[name] = outcome;
    console.log(`${outcome.result} ${name}`);
    // This is how a test has something happen while a workflow runs.
    if (process.env[`AFTER_${name}`]) await execute(["bash", "-ec", process.env[`AFTER_${name}`] ?? ""], ".", { ARTIFACTS: artifacts });
  }
}

const [recipe, argument] = process.argv.slice(2);
await withGitHub(async (api, runID) => {
  await (recipe === "--" ? execute(["bash", "-e", argument], ".", { GITHUB_API_URL: api }) : runWorkflow(recipe, argument, api, runID));
});
