// @ts-check
// "gitlab.js RECIPE JOB" runs one job's script in the current folder, with a mock of GitLab's merge requests on loopback.
// They stay in $WORK/requests.json. The job gets the token only if it names the environment that the token is limited to.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { parse } from "yaml";

const [recipe, name] = process.argv.slice(2);
const [job, file, remote] = [parse(readFileSync(recipe, "utf8"))[name], `${process.env.WORK}/requests.json`, `${process.env.WORK}/remote`];
/** @type {any[]} */
const requests = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];

const server = createServer(async (request, response) => {
  const url = new URL(request.url ?? "", "http://mock");
  /** @type {(status: number, value: unknown) => unknown} */
  const send = (status, value) => response.writeHead(status).end(JSON.stringify(value));
  /** @type {(branch: string | null) => any[]} */
  const from = (branch) => requests.filter(({ source_branch }) => source_branch === branch);
  if (request.headers.authorization !== "Bearer made-up") return send(401, { message: "401 Unauthorized" });
  if (url.pathname !== "/projects/5/merge_requests") return send(404, { error: "404 Not Found" });
  if (request.method === "GET") return send(200, from(url.searchParams.get("source_branch")));
  /** @type {any} */
  const body = await json(request);
  if (from(body.source_branch).length > 0) return send(409, { message: ["Another open merge request already exists"] });
  execFileSync("git", ["-C", `${remote}.git`, "rev-parse", body.source_branch, body.target_branch]);
  requests.push({ ...body, iid: requests.length + 1, source_project_id: 5, web_url: "https://gitlab.invalid/request" });
  return send(201, requests.at(-1));
});
await once(server.listen(0, "127.0.0.1"), "listening");

const env = {
  ...process.env, ...(job.environment?.name === "errand-propose" && { ERRAND_GITLAB_TOKEN: "made-up" }),
  CI_API_V4_URL: `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`,
  CI_PROJECT_ID: "5", CI_PROJECT_URL: remote, CI_PIPELINE_URL: "https://gitlab.invalid/pipeline", CI_COMMIT_BRANCH: "main",
  CI_COMMIT_SHA: execFileSync("git", ["rev-parse", "HEAD"], { encoding: "utf8" }).trim(),
};
// errand is on the PATH already, and its source is this repository.
const script = job.script.filter((/** @type {string} */ line) => !/^(git clone|go -C) /.test(line)).join("\n");
const shell = spawn("bash", ["-eo", "pipefail", "-c", script.replaceAll("/tmp/errand", '"$SOURCE"')], { env, stdio: ["ignore", 1, 2] });
[process.exitCode] = await once(shell, "close");
writeFileSync(file, JSON.stringify(requests));
server.close().closeAllConnections();
