// @ts-check
// A mock of GitHub's API on loopback. Each repository is a bare one at $WORK/remotes/NAME, whose branch "topic" is pull request 7.
// What is posted stays in $WORK/posted.json. A token is the JSON of a job's permissions.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { operationFor } from "./description.js";

const file = `${process.env.WORK}/posted.json`;
/** @type {Record<string, any[]>} */
const posted = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { reviews: [], comments: [], pulls: [] };
const bot = { user: { login: "github-actions[bot]", type: "Bot" }, author_association: "NONE" };
const html_url = "https://github.invalid/posted";

/** @type {(id: string, name: string, body: any, token: string) => any} */
function answer(id, name, body, token) {
  const remote = `${process.env.WORK}/remotes/${name}`;
  /** @type {(...args: string[]) => string} */
  const git = (...args) => execFileSync("git", ["-C", remote, ...args], { encoding: "utf8" }).trimEnd();
  /** @type {(path: string) => string} */
  const patchOf = (path) => git("diff", "main...topic", "--", path).replace(/^[^]*?^@@/m, "@@");
  /** @type {(permission: string, list: string) => void} */
  const keep = (permission, list) => {
    if (JSON.parse(token)[permission] !== "write") throw new Error(`the token may not write ${permission}`);
    posted[list].push({ ...body, repository: name });
  };
  const repository = { name, full_name: `acme/${name}`, owner: { login: "acme" } };
  switch (id) {
    case "repos/get":
      return { ...repository, default_branch: "main", clone_url: `file://${remote}`, permissions: { admin: false, pull: true, push: true } };
    case "pulls/get":
      return { head: { sha: git("rev-parse", "topic") }, base: { sha: git("rev-parse", "main") } };
    case "pulls/list-files":
      return git("diff", "--name-only", "main...topic").split("\n").map((filename) => ({ filename, patch: patchOf(filename) }));
    case "pulls/list-reviews":
      return posted.reviews.map((review) => ({ ...bot, body: review.body }));
    case "pulls/list-review-comments":
      return posted.reviews.flatMap((review) => review.comments).map((comment) => ({ ...bot, ...comment }));
    case "issues/list-comments":
      return [{ user: { login: "stranger" }, author_association: "NONE", body: "A stranger's words." }, ...posted.comments.map((comment) => ({ ...bot, body: comment.body }))];
    case "pulls/create-review":
      for (const { path, line, start_line = line } of body.comments) {
        const hunks = [...patchOf(path).matchAll(/^@@ -\S+ \+(\d+)(?:,(\d+))?/gm)];
        if (!hunks.some(([, start, count = "1"]) => start_line >= +start && line < +start + +count)) throw new Error(`${path}:${line} is not in the diff`);
      }
      keep("pull-requests", "reviews");
      return { html_url };
    case "issues/create-comment":
      keep("issues", "comments");
      return { html_url };
    case "pulls/create":
      git("rev-parse", "--verify", body.head.replace(/^acme:/, ""));
      keep("pull-requests", "pulls");
      return { html_url, number: 8, head: { repo: repository }, base: { repo: repository } };
  }
  throw new Error(`the mock does not do ${id}`);
}

/**
 * Serves the mock while work runs. A request that it refuses fails the process, even if its sender carries on.
 * @type {(work: (url: string) => Promise<void>) => Promise<void>}
 */
export async function withGitHub(work) {
  const server = createServer(async (request, response) => {
    try {
      const url = new URL(request.url ?? "", "http://mock");
      const body = request.method === "GET" ? undefined : await json(request);
      const { id, status, checkResponse } = operationFor(request.method ?? "", url, body);
      const value = answer(id, /repos\/acme\/([^/]+)/.exec(url.pathname)?.[1] ?? "", body, request.headers.authorization?.replace("Bearer ", "") ?? "");
      checkResponse(value);
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    } catch (error) {
      console.error(`refused: ${error}`);
      process.exitCode = 1;
      response.writeHead(422).end(JSON.stringify({ message: String(error) }));
    }
  });
  await new Promise((ready) => server.listen(0, "127.0.0.1", () => ready(undefined)));
  try {
    await work(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`);
  } finally {
    writeFileSync(file, JSON.stringify(posted));
    server.close().closeAllConnections();
  }
}
