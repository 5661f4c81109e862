// @ts-check
// What the mock of GitHub does for each operation. A repository is a bare one at $WORK/remotes/NAME.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { add, state } from "./state.js";

/** An error that GitHub gives to a well-formed request. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const [self, html_url] = ["github-actions[bot]", "https://github.invalid/posted"];
/** @type {Record<string, string>} */
const access = { maintainer: "write", triager: "read", stranger: "none" };

/**
 * Every membership is private, so the association says nothing of access.
 * @type {(login?: string) => object}
 */
const by = (login = self) => ({ user: { login, type: login.endsWith("[bot]") ? "Bot" : "User" }, author_association: "CONTRIBUTOR" });

/** @type {(list: string, key: string, value: string | number) => any[]} */
const where = (list, key, value) => state[list].filter((/** @type {any} */ item) => `${item[key]}` === `${value}`);

/** @type {(list: string, key: string, value: string) => any} */
function one(list, key, value) {
  if (where(list, key, value).length === 0) throw new Refusal(404, "Not Found");
  return where(list, key, value)[0];
}

export const graphRoot = {
  viewer: { login: self },
  repository: {
    pullRequest: (/** @type {{number: number}} */ { number }) => ({
      reviewThreads(/** @type {{first: number, after?: string}} */ { first, after }) {
        const [all, from] = [where("lineComments", "number", number).filter((said) => !said.in_reply_to_id), Number(after ?? 0)];
        const nodes = all.map(({ id, resolved = false }) => ({ isResolved: resolved, comments: { nodes: [{ fullDatabaseId: `${id}` }] } }));
        const to = from + first;
        return { nodes: nodes.slice(from, to), pageInfo: { hasNextPage: to < all.length, endCursor: `${to}` } };
      },
    }),
  },
};

