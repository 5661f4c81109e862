// @ts-check
// Other people's text, made harmless: it mentions nobody, closes no issue, links to nothing and starts no bot's command.
// Bots read the source and not the page, so escaping is not enough, and a zero-width space breaks up their words.

/** @type {(...parts: (string | false | undefined)[]) => string} */
export const paragraphs = (...parts) => parts.filter(Boolean).join("\n\n");

/** @type {(text: string, limit: number) => string} */
export const clip = (text, limit) => (text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, "")}…` : text);

/** @type {(text: string) => string[]} */
const linesOf = (text) => text.replaceAll("\0", "").split(/\r\n|[\r\n]/);

// These act in a commit's message too, which is what a description becomes in a squash.
const inCommits = /\[(?=(?:skip|no)[ -](?:ci|actions)\]|(?:ci|actions)[ -]skip\])|\b(?:skip-checks|[a-z]{2,12}-by)(?=:)/gi;

/**
 * Is for text that is no Markdown, such as a title or a commit's message.
 * @type {(text: string) => string}
 */
export const defuse = (text) =>
  text
    .replace(/@(?=\S)|#(?=\w)|[!%&~$](?=[\d"])|:(?=\/\/)|\b(?:mailto|xmpp)(?=:)|www(?=\.)|GH-/gi, "$&\u200b")
    .replace(inCommits, "$&\u200b")
    .replace(/^([ \t]*)([/!.])(?=[a-z])/gim, "$1\u200b$2\u200b");

/**
 * Code is shown as it is, so only what a bot or a squash would act on is broken up.
 * @type {(code: string) => string}
 */
const defuseCode = (code) =>
  code
    .replace(/@(?=[\w-]{0,39}bot\b|claude|codex|copilot|coderabbit|cursor|gemini|mergify|renovate|bors)|<!--(?= errand)/gi, "$&\u200b")
    .replace(/\b(clos|fix|resolv|implement)(?=\w{0,3}:?\s+(?:issues? )?(?:[\w./-]{0,140}#\d|GH-\d|https?:))/gi, "\u200b$1\u200b")
    .replace(inCommits, "$&\u200b")
    .replace(/^([ \t]*)\/(?=[a-z][\w-]*(?:\s|$))/gim, "$1\u200b/\u200b");

/**
 * Any name may be a bot's, so code that is only to be read also loses what has the form of a command to one.
 * @type {(code: string) => string}
 */
const shownCode = (code) => defuseCode(code).replace(/(?<!\w)@(?=[a-z][\w-]{0,39} +[a-z/])/g, "@\u200b");

/** @type {(text: string, signs: RegExp) => string} */
const escape = (text, signs) =>
  defuse(text).replace(signs, "\\$&").replace(/[&<]/g, (sign) => (sign === "&" ? "&amp;" : "&lt;"));

/**
 * Returns text as Markdown that shows as it was written.
 * @type {(text: string, limit?: number) => string}
 */
export const plain = (text, limit = 8000) =>
  linesOf(clip(text, limit).trim()).map((line) => escape(line.trim(), /[\\`*_[\]|~$>]|^[-+=#:]/g)).join("\n");

/** @type {(text: string, limit?: number) => string} */
export const oneLine = (text, limit = 400) => plain(text.replace(/\s+/g, " "), limit);

/**
 * Returns code in a fence that nothing in it can close.
 * @type {(code: string, language: string) => string}
 */
export function fenced(code, language) {
  const fence = "`".repeat((code.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2) + 1);
  // A suggestion deletes its lines only if the block has no line at all.
  const lines = code === "" ? "" : `${code.replace(/\r?\n$/, "")}\n`;
  return `${fence}${language}\n${lines}${fence}`;
}

// GitHub's parser does not tell longer fences apart.
const longRun = /`{100}/g;

/** @type {(code: string) => boolean} */
export const isHarmless = (code) => defuseCode(code) === code && !code.match(longRun);

/**
 * Keeps the code, the emphasis and the marks of lists, tables and headings in one line.
 * @type {(line: string) => string}
 */
function prose(line) {
  const signs = /[\\`[\]~$]/g;
  let [text, at] = ["", 0];
  for (const { 0: span, 2: code, index } of line.matchAll(/(?<!`)(`{1,3})(?!`)(.*?[^`])\1(?!`)/g)) {
    // In a table a bar would cut the span in two, and what it holds would no longer be code.
    const shown = code.includes("|") ? `<code>${escape(code, /[\\`*_[\]|~$]/g)}</code>` : shownCode(span);
    [text, at] = [text + escape(line.slice(at, index), signs) + shown, index + span.length];
  }
  return text + escape(line.slice(at), signs);
}

/**
 * Returns a model's Markdown with its headings, lists, tables, emphasis and code. Links, images and HTML are shown as text.
 * Each block of code is fenced anew at the left margin, where no reader of Markdown can take it for anything else.
 * @type {(source: string, limit?: number) => string}
 */
export function markdown(source, limit = 12_000) {
  let text = convert(clip(source, limit));
  // Escapes make text longer, and a body has a limit.
  for (let less = limit; text.length > 1.5 * limit; ) text = convert(clip(source, (less = Math.floor(less * 0.7))));
  return text;
}

/** @type {(source: string) => string} */
function convert(source) {
  const lines = linesOf(source.trimEnd());
  /** @type {string[]} */
  const out = [];
  /** @type {(from: number, to: number, indent: number, language: string) => void} */
  const addCode = (from, to, indent, language) => {
    const code = lines.slice(from, to).map((line) => line.replace(new RegExp(`^ {0,${indent}}`), "")).join("\n");
    out.push(`${out.at(-1) ? "\n" : ""}${fenced(shownCode(code).replace(longRun, "$&\u200b"), language)}`);
  };
  /** @type {(from: number, ends: RegExp) => number} */
  const next = (from, ends) => {
    while (from < lines.length && !ends.test(lines[from])) from++;
    return from;
  };
  for (let at = 0, inList = false; at < lines.length; at++) {
    const [, indent, fence, language] = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+-]*)/.exec(lines[at]) ?? [];
    const close = fence ? next(at + 1, new RegExp(`^\\s*${fence}+\\s*$`)) : lines.length;
    if (close < lines.length) {
      // GitHub draws or applies these, and does not show them as code.
      addCode(at + 1, close, indent.length, /^(suggestion|mermaid|math|geojson|topojson|stl|plantuml)$/i.test(language) ? "" : language);
      at = close;
    } else if (!inList && !lines[at - 1]?.trim() && /^ {4}\s*\S/.test(lines[at])) {
      const end = next(at, /^ {0,3}\S/);
      addCode(at, end, 4, "");
      at = end - 1;
    } else {
      inList = /^\s*([-*+]|\d+[.)])\s/.test(lines[at]) || (inList && !/^\S/.test(lines[at]));
      out.push(prose(lines[at]));
    }
  }
  return out.join("\n").trim();
}
