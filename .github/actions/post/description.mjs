// @ts-check
// What errand writes about a result: in a description, a comment or a commit.
import { clip, defuse, markdown, oneLine, paragraphs, plain } from "./text.mjs";

/**
 * @typedef {import("./run.mjs").Result} Result
 * @typedef {import("./git.mjs").Change} Change
 */

const [maxItems, maxListLength] = [20, 3500];

/** @type {(title: string, items: string[], most?: number) => string} */
function list(title, items, most = maxItems) {
  const shown = [];
  for (const item of items.slice(0, most)) {
    const line = `- ${oneLine(item)}`;
    if ([...shown, line].join("\n").length <= (maxListLength * most) / maxItems) shown.push(line);
  }
  if (items.length > shown.length) shown.push(`- and ${items.length - shown.length} more, in the run's artifact`);
  return items.length > 0 ? `**${title}**\n\n${shown.join("\n")}` : "";
}

/** @type {(result: Result, address: string) => string} */
export function cost({ usage, config }, address) {
  const dollars = usage.cost_usd === null ? "an unknown amount" : `$${usage.cost_usd.toFixed(4)}`;
  const tokens = `${Number(usage.input_tokens)} tokens in and ${Number(usage.output_tokens)} out`;
  return `[This run](${address}) of errand cost ${dollars}, for ${tokens} with ${oneLine(config.model ?? "no model")}.`;
}

/**
 * Returns what a reviewer must read, what became of the tests, and the warnings. notes are read first too.
 * @type {(result: Result, notes?: string[]) => string}
 */
export function verdict({ attention = [], verification, warnings = [] }, notes = []) {
  // The kinds take turns, so that many items of one cannot push another off the list.
  const ranked = attention.map((item, at) => ({ item, rank: attention.slice(0, at).filter(({ kind }) => kind === item.kind).length }));
  const items = ranked.sort((a, b) => a.rank - b.rank).map(({ item: { kind, path, line, detail } }) => {
    return `${kind}${path ? ` ${path}` : ""}${line ? `:${line}` : ""}: ${detail}`;
  });
  const outcomes = /** @type {const} */ (["broken", "fixed", "added", "still_failing"]);
  const tests = outcomes.map((outcome) => list(`Tests ${outcome.replace("_", " ")}`, verification?.tests?.[outcome] ?? []));
  return paragraphs(list("Read this first", [...notes, ...items], 2 * maxItems), ...tests, list("Warnings", warnings));
}

/** @type {(result: Result) => string} */
export function proof({ verification: check, judgement }) {
  /** @type {(passed: boolean) => string} */
  const outcome = (passed) => (passed ? "passed" : "failed");
  /** @type {(text: string) => string} */
  const cell = (text) => plain(text, 500).replace(/\n/g, "<br>");
  const rows = [["check", check ? cell(check.command) : "none was run"]];
  if (check) {
    rows.push(["before the work", check.before ? outcome(check.before.passed) : "not run"]);
    rows.push(["after it", `${outcome(check.passed)}, ${check.clean ? "on a clean tree" : "in place"}`]);
    if (check.tests) rows.push(["tests passed", cell(String(check.tests.passed))]);
    if (check.mutants) rows.push(["planted faults caught", cell(`${check.mutants.caught} of ${check.mutants.tried}`)]);
  }
  if (judgement) rows.push(["judge", `${cell(judgement.model)} ${judgement.passed ? "passed" : "rejected"} it`]);
  return [["proof", ""], ["---", "---"], ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/** @type {(result: Result, changes: Change[], address: string, notes?: string[]) => string} */
export function describe(result, changes, address, notes) {
  const files = changes.map(({ action, path, from }) => `${action} ${from ? `${from} → ` : ""}${path}`);
  return paragraphs(verdict(result, notes), markdown(result.answer), list("Files", files), proof(result), cost(result, address));
}

/**
 * Says why a run has nothing to push.
 * @type {(result: Result, address: string) => string}
 */
export function explain(result, address) {
  const questions = result.questions.slice(0, maxItems).map((question) => `- ${oneLine(question)}`).join("\n");
  let outcome = result.error ? `errand could not do this: ${plain(result.error.message, 2000)}` : "errand found nothing to change.";
  if (result.answer.startsWith(`errand refused this work: ${result.error?.message}\n`)) outcome = "";
  if (questions) outcome = "errand needs to know more before it can do this.";
  return paragraphs(outcome, markdown(result.answer, 4000), questions, cost(result, address));
}

/** @type {(text: string) => string} */
export const titleOf = (text) => clip(defuse(text.replace(/[\s\0]+/g, " ").trim()), 200) || "Apply errand's changes";

/**
 * Returns a commit's message: the subject, the model's account in lines of 72 columns, and the check that passed.
 * @type {(subject: string, account: string, result: Result) => string}
 */
export function commitMessage(subject, account, { verification }) {
  const prose = clip(account.replaceAll("\0", "").replace(/^\s*(```|~~~)[^]*?^\s*\1.*$/gm, "").replace(/^#+ /gm, "").trim(), 2000);
  const wrapped = prose.replace(/(?=.{73})(.{1,72}) +/g, "$1\n").replace(/\n{3,}/g, "\n\n");
  const check = verification?.passed && `Checked with: ${clip(verification.command.replace(/\s*\n\s*/g, "; "), 200)}`;
  return paragraphs(titleOf(subject), defuse(paragraphs(wrapped, check)));
}
