// @ts-check
/** @typedef {import("./run.mjs").Result} Result */

/**
 * Returns a model's text as Markdown that shows as it was written: it mentions nobody, closes no issue, loads nothing
 * and starts no bot's command. Bots read the source, so escaping is not enough, and a zero-width space breaks up their words.
 * @type {(text: string, limit?: number) => string}
 */
export function plain(text, limit = 8000) {
  const kept = text.length > limit ? `${text.slice(0, limit)}…` : text;
  const lines = kept.trim().split(/\r\n|[\r\n]/).map((line) =>
    line
      .trim()
      .replace(/[@#]|:(?=\/\/)|\bwww(?=\.)|\bGH-|^[/!.]/gi, "$&\u200b")
      .replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign] ?? sign)
      .replace(/[\\`*_[\]|~$]|^[-+=#]/g, "\\$&")
      .replace(/^[/!.]/, "\u200b$&"),
  );
  return lines.join("\n");
}

/**
 * Returns code in a fence that nothing in it can close.
 * @type {(code: string, language: string) => string}
 */
export function fenced(code, language) {
  const fence = "`".repeat(Math.max(2, ...(code.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  // A suggestion deletes its lines only if the block has no line at all.
  const lines = code === "" ? "" : `${code.replace(/\r?\n$/, "")}\n`;
  return `${fence}${language}\n${lines}${fence}`;
}

/** @type {(result: Result) => string} */
export function cost({ usage, config }) {
  const dollars = usage.cost_usd === null ? "an unknown amount" : `$${usage.cost_usd.toFixed(4)}`;
  const address = `${process.env.GITHUB_SERVER_URL}/${process.env.GITHUB_REPOSITORY}/actions/runs/${process.env.GITHUB_RUN_ID}`;
  const tokens = `${usage.input_tokens} tokens in and ${usage.output_tokens} out`;
  return `[This run](${address}) of errand cost ${dollars}, for ${tokens} with ${plain(config.model ?? "no model")}.`;
}

/**
 * Returns what a reviewer must read, and then what became of the tests.
 * @type {(result: Result) => string}
 */
export function verdict({ attention = [], verification }) {
  /** @type {(title: string, items: string[]) => string} */
  const list = (title, items) => {
    const shown = items.slice(0, 20).map((item) => `- ${plain(item.replace(/\s+/g, " "), 400)}`);
    if (items.length > shown.length) shown.push(`- and ${items.length - shown.length} more`);
    return items.length > 0 ? `**${title}**\n\n${shown.join("\n")}` : "";
  };
  const items = attention.map(({ kind, path, line, detail }) => `${kind}${path ? ` ${path}` : ""}${line ? `:${line}` : ""}: ${detail}`);
  const tests = verification?.tests;
  const outcomes = /** @type {const} */ (["broken", "fixed", "added", "still_failing"]);
  return paragraphs(list("Read this first", items), ...outcomes.map((outcome) => list(`Tests ${outcome.replace("_", " ")}`, tests?.[outcome] ?? [])));
}

/** @type {(result: Result) => string} */
export function proof({ verification: check, judgement }) {
  /** @type {(passed: boolean) => string} */
  const outcome = (passed) => (passed ? "passed" : "failed");
  /** @type {(text: string) => string} */
  const cell = (text) => plain(text, 2000).replace(/\n/g, "<br>");
  const rows = [["check", check ? cell(check.command) : "none was run"]];
  if (check) {
    rows.push(["before the work", check.before ? outcome(check.before.passed) : "not run"]);
    rows.push(["after it", `${outcome(check.passed)}, ${check.clean ? "on a clean tree" : "in place"}`]);
    if (check.tests) rows.push(["tests passed", cell(String(check.tests.passed))]);
  }
  if (judgement) rows.push(["judge", `${cell(judgement.model)} ${judgement.passed ? "passed" : "rejected"} it`]);
  return [["proof", ""], ["---", "---"], ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/** @type {(...parts: string[]) => string} */
export const paragraphs = (...parts) => parts.filter(Boolean).join("\n\n");
