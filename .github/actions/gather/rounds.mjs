// @ts-check
// Finds the pull requests that need a follow-up. It reads their state and not the event, so an event that GitHub drops loses nothing.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, inPath } from "../post/github.mjs";
import { mark, ownPart, readMark } from "../post/marks.mjs";
import { messageOf, runAddress, say } from "../post/step.mjs";
import { paragraphs } from "../post/text.mjs";
import { failedJobs, hasFailed } from "./logs.mjs";
import { People } from "./people.mjs";

/**
 * @typedef {import("../post/github.mjs").GitHub} GitHub
 * @typedef {import("../post/marks.mjs").Round} Round
 * @typedef {{workflows: string[], authors: string[], maxRounds: number, maxCost: number, roundCost: number}} Rules
 * @typedef {(name: string, content: string | object) => void} Write
 */

const [maxPulls, maxThreads, mergeableTries] = [20, 50, 5];
// A smaller budget would be spent before the model had read the task.
const leastBudget = 0.1;

/** @type {(name: string) => string} */
const prompt = (name) => readFileSync(new URL(`prompts/${name}.txt`, import.meta.url), "utf8").trim();

/**
 * GitHub starts to work out whether a pull request merges when it is asked, and says null until it knows.
 * @type {(github: GitHub, number: number) => Promise<any>}
 */
async function readPull(github, number) {
  for (let tries = 1; ; tries++) {
    const pull = await github.call("GET", `/pulls/${number}`);
    if (pull.mergeable !== null || tries === mergeableTries) return pull;
    await sleep(250 * 2 ** tries);
  }
}

/**
 * Returns the runs for a commit that are the newest of their workflows, and failed.
 * @type {(github: GitHub, commit: string, workflows: string[]) => Promise<any[]>}
 */
async function redRuns(github, commit, workflows) {
  const runs = (await github.list("/actions/runs", { head_sha: commit }, "workflow_runs")).filter((run) => {
    return workflows.includes(run.name) && run.head_repository?.full_name === github.repository;
  });
  const isNewest = (/** @type {any} */ run) => !runs.some(({ id, name, event }) => name === run.name && event === run.event && id > run.id);
  return runs.filter((run) => hasFailed(run) && isNewest(run));
}

/**
 * Returns the comments that start with /errand and the texts of reviews, from people with write access.
 * @type {(people: People, comments: any[], reviews: any[]) => Promise<{key: string, said: any}[]>}
 */
async function findRequests(people, comments, reviews) {
  const asking = ({ state = "" }) => state === "CHANGES_REQUESTED" || state === "COMMENTED";
  const isCommand = ({ body = "" }) => /^\/errand(\s|$)/.test(body ?? "");
  const requests = [];
  for (const said of [...comments.filter(isCommand), ...reviews.filter((review) => asking(review) || isCommand(review))]) {
    if (await people.steers(said)) requests.push({ key: `${said.state ? "review" : "comment"} ${said.id}`, said });
  }
  return requests;
}

/** @type {(threads: number[]) => object} */
function outputSchema(threads) {
  /** @type {(properties: object) => object} */
  const exactly = (properties) => ({ type: "object", properties, required: Object.keys(properties), additionalProperties: false });
  const text = { type: "string", minLength: 1 };
  return exactly({ summary: text, ...(threads.length > 0 && { replies: exactly(Object.fromEntries(threads.map((id) => [id, text]))) }) });
}

/**
 * Begins a round if the pull request has something new, and has rounds and money left.
 * @type {(people: People, number: number, write: Write, rules: Rules) => Promise<Round | undefined>}
 */
