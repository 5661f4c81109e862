// @ts-check
// Turns a run's patch into a commit. The patch goes only to an index, so none of it can run here.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * @typedef {{action: string, path: string, from?: string}} Change
 * @typedef {object} Plan What to commit.
 * @property {string} start The commit that the patch is applied to.
 * @property {string} tree
 * @property {string[]} parents
 * @property {string} tip The branch's commit on the remote, or "" if there is no such branch.
 * @property {boolean} done The branch has all of it already.
 * @property {boolean} whole The run started from the base, so its verdict is on all of the branch.
 */

/** @type {(args: string[], env?: object, input?: string) => Buffer} */
export function gitBytes(args, env = {}, input = "") {
  const options = { env: { ...process.env, LC_ALL: "C", ...env }, input, timeout: 300_000, maxBuffer: 1 << 30 };
  return execFileSync("git", ["-c", "core.hooksPath=/dev/null", ...args], { ...options, stdio: "pipe" });
}

/** @type {(...args: string[]) => string} */
export const git = (...args) => gitBytes(args).toString().trimEnd();

/** @type {(...args: string[]) => boolean} */
function holds(...args) {
  try {
    git(...args);
    return true;
  } catch {
    return false;
  }
}

/** @type {(older: string, newer: string) => boolean} */
const isAncestor = (older, newer) => newer !== "" && holds("merge-base", "--is-ancestor", older, newer);

/**
 * Returns, in their order, the commits that are no ancestor of another.
 * @type {(commits: string[]) => string[]}
 */
function independent(commits) {
  const kept = git("merge-base", "--independent", ...commits).split("\n");
  return commits.filter((commit) => kept.includes(commit));
}

/** @type {(commit: string) => string} */
export const treeOf = (commit) => git("rev-parse", `${commit}^{tree}`);

/** @type {(branch: string) => string} */
export function tipOf(branch) {
  const ref = `refs/heads/${branch}`;
  if (!holds("check-ref-format", ref)) throw new Error(`${branch} cannot be the name of a branch.`);
  return git("ls-remote", "origin", ref).split("\n").find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0] ?? "";
}

const isShallow = () => git("rev-parse", "--is-shallow-repository") === "true";

/** @type {(commit: string) => void} */
export function fetchCommit(commit) {
  if (!holds("cat-file", "-e", commit)) git("fetch", "--quiet", ...(isShallow() ? ["--depth=1"] : []), "origin", commit);
}

/**
 * Returns the tree that a git command makes of another, in an index of its own.
 * @type {(tree: string, command: string[], input?: string) => string}
 */
