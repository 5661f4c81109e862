// @ts-check
import { GitHub } from "./github.mjs";
import { propose } from "./pull-request.mjs";
import { postReview } from "./review.mjs";
import { endRound } from "./round.mjs";
import { readRun } from "./run.mjs";
import { event, input, listInput, runStep, switchInput } from "./step.mjs";
import { paragraphs } from "./text.mjs";

/** @returns {Promise<string>} */
async function post() {
  const [kind, number, folder, message, author] = ["as", "number", "folder", "commit-message", "author"].map(input);
  if (!["review", "pull-request", "follow-up"].includes(kind)) throw new Error("The input as must be review, pull-request or follow-up.");
  if ((number || kind === "review") && !/^[1-9]\d*$/.test(number)) {
    throw new Error("The input number must be that of an issue or a pull request.");
  }
  const github = new GitHub(input("token"));
  if (kind === "review") return postReview(github, readRun(folder), number);
  if (kind === "follow-up") {
    if (!input("round").startsWith("{")) throw new Error("The input round must be one of the gather action's rounds, as JSON.");
    return endRound(github, folder, JSON.parse(input("round")), message, author);
  }
  // The issue is kept as it was when the work began, because its author can edit it later.
  const { issue } = event();
  const task = input("task") || (`${issue?.number}` === number ? paragraphs(issue.title, issue.body) : input("title"));
  return propose(github, readRun(folder), {
    issue: number, task, message, author, title: input("title"), branch: input("branch"), base: input("base"),
    draft: switchInput("draft"), labels: listInput("labels"), reviewers: listInput("reviewers"),
  });
}

await runStep(async () => ({ url: await post() }));
