// @ts-check
// "gitlab.mjs FOLDER BRANCH TITLE" opens a merge request for the result.json and changes.patch in FOLDER, in a job of GitLab CI.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { commitMessage, describe, titleOf } from "./description.mjs";
import { changesBetween, planCommit, pushCommit, refuseWorkflows, withTrailer } from "./git.mjs";
import { messageOf } from "./step.mjs";

const { env } = process;
const token = env.ERRAND_GITLAB_TOKEN ?? "";

/** @type {(method: string, query: string, body?: object) => Promise<any>} */
async function mergeRequests(method, query, body) {
  const response = await fetch(`${env.CI_API_V4_URL}/projects/${env.CI_PROJECT_ID}/merge_requests${query}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    signal: AbortSignal.timeout(60_000),
  });
  if (response.ok) return response.json();
  throw new Error(`GitLab answered with ${response.status}: ${(await response.text()).slice(0, 500)} It is safe to retry this job.`);
}

/** @type {(folder: string, branch: string, title: string) => Promise<string>} */
async function propose(folder, branch, title) {
  if (!folder || !branch || !title) throw new Error("Pass the folder with the result, the branch to push and a title.");
  if (!token) throw new Error("Set ERRAND_GITLAB_TOKEN to a project access token with the scopes api and write_repository.");
  /** @type {import("./run.mjs").Result} */
  const result = JSON.parse(readFileSync(resolve(folder, "result.json"), "utf8"));
  if (result.status !== "completed") throw new Error(`The run did not complete: ${result.error?.message}`);
  const [commit, base] = [env.CI_COMMIT_SHA ?? "", env.CI_COMMIT_BRANCH ?? ""];
  const plan = planCommit({ result, commit, patch: resolve(folder, "changes.patch"), merged: [], prefix: "" }, branch, base);
  if (plan.done && !plan.tip) return "errand found nothing to change.";
  if (!plan.done) {
    refuseWorkflows(plan, ".gitlab-ci.yml", ".gitlab", ...(env.CI_CONFIG_PATH ? [env.CI_CONFIG_PATH] : []));
    // The job's own token cannot push. This one goes in a header, so that no address in an error can show it.
    const header = `Authorization: Basic ${Buffer.from(`errand:${token}`).toString("base64")}`;
    const settings = [["http.extraHeader", header], ["remote.origin.pushurl", `${env.CI_PROJECT_URL}.git`]];
    const variables = settings.flatMap(([key, value], at) => [[`GIT_CONFIG_KEY_${at}`, key], [`GIT_CONFIG_VALUE_${at}`, value]]);
    const message = withTrailer(commitMessage(title, result.answer, result), plan.tree);
    pushCommit(plan, branch, message, "", { GIT_CONFIG_COUNT: `${settings.length}`, ...Object.fromEntries(variables) });
  }
  const description = describe(result, changesBetween(commit, plan.tree), env.CI_PIPELINE_URL ?? "");
  /** @type {any[]} */
  const open = await mergeRequests("GET", `?${new URLSearchParams({ state: "opened", source_branch: branch, target_branch: base })}`);
  const own = open.find(({ source_project_id }) => `${source_project_id}` === env.CI_PROJECT_ID);
  if (own) return (plan.done ? own : await mergeRequests("PUT", `/${own.iid}`, { description })).web_url;
  const request = { source_branch: branch, target_branch: base, title: titleOf(title), description, remove_source_branch: true };
  return (await mergeRequests("POST", "", request)).web_url;
}

try {
  console.log(await propose(process.argv[2], process.argv[3], process.argv[4]));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
