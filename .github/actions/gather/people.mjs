// @ts-check
// Reads what was said on an issue or a pull request, and keeps only the words of errand and of people with write access.
import { isMarked, readMark } from "../post/marks.mjs";
import { clip } from "../post/text.mjs";

/**
 * @typedef {import("../post/github.mjs").GitHub} GitHub
 * @typedef {{from: string, text: string}} Words
 * @typedef {object} Thread An unresolved thread in which someone with write access has spoken.
 * @property {number} id Its first comment.
 * @property {string} key Names the newest comment of such a person.
 * @property {boolean} answered errand has replied to that comment.
 * @property {object} shown What the model gets.
 */

const [maxWords, maxComments] = [8000, 50];

const threadsQuery = `query ($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
  } } }
}`;

export class People {
  /** @param {GitHub} github @param {string} login */
  constructor(github, login) {
    this.github = github;
    this.logins = [login, `${login}[bot]`, "github-actions[bot]"];
  }

  /** @type {(github: GitHub) => Promise<People>} */
  static async of(github) {
    return new People(github, (await github.query("query { viewer { login } }")).viewer.login);
  }

  /**
   * The account alone is not enough, because other workflows share it, and a personal token shares a person's.
   * @type {(said: any) => boolean}
   */
  isErrands(said) {
    return this.logins.includes(said.user?.login) && isMarked(said.body);
  }

  /** @type {(said: any) => Promise<boolean>} */
  async steers(said) {
    return Boolean(said.body?.trim()) && !isMarked(said.body) && this.github.canWrite(said.user);
  }

  /** @type {(all: any[]) => Promise<Words[]>} */
  async words(all) {
    const kept = [];
    for (const said of all) {
      const from = this.isErrands(said) ? "errand" : (await this.steers(said)) && said.user.login;
      if (from) kept.push({ from, text: clip(said.body.replace(/<!-- errand .*? -->/g, "").trim(), maxWords) });
    }
    return kept.slice(-maxComments);
  }

  /** @type {(number: number | string) => Promise<Words[]>} */
  async onIssue(number) {
    return this.words(await this.github.list(`/issues/${number}/comments`));
  }

  /**
   * Only GraphQL says whether a thread is resolved.
   * @type {(number: number) => Promise<number[]>}
   */
  async #unresolved(number) {
    const [owner, name] = this.github.repository.split("/");
    const ids = [];
    for (let page = { hasNextPage: true, endCursor: null }; page.hasNextPage; ) {
      const { repository } = await this.github.query(threadsQuery, { owner, name, number, after: page.endCursor });
      const { nodes, pageInfo } = repository.pullRequest.reviewThreads;
      for (const { isResolved, comments } of nodes) if (!isResolved) ids.push(Number(comments.nodes[0]?.fullDatabaseId));
      page = pageInfo;
    }
    return ids;
  }

  /** @type {(number: number) => Promise<Thread[]>} */
  async threads(number) {
    const comments = await this.github.list(`/pulls/${number}/comments`);
    const threads = [];
    for (const id of comments.length > 0 ? await this.#unresolved(number) : []) {
      const all = comments.filter((said) => said.id === id || said.in_reply_to_id === id);
      let newest = -1;
      for (const [at, said] of all.entries()) if (await this.steers(said)) newest = at;
      if (newest < 0) continue;
      const { path, line, start_line, side, diff_hunk } = all[0];
      // The hunk ends at the comment's line, and still shows it when later commits have left the comment without one.
      const place = { path, first_line: start_line ?? line ?? null, last_line: line ?? null, on_removed_line: side === "LEFT" };
      const diff = clip((diff_hunk ?? "").split("\n").slice(-20).join("\n"), maxWords);
      const answered = all.slice(newest).some((said) => this.isErrands(said) && readMark("reply", said.body));
      threads.push({ id, key: `line ${all[newest].id}`, answered, shown: { id, ...place, diff, comments: await this.words(all) } });
    }
    return threads;
  }
}
