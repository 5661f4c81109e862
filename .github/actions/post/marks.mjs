// @ts-check
// A mark is an HTML comment in what errand posts. Marks are all the state that a pull request has from one run to the next.

/**
 * @typedef {{task: string, issue: string, cost: number}} Opening The mark "pull", at the start of errand's part of a description.
 * @typedef {object} Round The mark "round", at the start of the comment on one follow-up.
 * @property {number} number The pull request.
 * @property {string} branch
 * @property {string} base
 * @property {string} head The branch's commit.
 * @property {string} start The commit of the base that the run starts from, and merges the head into.
 * @property {string} subject What the round is for, as the subject of a commit.
 * @property {string[]} seen The comments, builds and conflicts that it takes on. None of them starts another round.
 * @property {boolean} asked A person has asked for something, so the round may undo other people's commits.
 * @property {number[]} threads The first comment of each thread that is to be answered.
 * @property {number} cost In US dollars. It is the round's budget until the real cost is known.
 * @property {number} [comment] The comment that holds the mark.
 */

const version = 1;

/** @type {(kind: string, data?: object) => string} */
export const mark = (kind, data = {}) => `<!-- errand ${kind} ${Buffer.from(JSON.stringify({ version, ...data })).toString("base64")} -->`;

/** @type {(text: string | null | undefined) => boolean} */
export const isMarked = (text) => /^<!-- errand /m.test(text ?? "");

/**
 * Returns the data of the mark that a text starts with. Anyone can write a mark, so the caller must know the author.
 * @type {(kind: string, text: string | null | undefined) => any}
 */
export function readMark(kind, text) {
  const encoded = new RegExp(`^<!-- errand ${kind} ([\\w+/=]+) -->`).exec(text ?? "")?.[1];
  if (!encoded) return undefined;
  const data = JSON.parse(Buffer.from(encoded, "base64").toString());
  if (data.version !== version) throw new Error("Another version of errand's actions wrote to this pull request. Pin all to one commit.");
  return data;
}

export const endOfPart = "<!-- errand end -->";

/**
 * Splits a description into errand's part, and what people wrote around it. If the end was deleted, all the text is theirs.
 * @type {(body: string | null | undefined) => {before: string, opening: Opening, text: string, after: string} | undefined}
 */
export function ownPart(body) {
  const parts = new RegExp(`^([^]*?)(<!-- errand pull \\S+ -->)(?:([^]*?)${endOfPart})?([^]*)$`).exec(body ?? "");
  return parts ? { before: parts[1], opening: readMark("pull", parts[2]), text: parts[3]?.trim() ?? "", after: parts[4] } : undefined;
}
