// @ts-check
import { createHash } from "node:crypto";
import { cost } from "./description.mjs";
import { hasStatus } from "./github.mjs";
import { runAddress } from "./step.mjs";
import { fenced, isHarmless, markdown, oneLine, paragraphs } from "./text.mjs";

/**
 * @typedef {import("./github.mjs").GitHub} GitHub
 * @typedef {import("./run.mjs").Finding} Finding
 * @typedef {Map<number, {hunk: number, text: string}>} Lines The lines of a file that its diff shows, by their new numbers.
 * @typedef {Finding & {key: string, inline: boolean, whole: boolean}} Placed
 */

const severities = ["note", "warning", "error"];
const maxComments = 50;
// GitHub takes 65,536 characters in a body.
const maxListed = 30_000;
const summaryMark = "<!-- errand review -->";

/** @type {(patch: string) => Lines} */
function shownLines(patch) {
  /** @type {Lines} */
  const lines = new Map();
  let [hunk, number] = [0, 0];
  for (const line of patch.split("\n")) {
    const header = /^@@ -\S+ \+(\d+)/.exec(line);
    if (header) [hunk, number] = [hunk + 1, Number(header[1])];
    else if (/^[ +]/.test(line)) lines.set(number++, { hunk, text: line.slice(1).trim() });
  }
  return lines;
}

/**
 * GitHub refuses a whole review if one comment lies outside the diff, or spans two hunks.
 * @type {(finding: Finding, lines: Lines | undefined) => Placed}
 */
function place(finding, lines) {
  const [first, last] = [lines?.get(finding.line), lines?.get(finding.end_line)];
  const identity = JSON.stringify([finding.path, finding.title.toLowerCase(), first?.text]);
  const key = createHash("sha256").update(identity).digest("hex").slice(0, 16);
  return { ...finding, key, inline: first !== undefined, whole: first !== undefined && first.hunk === last?.hunk };
}

/** @type {(finding: Placed) => string} */
const mark = ({ key, severity }) => `<!-- errand ${key} ${severity} -->`;

/** @type {(finding: Finding) => string} */
const heading = ({ severity, title }) => `**${oneLine(severity)}:** ${oneLine(title)}`;

/** @type {(finding: Placed) => object} */
function comment(finding) {
  const { path, line, end_line, whole, suggestion } = finding;
  const range = whole && end_line > line ? { start_line: line, start_side: "RIGHT", line: end_line } : { line };
  // A suggestion must stay exact, so one with a line that a bot could take for a command or a mark is left out.
  const offered = whole && typeof suggestion === "string" && isHarmless(suggestion) ? fenced(suggestion, "suggestion") : "";
  return { path, side: "RIGHT", ...range, body: paragraphs(heading(finding), markdown(finding.body, 8000), offered, mark(finding)) };
}

/**
 * A model words a finding anew on each run. So one also counts as said if an earlier comment that is as severe
 * still stands at its lines, which GitHub moves along with the code.
 * @type {(finding: Placed, earlier: any[]) => boolean}
 */
function wasSaid(finding, earlier) {
  return earlier.some(({ body, path, line, start_line }) => {
    const severity = /<!-- errand \w+ (\w+) -->\s*$/.exec(body)?.[1] ?? "";
    const samePlace = path === finding.path && line >= finding.line && (start_line ?? line) <= finding.end_line;
    return body.includes(`<!-- errand ${finding.key} `) || (samePlace && severities.indexOf(severity) >= severities.indexOf(finding.severity));
  });
}

/** @type {(findings: Placed[]) => string} */
function list(findings) {
  let [text, left] = ["", 0];
  for (const finding of findings) {
    const where = `${oneLine(finding.path)}, line ${Number(finding.line)}`;
    const item = paragraphs(`${heading(finding)} (${where})`, markdown(finding.body, 1000));
    if (text.length + item.length > maxListed) left++;
    else text = paragraphs(text, item);
  }
  return paragraphs(text, left ? `${left} more are in the run's artifact.` : "");
}

/**
 * Anyone can write a mark, so only those of bots and of people who can push count.
 * @type {(github: GitHub, path: string) => Promise<any[]>}
 */
async function markedIn(github, path) {
  const marked = [];
  for (const said of await github.list(path)) {
    if (said.body?.includes("<!-- errand ") && (said.user?.type === "Bot" || (await github.canWrite(said.user)))) marked.push(said);
  }
  return marked;
}

/**
 * Comments on the findings that have no comment yet. The first review holds the summary, which later ones rewrite.
 * It returns the address of the summary.
 * @type {(github: GitHub, run: import("./run.mjs").Run, number: string) => Promise<string>}
 */
export async function postReview(github, { result, commit, prefix }, number) {
  const found = result.output?.findings;
  if (result.status !== "completed" || !found) {
    throw new Error(`The run gave no findings to post: ${result.error?.message ?? "it was not asked for any"}.`);
  }
  const pull = `/pulls/${number}`;
  const files = await github.list(`${pull}/files`);
  // The files are those of the newest commit, so after a later push they say nothing of the lines that were reviewed.
  const current = (await github.call("GET", pull)).head.sha === commit;
  const diffs = new Map(current ? files.map((file) => [file.filename, shownLines(file.patch ?? "")]) : []);
  const earlier = await markedIn(github, `${pull}/comments`);
  const summary = (await markedIn(github, `${pull}/reviews`)).findLast(({ body }) => body.trimEnd().endsWith(summaryMark));
  const fresh = found.map((f) => place({ ...f, path: prefix + f.path }, diffs.get(prefix + f.path))).filter((f) => !wasSaid(f, earlier));
  let inline = fresh.filter((finding) => finding.inline).slice(0, maxComments);

  const summarize = () => {
    const rest = fresh.filter((finding) => !inline.includes(finding));
    const placed = found.length - rest.length;
    const count = `A model reviewed ${commit}. Findings: ${found.length}, of which ${placed} have comments at their lines.`;
    return paragraphs(count, list(rest), cost(result, runAddress()), summaryMark);
  };
  /** @type {(body: string) => Promise<any>} */
  const send = (body) => github.post(`${pull}/reviews`, { commit_id: commit, event: "COMMENT", body, comments: inline.map(comment) });
  if (inline.length > 0) {
    try {
      const posted = await send(summary ? `New findings in ${commit}, from [this run](${runAddress()}).` : summarize());
      if (!summary) return posted.html_url;
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      inline = []; // GitHub would not place some comment, and does not say which.
    }
  }
  const body = summarize();
  try {
    if (summary) return (await github.call("PUT", `${pull}/reviews/${summary.id}`, { body })).html_url;
  } catch (error) {
    if (!hasStatus(error, 403, 404, 422)) throw error; // Otherwise it was posted with another token.
  }
  inline = [];
  return (await send(body)).html_url;
}
