// @ts-check
import { createHash } from "node:crypto";
import { cost, fenced, paragraphs, plain } from "./text.mjs";

/**
 * @typedef {import("./run.mjs").Finding} Finding
 * @typedef {Map<number, {hunk: number, text: string}>} Lines The lines of a file that its diff shows, by their new numbers.
 * @typedef {Finding & {key: string, inline: boolean, whole: boolean}} Placed
 */

const severities = ["note", "warning", "error"];
const maxComments = 50;
// GitHub takes 65,536 characters in a body.
const maxListed = 30_000;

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
  const key = createHash("sha256").update(JSON.stringify([finding.path, finding.title.toLowerCase(), first?.text])).digest("hex").slice(0, 16);
  return { ...finding, key, inline: first !== undefined, whole: first !== undefined && first.hunk === last?.hunk };
}

/** @type {(finding: Placed) => string} */
const mark = ({ key, severity }) => `<!-- errand ${key} ${severity} -->`;

/** @type {(finding: Finding) => string} */
const heading = ({ severity, title }) => `**${plain(severity)}:** ${plain(title.replace(/\s+/g, " "))}`;

/** @type {(finding: Placed) => object} */
function comment(finding) {
  const { path, line, end_line, whole, suggestion } = finding;
  const range = whole && end_line > line ? { start_line: line, start_side: "RIGHT", line: end_line } : { line };
  // A suggestion must stay exact, so one with a line that a bot could take for a command or a mark is left out.
  const offered = whole && typeof suggestion === "string" && !/^\s*\/[a-z]|@\S*bot\b|<!-- errand/im.test(suggestion) ? fenced(suggestion, "suggestion") : "";
  return { path, side: "RIGHT", ...range, body: paragraphs(heading(finding), plain(finding.body), offered, mark(finding)) };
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
    const item = paragraphs(`${heading(finding)} (${plain(finding.path.replace(/\s/g, " "))}, line ${Number(finding.line)})`, plain(finding.body, 1000), mark(finding));
    if (text.length + item.length > maxListed) left++;
    else text = paragraphs(text, item);
  }
  return paragraphs(text, left ? `${left} more are in the run's artifact.` : "");
}

/**
 * Posts one review with the findings that no earlier one has, and returns its address, or "" if there is nothing new.
 * @type {(github: import("./github.mjs").GitHub, run: import("./run.mjs").Run, number: string) => Promise<string>}
 */
export async function postReview(github, { result, commit, prefix }, number) {
  const found = result.output?.findings;
  if (result.status !== "completed" || !found) throw new Error(`The run gave no findings to post: ${result.error?.message ?? "it was not asked for any"}.`);
  const pull = `/pulls/${number}`;
  const files = await github.list(`${pull}/files`);
  // The files are those of the newest commit, so after a later push they say nothing of the lines that were reviewed.
  const current = (await github.call("GET", pull)).head.sha === commit;
  const diffs = new Map(current ? files.map((file) => [file.filename, shownLines(file.patch ?? "")]) : []);
  // Anyone can write a mark, so only those of bots and of people who can push count.
  const earlier = [...(await github.list(`${pull}/comments`)), ...(await github.list(`${pull}/reviews`))].filter(
    (said) => said.body?.includes("<!-- errand ") && (said.user?.type === "Bot" || ["OWNER", "MEMBER", "COLLABORATOR"].includes(said.author_association)),
  );
  const fresh = found.map((f) => place({ ...f, path: prefix + f.path }, diffs.get(prefix + f.path))).filter((f) => !wasSaid(f, earlier));
  if (fresh.length === 0 && earlier.length > 0) return "";

  /** @type {(inline: Placed[]) => Promise<string>} */
  const send = async (inline) => {
    const rest = list(fresh.filter((finding) => !inline.includes(finding)));
    const count = `A model reviewed ${commit}. New findings: ${fresh.length}.`;
    const body = paragraphs(count, rest, cost(result), "<!-- errand review -->");
    return (await github.call("POST", `${pull}/reviews`, { commit_id: commit, event: "COMMENT", body, comments: inline.map(comment) })).html_url;
  };
  const inline = fresh.filter((finding) => finding.inline).slice(0, maxComments);
  try {
    return await send(inline);
  } catch (error) {
    if (/** @type {{status?: number}} */ (error).status !== 422 || inline.length === 0) throw error;
    return send([]); // GitHub would not place some comment, and does not say which.
  }
}
