// @ts-check
import { appendFileSync } from "node:fs";
import { GitHub } from "./github.mjs";
import { propose } from "./pull-request.mjs";
import { postReview } from "./review.mjs";
import { readRun } from "./run.mjs";

/** @type {(name: string) => string} */
const input = (name) => (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();

/** @returns {Promise<string>} */
async function post() {
  const [kind, number] = [input("as"), input("number")];
  if (kind !== "review" && kind !== "pull-request") throw new Error("The input as must be review or pull-request.");
  if ((number || kind === "review") && !/^[1-9]\d*$/.test(number)) throw new Error("The input number must be that of an issue or a pull request.");
  const github = new GitHub(input("token"));
  const run = readRun(input("folder"));
  if (kind === "review") return postReview(github, run, number);
  return propose(github, run, { issue: number, title: input("title"), branch: input("branch"), base: input("base") });
}

try {
  appendFileSync(process.env.GITHUB_OUTPUT ?? "", `url=${await post()}\n`);
} catch (error) {
  // On one line, and without the older form's mark, quoted text cannot pass for a command to the runner.
  console.log(`::error::${String(/** @type {Error} */ (error).message).replace(/%/g, "%25").replace(/[\r\n]+|##\[/g, " ")}`);
  process.exitCode = 1;
}
