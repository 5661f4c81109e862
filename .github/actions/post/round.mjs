// @ts-check
// Ends a round of follow-up that the gather action began.
import { commitMessage, cost, describe, explain } from "./description.mjs";
import { changesBetween, overwritten, planCommit } from "./git.mjs";
import { mark } from "./marks.mjs";
import { updateDescription } from "./pull-request.mjs";
import { push } from "./push.mjs";
import { readRun } from "./run.mjs";
import { messageOf, runAddress } from "./step.mjs";
import { markdown, paragraphs, plain } from "./text.mjs";

/**
 * @typedef {import("./github.mjs").GitHub} GitHub
 * @typedef {import("./marks.mjs").Round} Round
 */

const tryAgain = "To try again, comment `/errand` with what you want.";

/** @type {(github: GitHub, round: Round, replies: Record<string, string>, outcome: string) => Promise<void>} */
async function answerThreads(github, { number, threads, comment }, replies, outcome) {
  const path = `/pulls/${number}/comments`;
  const earlier = threads.length > 0 ? await github.list(path) : [];
  for (const thread of threads) {
    const start = mark("reply", { round: comment, thread });
    if (earlier.some(({ body }) => body.startsWith(start))) continue;
    const body = paragraphs(start, markdown(String(replies[thread] ?? ""), 4000), outcome);
    // Someone may have deleted the thread meanwhile.
    if (earlier.some(({ id }) => id === thread)) await github.post(`${path}/${thread}/replies`, { body }, path);
  }
}

/**
 * Pushes the round's work, and returns what to say of it.
 * @type {(github: GitHub, run: import("./run.mjs").Run, round: Round, message: string, author: string) => Promise<string>}
 */
async function pushRound(github, run, round, message, author) {
  const { result } = run;
  if (result.status !== "completed") return paragraphs(explain(result, runAddress()), tryAgain);
  if (run.commit !== round.start) throw new Error(`The run began at ${run.commit}. Check out the round's start, ${round.start}.`);
  if ((await github.call("GET", `/pulls/${round.number}`)).state !== "open") return "The pull request was closed, so nothing was pushed.";
  const summary = String(result.output?.summary ?? "");
  const plan = planCommit(run, round.branch, round.base, round.head);
  const doubtful = (result.attention ?? []).filter(({ kind }) => kind === "expectation_changed" || kind === "test_lost");
  const lost = round.asked || plan.done ? [] : overwritten(plan, doubtful.map(({ path }) => run.prefix + path));
  if (lost.length > 0) {
    const refusal = `errand pushed nothing, because its work undoes what someone else committed to ${plain(lost.join(", "), 2000)}.`;
    return paragraphs(refusal, markdown(summary, 4000), cost(result, runAddress()), "If that is right, comment `/errand` and say so.");
  }
  const commit = await push(github, plan, round.branch, message || commitMessage(round.subject, summary, result), author);
  const outcome = commit === round.head ? "errand changed nothing." : `errand pushed ${commit}.`;
  const text = describe(result, changesBetween(plan.start, plan.tree), runAddress());
  const described = await updateDescription(github, round.number, text, plan.whole);
  await answerThreads(github, round, result.output?.replies ?? {}, outcome);
  return paragraphs(outcome, markdown(summary, 4000), described ? cost(result, runAddress()) : text);
}

/**
 * Says in the round's comment how it went, whatever became of the run, and returns that comment's address.
 * @type {(github: GitHub, folder: string, round: Round, message: string, author: string) => Promise<string>}
 */
export async function endRound(github, folder, round, message, author) {
  let spent = round.cost;
  /** @type {(text: string) => Promise<string>} */
  const report = async (text) => {
    const body = paragraphs(mark("round", { ...round, cost: spent }), text);
    return (await github.call("PATCH", `/issues/comments/${round.comment}`, { body })).html_url;
  };
  try {
    const run = readRun(folder);
    spent = Math.max(0, run.result.usage.cost_usd ?? spent);
    return await report(await pushRound(github, run, round, message, author));
  } catch (error) {
    await report(paragraphs(`[This run](${runAddress()}) of errand failed: ${plain(messageOf(error), 2000)}`, tryAgain));
    throw error;
  }
}