function editTree(tree, command, input) {
  const folder = mkdtempSync(join(tmpdir(), "errand-index"));
  try {
    const env = { GIT_INDEX_FILE: join(folder, "index") };
    gitBytes(["read-tree", tree], env);
    gitBytes(command, env, input);
    return gitBytes(["write-tree"], env).toString().trim();
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** @type {(start: string, patch: string, ...options: string[]) => string} */
export function treeWith(start, patch, ...options) {
  fetchCommit(start);
  if (!existsSync(patch) || statSync(patch).size === 0) return treeOf(start);
  return editTree(start, ["apply", "--cached", "--whitespace=nowarn", ...options, patch]);
}

export const submoduleMode = "160000";

/**
 * Returns how each path that differs is in the second tree. One that is gone has only zeros for its mode and id.
 * @type {(from: string, to: string) => {oldMode: string, mode: string, sha: string, action: string, path: string}[]}
 */
export function entriesBetween(from, to) {
  const fields = git("diff-tree", "-r", "-z", from, to).matchAll(/:(\d+) (\d+) \w+ (\w+) (\w)\0(.*?)\0/gs);
  return [...fields].map(([, oldMode, mode, sha, action, path]) => ({ oldMode, mode, sha, action, path }));
}

/** @type {(from: string, to: string, ...paths: string[]) => string[]} */
const differing = (from, to, ...paths) =>
  git("diff-tree", "-r", "-z", "--name-only", from, to, "--", ...paths).split("\0").filter(Boolean);

/**
 * A patch holds no submodule and nothing outside the run's workspace, so what a merged commit did to those is added to the tree.
 * @type {(tree: string, start: string, merged: string, prefix: string) => string}
 */
function withRestOfMerge(tree, start, merged, prefix) {
  const common = git("merge-base", start, merged);
  const [ours, lacking] = [new Set(differing(common, start)), new Set(differing(tree, merged))];
  const rest = entriesBetween(common, merged).filter(({ oldMode, mode, path }) => {
    return lacking.has(path) && (mode === submoduleMode || oldMode === submoduleMode || !path.startsWith(prefix));
  });
  const both = rest.find(({ path }) => ours.has(path));
  if (both) throw new Error(`Both sides changed ${both.path}, which a patch cannot hold. Merge the base by hand, and run it again.`);
  return editTree(tree, ["update-index", "-z", "--index-info"], rest.map(({ mode, sha, path }) => `${mode} ${sha}\t${path}\0`).join(""));
}

/** @type {(from: string, to: string) => Change[]} */
export function changesBetween(from, to) {
  const fields = git("diff-tree", "-r", "-z", "--name-status", "--find-renames", from, to).matchAll(/R\d+\0(.*?)\0(.*?)\0|(\w)\0(.*?)\0/gs);
  return [...fields].map(([, old, renamed, letter, path]) => {
    return renamed ? { action: "renamed", path: renamed, from: old } : { action: { A: "added", D: "deleted" }[letter] ?? "modified", path };
  });
}

/**
 * A workflow on the branch would run with the repository's secrets before anyone had read it.
 * So each must be as some parent has it, and no parent's own change to it may be lost.
 * @type {(plan: {tree: string, parents: string[]}, ...paths: string[]) => void}
 */
export function refuseWorkflows({ tree, parents }, ...paths) {
  const pathspecs = paths.map((path) => `:(top)${path}`);
  const common = parents.length > 1 ? git("merge-base", "--octopus", ...parents) : parents[0];
  const sides = parents.map((parent) => ({ now: differing(parent, tree, ...pathspecs), own: differing(common, parent, ...pathspecs) }));
  const changed = [...new Set(sides.flatMap(({ now }) => now))].filter((path) => {
    return sides.every(({ now }) => now.includes(path)) || sides.some(({ now, own }) => now.includes(path) && own.includes(path));
  });
  if (changed.length === 0) return;
  throw new Error(`The patch changes ${changed.join(", ")}, so it was not pushed. Read it in the artifact, and apply it yourself.`);
}

/**
 * The trailer names the tree, so a commit that someone has amended no longer passes for errand's.
 * @type {(message: string, tree: string) => string}
 */
export const withTrailer = (message, tree) => `${message.trimEnd()}\n\nErrand-Tree: ${tree}\n`;

/** @type {(commit: string) => boolean} */
const isErrands = (commit) => git("log", "-1", "--format=%B", commit).endsWith(`\nErrand-Tree: ${treeOf(commit)}`);

/**
 * Returns the files of other people's commits on the branch that the plan takes back whole, or changes though they are among doubtful.
 * A doubtful file that the base has changed too is left out, because resolving a conflict there always raises a doubt.
 * @type {(plan: Plan, doubtful: string[]) => string[]}
 */
export function overwritten({ start, tip, tree }, doubtful) {
  const commits = git("rev-list", "--no-merges", tip, "--not", start).split("\n").filter((commit) => commit && !isErrands(commit));
  const theirs = new Set(commits.flatMap((commit) => git("diff-tree", "-r", "-z", "--root", "--name-only", commit).split("\0").slice(1)));
  const common = git("merge-base", start, tip);
  const [inBase, inPatch, edited] = [new Set(differing(common, start)), new Set(differing(start, tree)), new Set(differing(tip, tree))];
  // A merge takes a change along to the file's new name.
  const renamed = new Set(changesBetween(common, start).map(({ from }) => from));
  const changed = differing(common, tip).filter((path) => theirs.has(path) && edited.has(path) && !renamed.has(path));
  return changed.filter((path) => !inPatch.has(path) || (doubtful.includes(path) && !inBase.has(path)));
}

/**
 * Says what to commit so that the branch moves only forward. head, if given, is the commit that the branch must still be at.
 * @type {(run: import("./run.mjs").Run, branch: string, base: string, head?: string) => Plan}
 */
export function planCommit({ commit: start, patch, merged, prefix }, branch, base, head = "") {
  if (branch === base) throw new Error(`The branch to push is ${base} itself. Name another with the input branch.`);
  const tip = tipOf(branch);
  let tree = treeWith(start, patch);
  if (!tip && !head && merged.length === 0) return { start, tree, parents: [start], tip, done: tree === treeOf(start), whole: true };
  const baseTip = tipOf(base);
  git("fetch", "--quiet", ...(isShallow() ? ["--unshallow"] : []), "origin", ...[start, tip, baseTip].filter(Boolean));
  const whole = isAncestor(start, baseTip);
  // The run's own word is not enough for a parent, or it could bring in any commit that the remote has.
  const known = merged.filter((commit) => isAncestor(commit, baseTip) || isAncestor(commit, tip));
  const moved = new Error(`${branch} has changed since the run began, so nothing was pushed. Run it again from the newest commit.`);
  if (head && !isAncestor(head, tip)) throw moved;
  let wanted = [...new Set([head, start, ...known].filter(Boolean))];
  for (const commit of independent(wanted)) tree = withRestOfMerge(tree, start, commit, prefix);
  const holdsAll = wanted.every((commit) => isAncestor(commit, tip));
  if (holdsAll && tip !== start && tip !== head && treeOf(tip) === tree && isErrands(tip)) {
    return { start, tree, parents: [tip], tip, done: true, whole };
  }
  if (head && tip !== head) throw moved;
  if (tip && !wanted.some((commit) => isAncestor(tip, commit))) {
    // Work that began anew from the base may take the place of errand's own earlier work, and of nobody else's.
    if (!whole || !git("rev-list", tip, "--not", baseTip).split("\n").filter(Boolean).every(isErrands)) throw moved;
    wanted = [tip, ...wanted];
  }
  const parents = independent(wanted);
  parents.sort((a, b) => Number(isAncestor(tip, b)) - Number(isAncestor(tip, a)));
  return { start, tree, parents, tip, whole, done: parents.length === 1 && parents[0] === (tip || start) && treeOf(parents[0]) === tree };
}

/**
 * Commits and pushes, which git refuses unless the branch only moves forward. It returns the commit.
 * @type {(plan: {tree: string, parents: string[]}, branch: string, message: string, author: string, env?: object) => string}
 */
export function pushCommit({ tree, parents }, branch, message, author, env = {}) {
  const [, name, email] = /^([^<>\n]+?) *<([^<>\s]+)>$/.exec(author || "errand <errand@example.invalid>") ?? [];
  if (!name) throw new Error("The author must be written like Name <name@example.com>.");
  const identity = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
  const commit = gitBytes(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], identity, message).toString().trim();
  gitBytes(["push", "--quiet", "origin", `${commit}:refs/heads/${branch}`], env);
  return commit;
}