async function beginRound(people, number, write, rules) {
  const { github } = people;
  const pull = await readPull(github, number);
  const [head, base, own] = [pull.head.sha, pull.base.ref, rules.authors.length === 0 ? ownPart(pull.body) : undefined];
  const commentsPath = `/issues/${number}/comments`;
  const comments = await github.list(commentsPath);
  const ours = comments.filter((said) => people.isErrands(said));
  /** @type {Round[]} */
  const earlier = ours.map(({ body }) => readMark("round", body)).filter(Boolean);
  const seen = new Set(earlier.flatMap((round) => round.seen));

  if (pull.mergeable === null) say("warning", `GitHub has yet to say whether pull request ${number} conflicts. The next run asks again.`);
  const conflicts = pull.mergeable === false;
  // Another bot rebases its own branch, and writes its lock files anew as it does.
  if (pull.state !== "open" || (conflicts && !own)) return undefined;
  const red = await redRuns(github, head, rules.workflows);
  const requests = await findRequests(people, comments, await github.list(`/pulls/${number}/reviews`));
  const threads = await people.threads(number);
  const asked = requests.filter(({ key }) => !seen.has(key));
  // A review of another bot's work is not meant for errand, until it has a part in that work.
  const listens = own || earlier.length > 0 || asked.some(({ said }) => said.body.startsWith("/errand"));
  const due = threads.filter(({ key, answered }) => !seen.has(key) || !answered);
  const open = due.sort((a, b) => Number(seen.has(a.key)) - Number(seen.has(b.key))).slice(0, maxThreads);
  const words = listens ? [...asked, ...open].map(({ key }) => key).filter((key) => !seen.has(key)) : [];
  const states = [conflicts ? `conflict ${head}` : "", red.length > 0 ? `build ${head}` : ""].filter((key) => key && !seen.has(key));
  if (words.length + states.length === 0) return undefined;

  const spent = earlier.reduce((sum, round) => sum + round.cost, own?.opening.cost ?? 0);
  const cost = Math.floor(100 * Math.min(rules.roundCost, rules.maxCost - spent) + 1e-6) / 100;
  if (earlier.length >= rules.maxRounds || !(cost >= Math.min(leastBudget, rules.roundCost))) {
    const used = `${earlier.length} of ${rules.maxRounds} rounds and $${spent.toFixed(2)} of $${rules.maxCost}`;
    const body = paragraphs(mark("limit"), `errand has stopped, after ${used}. Raise \`max-rounds\` or \`max-cost\` for it to go on.`);
    if (!ours.some((said) => said.body === body)) await github.post(commentsPath, { body });
    return undefined;
  }

  const compared = await github.call("GET", `/compare/${inPath(base)}...${head}?per_page=1`);
  // CI tests the branch merged with the base, so the cause of a red build may be in the base's newer commits.
  const start = (own && (conflicts || red.length > 0) ? compared.base_commit : compared.merge_base_commit).sha;
  const toAnswer = listens ? open.map(({ id }) => id) : [];
  const isAsked = words.length + toAnswer.length > 0;
  const reasons = [words.length > 0 && "address the review", red.length > 0 && "fix the build", conflicts && `merge ${base}`];
  const subject = reasons.filter(Boolean).join(", and ").replace(/^./, (letter) => letter.toUpperCase());
  const issueIsGone = (/** @type {unknown} */ error) => (hasStatus(error, 404, 410) ? [] : Promise.reject(error));
  write(`${number}/context.json`, {
    title: pull.title,
    task: own?.opening.task,
    comments_on_the_task: own?.opening.issue ? await people.onIssue(own.opening.issue).catch(issueIsGone) : undefined,
    your_earlier_answer: own?.text,
    earlier_comments: await people.words([...ours, ...requests.filter(({ key }) => seen.has(key)).map(({ said }) => said)]),
    requests: listens ? await people.words(asked.map(({ said }) => said)) : [],
    threads: listens ? open.map(({ shown }) => shown) : [],
    failed_jobs: await failedJobs(github, red),
  });
  const parts = [conflicts && "conflict", red.length > 0 && "build", isAsked && "review"];
  write(`${number}/prompt.txt`, paragraphs(...[own ? "own" : "update", ...parts, "answer"].map((name) => name && prompt(name))));
  write(`${number}/schema.json`, outputSchema(toAnswer));

  // The round and its whole budget are counted now, so that a job which dies cannot be repeated without end.
  const round = {
    number, branch: pull.head.ref, base, head, start, subject, cost,
    seen: [...words, ...states], asked: isAsked, threads: toAnswer,
  };
  const body = paragraphs(mark("round", round), `errand has begun round ${earlier.length + 1} in [this run](${runAddress()}).`);
  return { ...round, comment: (await github.post(commentsPath, { body })).id };
}

/** @type {(github: GitHub, write: Write, rules: Rules) => Promise<Round[]>} */
export async function beginRounds(github, write, rules) {
  const people = await People.of(github);
  const pulls = (await github.openPulls()).filter((pull) => {
    return rules.authors.length > 0 ? rules.authors.includes(pull.user?.login) : people.isErrands(pull);
  });
  const [rounds, failures] = [/** @type {Round[]} */ ([]), /** @type {unknown[]} */ ([])];
  for (const { number } of pulls) {
    try {
      const round = rounds.length < maxPulls && (await beginRound(people, number, write, rules));
      if (round) rounds.push(round);
    } catch (error) {
      say("warning", `Pull request ${number} was left out: ${messageOf(error)}`);
      failures.push(error);
    }
  }
  // Failing the step would drop the rounds that have begun.
  if (rounds.length === 0 && failures.length > 0) throw failures[0];
  return rounds;
}