/** @type {(id: string, given: Record<string, string>, body: any, permissions: Record<string, string>) => any} */
export function answer(id, given, body, permissions) {
  const remote = `${process.env.WORK}/remotes/${given.repo}`;
  const env = { ...process.env, GIT_INDEX_FILE: `${remote}/mock-index`, GIT_AUTHOR_NAME: self };
  /** @type {(args: string[], input?: string | Buffer) => string} */
  const git = (args, input = "") => execFileSync("git", ["-C", remote, ...args], { encoding: "utf8", env, input, stdio: "pipe" }).trimEnd();
  /** @type {(status: number, message: string, args: string[]) => string} */
  const gitOr = (status, message, args) => {
    try {
      return git(args);
    } catch {
      throw new Refusal(status, message);
    }
  };
  const number = Number(given.pull_number ?? given.issue_number ?? (given.comment_id && one("comments", "id", given.comment_id).number));
  const isPull = id.startsWith("pulls/") || where("pulls", "number", number).length > 0;
  const scope = id.startsWith("actions/") ? "actions" : /^git\/|compare/.test(id) ? "contents" : isPull ? "pull-requests" : "issues";
  if (!id.startsWith("repos/get") && !(body ? ["write"] : ["read", "write"]).includes(permissions[scope])) {
    throw new Error(`the token has ${permissions[scope] ?? "no"} access to ${scope}, and was used for ${id}`);
  }
  if (body?.body?.length > 65_536) throw new Error("the body is too long");

  const size = Math.min(100, Number(given.per_page ?? 30));
  /** @type {<T>(all: T[]) => T[]} */
  const page = (all) => all.slice((Number(given.page ?? 1) - 1) * size).slice(0, size);
  const repository = { name: given.repo, full_name: `acme/${given.repo}`, owner: { login: "acme" } };
  /** @type {(ref: string) => object} */
  const branch = (ref) => ({ ref, sha: git(["rev-parse", ref.replace(/^acme:/, "")]), repo: repository });
  /** @type {(pull: any) => object} */
  const shown = ({ number, title, body, user, head, base, state = "open" }) => {
    return { number, title, body, state, html_url, ...by(user), head: branch(head), base: branch(base) };
  };
  /** @type {(said: any) => object} */
  const shownComment = ({ user, number, resolved, comments, event, ...rest }) => ({ ...rest, html_url, ...by(user) });
  const pull = () => one("pulls", "number", `${number}`);
  /** @type {(path: string) => string} */
  const patchOf = (path) => git(["diff", `${pull().base}...${pull().head}`, "--", path]).replace(/^[^]*?^@@/m, "@@");
  /** @type {(list: string, id: string) => object} */
  const edit = (list, id) => {
    if (one(list, "id", id).user) throw new Refusal(422, "It is somebody else's.");
    return shownComment(Object.assign(one(list, "id", id), body));
  };

  switch (id) {
    case "repos/get":
      return {
        ...repository, default_branch: "main", clone_url: `file://${remote}`, permissions: { admin: false, pull: true, push: true },
      };
    case "repos/get-collaborator-permission-level":
      if (!access[given.username]) throw new Refusal(404, `${given.username} is not a user`);
      return { permission: access[given.username] };
    case "repos/compare-commits-with-basehead": {
      const [base, head] = given.basehead.split("...");
      return { base_commit: { sha: git(["rev-parse", base]) }, merge_base_commit: { sha: git(["merge-base", base, head]) } };
    }
    case "pulls/list":
      return page(given.head ? where("pulls", "head", given.head.replace(/^acme:/, "")) : state.pulls).map(shown);
    case "pulls/get": {
      // The first question about a pair of commits only starts the test of their merge.
      const pair = git(["rev-parse", pull().base, pull().head]);
      const known = pull().tested === pair;
      pull().tested = pair;
      try {
        git(["merge-tree", "--write-tree", pull().base, pull().head]);
        pull().mergeable = true;
      } catch {
        pull().mergeable = false;
      }
      return { ...shown(pull()), mergeable: known ? pull().mergeable : null };
    }
    case "pulls/create":
      if (where("pulls", "head", body.head).some((other) => other.repository === given.repo && !other.state)) {
        throw new Refusal(422, "A pull request already exists");
      }
      if (!git(["rev-list", `${body.base}..${body.head.replace(/^acme:/, "")}`])) throw new Error("there are no commits to merge");
      return shown(add("pulls", { ...body, number: 8 + state.pulls.length, repository: given.repo }));
    case "pulls/update":
      return shown(Object.assign(pull(), body));
    case "issues/add-labels":
      pull().labels = body.labels;
      return [];
    case "pulls/request-reviewers":
      if (body.reviewers?.some((/** @type {string} */ login) => access[login] !== "write")) throw new Refusal(422, "Not a collaborator");
      pull().reviewers = [...(pull().reviewers ?? []), ...(body.reviewers ?? []), ...(body.team_reviewers ?? [])];
      return shown(pull());
    case "pulls/list-files":
      return page(git(["diff", "--name-only", `${pull().base}...${pull().head}`]).split("\n")).map((filename) => {
        return { filename, patch: patchOf(filename) };
      });
    case "pulls/list-reviews":
      return page(where("reviews", "number", number)).map((review) => ({ state: "COMMENTED", ...shownComment(review) }));
    case "pulls/create-review":
      if (!body.body) throw new Error("a review that comments needs a body");
      for (const { path, line, start_line = line } of body.comments) {
        const hunks = [...patchOf(path).matchAll(/^@@ -\S+ \+(\d+)(?:,(\d+))?/gm)];
        if (!hunks.some(([, start, count = "1"]) => start_line >= +start && line < +start + +count)) {
          throw new Error(`${path}:${line} is not in the diff`);
        }
      }
      for (const comment of body.comments) add("lineComments", { ...comment, number });
      return shownComment(add("reviews", { ...body, number }));
    case "pulls/update-review":
      return edit("reviews", given.review_id);
    case "pulls/list-review-comments":
      return page(where("lineComments", "number", number)).map(shownComment);
    case "pulls/create-reply-for-review-comment":
      if (one("lineComments", "id", given.comment_id).in_reply_to_id) throw new Error("a reply cannot be replied to");
      return shownComment(add("lineComments", { ...body, number, in_reply_to_id: Number(given.comment_id) }));
    case "issues/list-comments":
      return page(where("comments", "number", number)).map(shownComment);
    case "issues/create-comment":
      return shownComment(add("comments", { ...body, number }));
    case "issues/update-comment":
      return edit("comments", given.comment_id);
    case "actions/list-workflow-runs-for-repo": {
      const runs = page(where("runs", "head_sha", given.head_sha));
      const origin = { event: "pull_request", head_repository: repository };
      return { workflow_runs: runs.map(({ id, name, conclusion }) => ({ id, name, conclusion, ...origin })) };
    }
    case "actions/list-jobs-for-workflow-run":
      return { jobs: page(where("runs", "id", given.run_id)).map(({ id, conclusion }) => ({ id, name: "test", conclusion })) };
    case "actions/download-job-logs-for-workflow-run":
      return given.job_id;
    case "git/create-blob":
      return { sha: git(["hash-object", "-w", "--stdin"], Buffer.from(body.content, body.encoding)) };
    case "git/create-tree":
      rmSync(env.GIT_INDEX_FILE, { force: true });
      git(["read-tree", body.base_tree]);
      for (const { path, mode, sha, content } of body.tree) {
        const blob = content === undefined ? sha : git(["hash-object", "-w", "--stdin"], content);
        git(["update-index", "-z", "--index-info"], `${blob ? `${mode} ${blob}` : `0 ${"0".repeat(40)}`}\t${path}\0`);
      }
      return { sha: git(["write-tree"]) };
    case "git/create-commit": {
      const sha = git(["commit-tree", body.tree, ...body.parents.flatMap((/** @type {string} */ parent) => ["-p", parent])], body.message);
      if (!body.author && !body.committer) state.signed.push(sha);
      return { sha };
    }
    // A push lets the repository's hooks refuse these too.
    case "git/create-ref":
      if (git(["for-each-ref", body.ref])) throw new Refusal(422, "Reference already exists");
      gitOr(403, "Resource not accessible by integration", ["push", ".", `${body.sha}:${body.ref}`]);
      return { ref: body.ref };
    case "git/update-ref":
      if (body.force) throw new Error("a branch was forced");
      gitOr(422, "Update is not a fast forward", ["push", ".", `${body.sha}:refs/${given.ref}`]);
      return { ref: `refs/${given.ref}` };
  }
  throw new Error(`the mock does not do ${id}`);
}
