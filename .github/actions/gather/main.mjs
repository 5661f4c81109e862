// @ts-check
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { GitHub } from "../post/github.mjs";
import { ownPart } from "../post/marks.mjs";
import { event, input, listInput, numberInput, runStep, say } from "../post/step.mjs";
import { failedJobs } from "./logs.mjs";
import { People } from "./people.mjs";
import { beginRounds } from "./rounds.mjs";

/** @type {(reason: string) => {go: false}} */
function nothingToDo(reason) {
  say("notice", reason);
  return { go: false };
}

await runStep(async () => {
  const github = new GitHub(input("token"));
  const { sender, issue, pull_request, workflow_run } = event();
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP ?? "", "errand-input."));
  /** @type {(name: string, content: string | object) => void} */
  const write = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content, null, 1));
  };
  const notAllowed = () => nothingToDo(`${sender?.login} has no write access, and so cannot start errand.`);

  switch (input("for")) {
    case "issue": {
      if (!issue) throw new Error("for: issue needs the event issues or issue_comment.");
      // The role Triage can set a label too.
      if (!(await github.canWrite(sender))) return notAllowed();
      const people = await People.of(github);
      const open = (await github.openPulls()).find((pull) => {
        return people.isErrands(pull) && ownPart(pull.body)?.opening.issue === `${issue.number}`;
      });
      if (open) return nothingToDo(`${open.html_url} is open for this issue. Comment /errand there, or close it to start anew.`);
      const comments = await people.onIssue(issue.number);
      write("issue.json", { title: issue.title, body: issue.body, comments });
      return { go: true, folder };
    }
    case "review": {
      if (!pull_request && !issue?.pull_request) throw new Error("for: review needs an event of a pull request, or a comment on one.");
      if (!pull_request && !(await github.canWrite(sender))) return notAllowed();
      const { head, base } = await github.call("GET", `/pulls/${(pull_request ?? issue).number}`);
      return { go: true, head: head.sha, base: base.sha };
    }
    case "failed-build": {
      if (!workflow_run) throw new Error("for: failed-build needs the event workflow_run.");
      const open = (await github.openPulls()).find(({ head }) => head.ref.startsWith(input("branch-prefix")));
      if (open) return nothingToDo(`A fix is waiting already: ${open.html_url}`);
      const jobs = await failedJobs(github, [workflow_run]);
      write("failure.log", jobs.map(({ name, log }) => `== ${name}\n${log}\n`).join("\n"));
      return { go: true, folder };
    }
    case "follow-up": {
      const rounds = await beginRounds(github, write, {
        workflows: input("workflows").split("\n").map((name) => name.trim()), authors: listInput("authors"),
        maxRounds: numberInput("max-rounds"), maxCost: numberInput("max-cost"), roundCost: numberInput("round-cost"),
      });
      return { go: rounds.length > 0, folder, rounds };
    }
  }
  throw new Error("The input for must be issue, review, failed-build or follow-up.");
});
