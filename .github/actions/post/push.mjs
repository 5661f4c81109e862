// @ts-check
import { isUtf8 } from "node:buffer";
import { entriesBetween, gitBytes, pushCommit, refuseWorkflows, submoduleMode, tipOf, treeOf, withTrailer } from "./git.mjs";
import { inPath } from "./github.mjs";
import { messageOf, say } from "./step.mjs";

/**
 * @typedef {import("./github.mjs").GitHub} GitHub
 * @typedef {import("./git.mjs").Plan} Plan
 */

// A text file goes along with its tree while there is room. Any other takes a request, and GitHub allows 80 of those in a minute.
const [maxInlineBytes, maxBlobs] = [4 << 20, 50];

/**
 * Has GitHub build the tree that git has built here.
 * @type {(github: GitHub, plan: Plan) => Promise<void>}
 */
async function uploadTree(github, { start, tree }) {
  let [room, blobs] = [maxInlineBytes, 0];
  const entries = [];
  for (const { oldMode, mode, sha, action, path } of entriesBetween(start, tree)) {
    if (action === "D" || mode === submoduleMode) {
      const entry = action === "D" ? { mode: oldMode, sha: null } : { mode, sha };
      entries.push({ path, type: entry.mode === submoduleMode ? "commit" : "blob", ...entry });
      continue;
    }
    const bytes = gitBytes(["cat-file", "blob", sha]);
    if (bytes.length > 0 && bytes.length <= room && isUtf8(bytes) && !bytes.includes(0)) {
      room -= bytes.length;
      entries.push({ path, mode, type: "blob", content: bytes.toString() });
      continue;
    }
    if (++blobs > maxBlobs) throw new Error(`it has more than ${maxBlobs} binary or large files`);
    await github.call("POST", "/git/blobs", { content: bytes.toString("base64"), encoding: "base64" }, true);
    entries.push({ path, mode, type: "blob", sha });
  }
  if (entries.length === 0) return;
  const made = await github.call("POST", "/git/trees", { base_tree: treeOf(start), tree: entries }, true);
  if (made.sha !== tree) throw new Error("GitHub built another tree than the one that was checked");
}

/**
 * GitHub signs a commit that a bot makes through the API, if it names no author.
 * @type {(github: GitHub, plan: Plan, branch: string, message: string) => Promise<string>}
 */
async function commitThroughAPI(github, plan, branch, message) {
  await uploadTree(github, plan);
  const { sha } = await github.call("POST", "/git/commits", { message, tree: plan.tree, parents: plan.parents }, true);
  if (!sha) throw new Error("GitHub made no commit");
  try {
    if (plan.tip) await github.call("PATCH", `/git/refs/heads/${inPath(branch)}`, { sha, force: false });
    else await github.call("POST", "/git/refs", { ref: `refs/heads/${branch}`, sha }, true);
  } catch (error) {
    if (tipOf(branch) !== sha) throw error; // Otherwise only the answer was lost.
  }
  return sha;
}

/**
 * Adds the planned commit to the branch, and returns it.
 * @type {(github: GitHub, plan: Plan, branch: string, message: string, author: string) => Promise<string>}
 */
export async function push(github, plan, branch, message, author) {
  if (plan.done) return plan.tip;
  refuseWorkflows(plan, ".github/workflows", ".github/actions");
  message = withTrailer(message, plan.tree);
  if (author) return pushCommit(plan, branch, message, author);
  try {
    return await commitThroughAPI(github, plan, branch, message);
  } catch (error) {
    const commit = pushCommit(plan, branch, message, author);
    say("warning", `The commit was pushed with git, and GitHub will not show it as verified: ${messageOf(error)}`);
    return commit;
  }
}
