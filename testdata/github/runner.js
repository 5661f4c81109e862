// @ts-check
// "runner.js RECIPE EVENT.json" runs a recipe's jobs against the mock, with this repository's actions as they are written.
// GitHub's own actions have stand-ins. "runner.js -- SCRIPT" only runs a script, with the mock at $GITHUB_API_URL.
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
  { name: "hashfiles", minArgs: 1, maxArgs: 99, call: () => new StringData("hash") },
];

/** @type {(expression: string, contexts: object) => any} */
function evaluate(expression, contexts) {
  const tree = new Parser(new Lexer(expression).lex().tokens, Object.keys(contexts), functions).parse();
  return new Evaluator(tree, JSON.parse(JSON.stringify(contexts), reviver), new Map(functions.map((known) => [known.name, known]))).evaluate();
}

/** @type {(text: unknown, contexts: object) => string} */
const fill = (text, contexts) => String(text).replace(/\$\{\{(.*?)\}\}/gs, (_, expression) => evaluate(expression, contexts).coerceString());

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

/** @type {(uses: string, given: Record<string, string>, scope: Scope) => Promise<Record<string, string>>} */
async function useAction(uses, given, scope) {
  const { env, artifacts } = scope;
  const name = uses.split("@")[0];
  if (name === "actions/checkout") {
    execFileSync("git", ["clone", "-q", `${work}/remotes/project`, env.GITHUB_WORKSPACE]);
    execFileSync("git", ["-C", env.GITHUB_WORKSPACE, "checkout", "-q", given.ref ?? "main"]);
  } else if (name === "actions/upload-artifact") {
    cpSync(given.path, `${artifacts}/${given.name}`, { recursive: true });
  } else if (name === "actions/download-artifact") {
    cpSync(`${artifacts}/${given.name}`, given.path, { recursive: true });
  } else if (!name.startsWith("actions/cache/")) {
    const folder = name.replace("OWNER/errand", process.env.SOURCE ?? "");
    const action = parse(readFileSync(`${folder}/action.yml`, "utf8"));
    const defaults = Object.fromEntries(Object.entries(action.inputs).map(([key, input]) => [key, input.default ?? ""]));
    const inputs = { ...fillAll(defaults, scope.contexts), ...given };
    if (action.runs.using === "composite") return runSteps(action.runs.steps, { ...scope, contexts: { ...scope.contexts, inputs }, env: { ...env, GITHUB_ACTION_PATH: folder } });
    const variables = Object.fromEntries(Object.entries(inputs).map(([key, value]) => [`INPUT_${key.toUpperCase()}`, value]));
    return execute([process.execPath, `${folder}/${action.runs.main}`], env.GITHUB_WORKSPACE, { ...env, ...variables });
  }
  return {};
}

/** @type {(steps: any[], scope: Scope) => Promise<{}>} */
async function runSteps(steps, scope) {
  const contexts = { ...scope.contexts, steps: {} };
  for (const step of steps) {
    if (step.if && !truthy(evaluate(step.if, contexts))) continue;
    const env = { ...scope.env, ...fillAll(step.env, contexts) };
    const dir = resolve(env.GITHUB_WORKSPACE, fill(step["working-directory"] ?? ".", contexts));
    const outputs = await (step.uses
      ? useAction(step.uses, fillAll(step.with, contexts), { ...scope, contexts, env })
      : execute(["bash", "-e", ...(step.shell ? ["-o", "pipefail"] : []), "-c", fill(step.run, contexts)], dir, env));
    contexts.steps[step.id] = { outputs };
  }
  return {};
}

/** @type {(recipe: string, eventFile: string, api: string) => Promise<void>} */
async function runWorkflow(recipe, eventFile, api) {
  const workflow = parse(readFileSync(recipe, "utf8"));
  const artifacts = mkdtempSync(`${work}/artifacts`);
  for (const [name, job] of Object.entries(workflow.jobs)) {
    const [temp, token] = [mkdtempSync(`${work}/job`), JSON.stringify(job.permissions)];
    const github = { event: JSON.parse(readFileSync(eventFile, "utf8")), repository: "acme/project", token };
    const contexts = { github, runner: { temp, os: "Linux" }, secrets: { ANTHROPIC_API_KEY: process.env.KEY }, env: {} };
    contexts.env = fillAll(workflow.env, contexts);
    if (job.if && !truthy(evaluate(job.if, contexts))) return console.log(`skipped ${name}`);
    if (token.includes("write") && JSON.stringify(job).includes("secrets.")) throw new Error(`${name} has both the model's key and a token that can write`);
    // With a file in its cache, the action builds nothing, and runs the errand that is on the PATH.
    for (const folder of ["checkout", "errand-bin"]) mkdirSync(`${temp}/${folder}`);
    writeFileSync(`${temp}/errand-bin/errand`, "", { mode: 0o755 });
    const env = {
      ...contexts.env, ANTHROPIC_API_KEY: "", RUNNER_TEMP: temp, RUNNER_OS: "Linux", RUNNER_ARCH: "X64",
      GITHUB_WORKSPACE: `${temp}/checkout`, GITHUB_PATH: `${temp}/path`, GITHUB_STEP_SUMMARY: `${temp}/summary`, GITHUB_EVENT_PATH: resolve(eventFile),
      GITHUB_API_URL: api, GITHUB_SERVER_URL: "https://github.invalid", GITHUB_REPOSITORY: github.repository, GITHUB_RUN_ID: "5", GITHUB_RUN_ATTEMPT: "1",
    };
    await runSteps(job.steps, { contexts, env, artifacts });
  }
}

const [recipe, argument] = process.argv.slice(2);
await withGitHub(async (api) => {
  await (recipe === "--" ? execute(["bash", "-e", argument], ".", { GITHUB_API_URL: api }) : runWorkflow(recipe, argument, api));
});
