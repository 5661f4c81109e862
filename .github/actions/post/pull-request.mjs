// @ts-check
import { commitMessage, describe, explain, titleOf } from "./description.mjs";
import { changesBetween, planCommit, tipOf, treeOf, treeWith } from "./git.mjs";
import { hasStatus } from "./github.mjs";
import { endOfPart, mark, ownPart } from "./marks.mjs";
import { push } from "./push.mjs";
import { messageOf, runAddress, say } from "./step.mjs";
import { clip, paragraphs } from "./text.mjs";

/**
 * @typedef {import("./github.mjs").GitHub} GitHub
 * @typedef {import("./run.mjs").Run} Run
 * @typedef {import("./git.mjs").Plan} Plan
 * @typedef {Record<"issue" | "title" | "task" | "branch" | "base" | "message" | "author", string>} Names
 * @typedef {Names & {draft: boolean, labels: string[], reviewers: string[]}} Proposal
 */

// GitHub takes 65,536 characters in a body.
const [maxBody, maxTaskBytes] = [65_000, 8000];
const earlierTitle = "---\n\n**Before the newest commit**";

/** @type {(opening: import("./marks.mjs").Opening, text: string) => string} */
const ownText = (opening, text) => paragraphs(mark("pull", opening), text, opening.issue && `Closes #${opening.issue}.`, endOfPart);

/**
 * Rewrites errand's part of a description, if it has one, and reports whether it did. A verdict on less than the whole
 * branch keeps the earlier ones below it. spent is added to what the pull request has cost.
 * @type {(github: GitHub, number: number, text: string, whole: boolean, spent?: number) => Promise<boolean>}
 */
export async function updateDescription(github, number, text, whole, spent = 0) {
  const part = ownPart((await github.call("GET", `/pulls/${number}`)).body);
  if (!part) return false;
  if (part.text.startsWith(text)) return true;
  const opening = { ...part.opening, cost: part.opening.cost + spent };
  const earlier = whole ? [] : part.text.replace(/\s*Closes #\d+\.$/, "").split(earlierTitle).map((section) => section.trim());
  for (let note = ""; ; note = "Earlier verdicts are in this description's history.") {
    const body = part.before + ownText(opening, paragraphs([text, ...earlier].join(`\n\n${earlierTitle}\n\n`), note)) + part.after;
    if (body.length <= maxBody) return Boolean(await github.call("PATCH", `/pulls/${number}`, { body }));
    if (earlier.pop() === undefined) return false;
  }
}

/**
 * Pushes the run's work. GitHub refuses a new branch whose workflows are older than any branch's, and then takes one
 * that starts at the newest commit of the base. notes say so.
 * @type {(github: GitHub, run: Run, plan: Plan, proposal: Proposal) => Promise<{plan: Plan, notes: string[]}>}
 */
async function pushWork(github, run, plan, { branch, base, title, message, author }) {
  message ||= commitMessage(title, run.result.answer, run.result);
  try {
    await push(github, plan, branch, message, author);
    return { plan, notes: [] };
  } catch (error) {
    if (!/refusing to allow .* workflow/.test(messageOf(error))) throw error;
  }
  const start = tipOf(base);
  const stale = new Error(`The workflows on ${base} changed during the run, and GitHub refuses a commit with the old ones. Run it again.`);
  if (plan.tip || start === plan.start) throw stale;
  try {
    plan = { ...plan, start, parents: [start], tree: treeWith(start, run.patch, "--3way") };
  } catch {
    throw stale;
  }
  await push(github, plan, branch, message, author);
  return { plan, notes: [`The check ran on ${run.commit}. Workflows have changed since, so the patch moved to ${start}, unchecked.`] };
}

/** @type {(github: GitHub, number: number, proposal: Proposal) => Promise<void>} */
async function labelAndRequest(github, number, { labels, reviewers }) {
  if (labels.length > 0) await github.call("POST", `/issues/${number}/labels`, { labels }, true);
  // One name that GitHub refuses would void a request for all.
  for (const name of reviewers) {
    const [user, team] = name.replace(/^@/, "").split("/");
    try {
      await github.call("POST", `/pulls/${number}/requested_reviewers`, team ? { team_reviewers: [team] } : { reviewers: [user] }, true);
    } catch (error) {
      if (!hasStatus(error, 403, 422)) throw error;
      say("warning", `${name} was not asked for a review: ${messageOf(error)}`);
    }
  }
}

/**
 * Opens or adds to a pull request for a run that completed with changes, or else tells the issue why not. It returns either's address.
 * @type {(github: GitHub, run: Run, proposal: Proposal) => Promise<string>}
 */
export async function propose(github, run, proposal) {
  const { result } = run;
  const { issue, draft } = proposal;
  const branch = proposal.branch || `errand/${process.env.GITHUB_RUN_ID}-${process.env.GITHUB_RUN_ATTEMPT}`;
  /** @type {(number: string | number, text: string) => Promise<string>} */
  const comment = async (number, text) =>
    (await github.post(`/issues/${number}/comments`, { body: paragraphs(mark("note"), text) })).html_url;
  const nothingToPush = async () => {
    if (issue) return comment(issue, explain(result, runAddress()));
    if (result.error) throw new Error(`The run did not complete: ${result.error.message}`);
    return "";
  };
  if (result.status !== "completed") return nothingToPush();

  const findPull = async () => (await github.openPulls(branch))[0];
  let pull = await findPull();
  const base = pull?.base.ref ?? (proposal.base || (await github.call("GET", "")).default_branch);
  const planned = planCommit(run, branch, base);
  const unchanged = planned.tree === treeOf(run.commit) && run.merged.length === 0;
  if (unchanged || (planned.done && !planned.tip)) return nothingToPush();
  const { plan, notes } = await pushWork(github, run, planned, { ...proposal, branch, base });

  const text = describe(result, changesBetween(plan.start, plan.tree), runAddress(), notes);
  const spent = result.usage.cost_usd ?? 0;
  if (pull) {
    if (!(await updateDescription(github, pull.number, text, plan.whole, spent))) await comment(pull.number, text);
    // The job may be running again because it stopped before these.
    if (plan.done) await labelAndRequest(github, pull.number, proposal);
    return pull.html_url;
  }
  let { task } = proposal;
  while (Buffer.byteLength(JSON.stringify(task)) > maxTaskBytes) task = clip(task, Math.floor(task.length * 0.95));
  const body = ownText({ task, issue, cost: spent }, text);
  try {
    pull = await github.create("/pulls", { title: titleOf(proposal.title), head: branch, base, body, draft }, findPull);
  } catch (error) {
    if (!hasStatus(error, 422) || !(pull = await findPull())) throw error;
  }
  await labelAndRequest(github, pull.number, proposal);
  return pull.html_url;
}
