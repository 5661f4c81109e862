// @ts-check
import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { cost, paragraphs, plain, proof, verdict } from "./text.mjs";

/**
 * @typedef {import("./run.mjs").Run} Run
 * @typedef {{issue: string, title: string, branch: string, base: string}} Proposal
 */

/** @type {(...args: string[]) => string} */
const git = (...args) => execFileSync("git", ["-c", "core.hooksPath=/dev/null", ...args], { encoding: "utf8", stdio: "pipe", timeout: 300_000 });

/**
 * Pushes one commit on top of the one that was checked. The patch goes only to the index, so none of it can run here.
 * @type {(run: Run, title: string, branch: string) => void}
 */
function push({ commit, patch }, title, branch) {
  try {
    git("cat-file", "-e", commit);
  } catch {
    git("fetch", "--quiet", "--depth=1", "origin", commit);
  }
  git("read-tree", commit);
  git("apply", "--cached", "--whitespace=nowarn", patch);
  // A workflow on the new branch would run with the repository's secrets before anyone had read it.
  const workflows = git("diff", "--cached", "--name-only", "--no-renames", commit, "--", ":(top).github/workflows", ":(top).github/actions").trim();
  if (workflows) throw new Error(`The patch changes ${workflows}, so it was not pushed. Read it in the artifact, and apply it yourself.`);
  const author = ["-c", "user.name=errand", "-c", "user.email=errand@example.invalid"];
  const made = git(...author, "commit-tree", git("write-tree").trim(), "-p", commit, "-m", title).trim();
  git("push", "--quiet", "origin", `${made}:refs/heads/${branch}`);
}

/** @type {(result: import("./run.mjs").Result) => string} */
function explain(result) {
  if (result.questions.length > 0) {
    const questions = result.questions.slice(0, 20).map((question) => `- ${plain(question.replace(/\s+/g, " "), 500)}`);
    return paragraphs("errand needs to know more before it can do this.", plain(result.answer, 4000), questions.join("\n"), cost(result));
  }
  const outcome = result.error ? `errand could not do this: ${plain(result.error.message, 2000)}` : "errand found nothing to change.";
  return paragraphs(outcome, plain(result.answer, 4000), cost(result));
}

/**
 * Opens a pull request for a run that completed with changes, or else tells the issue why not. It returns the address of either.
 * @type {(github: import("./github.mjs").GitHub, run: Run, proposal: Proposal) => Promise<string>}
 */
export async function propose(github, run, { issue, title, branch, base }) {
  const { result } = run;
  if (result.status !== "completed" || !existsSync(run.patch) || statSync(run.patch).size === 0) {
    if (issue) return (await github.call("POST", `/issues/${issue}/comments`, { body: explain(result) })).html_url;
    if (result.error) throw new Error(`The run did not complete: ${result.error.message}`);
    return "";
  }
  // A title is often an issue's, and a commit's message can mention people and close issues too.
  title = title.replace(/\s+/g, " ").replace(/[@#]/g, "$&\u200b").slice(0, 200) || "Apply errand's changes";
  branch ||= `errand/${process.env.GITHUB_RUN_ID}-${process.env.GITHUB_RUN_ATTEMPT}`;
  base ||= (await github.call("GET", "")).default_branch;
  push(run, title, branch);
  const body = paragraphs(issue && `Closes #${issue}.`, verdict(result), plain(result.answer), proof(result), cost(result));
  return (await github.call("POST", "/pulls", { title, head: branch, base, body })).html_url;
}
