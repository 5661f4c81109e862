// @ts-check
import { stripVTControlCharacters } from "node:util";
import { hasStatus } from "../post/github.mjs";
import { clip } from "../post/text.mjs";

const [maxJobs, maxLineLength, lastLines, maxFaultLines] = [3, 400, 60, 200];
const fault = /\b(fail(s|ed|ure|ing)?|error|panic|exception|traceback|assert\w*|not ok)\b|^\S+:\d+(:\d+)?: |^E {2}/i;

/** @type {(runOrJob: {conclusion: string | null}) => boolean} */
export const hasFailed = ({ conclusion }) => conclusion === "failure" || conclusion === "timed_out";

/**
 * Keeps, of the step that failed, its command, the lines around the first faults, and its end.
 * @type {(log: string) => string}
 */
export function fold(log) {
  let lines = log.split(/\r?\n/).map((line) => clip(stripVTControlCharacters(line).replace(/^\ufeff?\d{4}-\S+Z /, ""), maxLineLength));
  const end = lines.findLastIndex((line) => line.startsWith("##[error]"));
  if (end >= 0) {
    const first = lines.findIndex((line) => line.startsWith("##[error]"));
    lines = lines.slice(Math.max(0, lines.slice(0, first).findLastIndex((line) => line.startsWith("##[group]Run "))), end + 1);
  }
  const kept = new Set([0]);
  for (let at = 0; at < lines.length && kept.size < maxFaultLines; at++) {
    if (fault.test(lines[at]) && !/^\s*(ok|pass|✓|--- PASS|=== RUN)/i.test(lines[at])) for (let n = -2; n <= 5; n++) kept.add(at + n);
  }
  const shown = [];
  for (let at = 0, skipped = 0; at < lines.length; at++) {
    if (!kept.has(at) && at < lines.length - lastLines) {
      skipped++;
      continue;
    }
    shown.push(...(skipped > 0 ? [`[${skipped} lines left out]`] : []), lines[at]);
    skipped = 0;
  }
  return shown.join("\n");
}

/**
 * Returns the first few failed jobs of some workflow runs.
 * @type {(github: import("../post/github.mjs").GitHub, runs: {id: number}[]) => Promise<{name: string, log: string}[]>}
 */
export async function failedJobs(github, runs) {
  const jobs = [];
  for (const { id } of runs) jobs.push(...(await github.list(`/actions/runs/${id}/jobs`, {}, "jobs")).filter(hasFailed));
  const found = [];
  for (const { id, name } of jobs.slice(0, maxJobs)) {
    const log = await github.text(`/actions/jobs/${id}/logs`).catch((error) => {
      return hasStatus(error, 404, 410) ? "GitHub no longer has this log." : Promise.reject(error);
    });
    found.push({ name, log: fold(log) });
  }
  return found;
}
