// @ts-check
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "./step.mjs";

const [pageSize, maxPages, maxTries] = [100, 100, 4];
const maxWaitSeconds = 120;

/** An answer that is no success. Its status is 0 if none arrived. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(error: unknown, ...statuses: number[]) => boolean} */
export const hasStatus = (error, ...statuses) => error instanceof Refusal && statuses.includes(error.status);

/** @type {(error: unknown) => boolean} */
const mayHaveArrived = (error) => error instanceof Refusal && (error.status === 0 || error.status >= 500);

/**
 * Returns the seconds that a rate limit asks for, or undefined if the answer is about something else.
 * @type {(response: Response, said: string) => number | undefined}
 */
function limitedFor({ status, headers }, said) {
  if (status !== 429 && !((status === 403 || status === 200) && /rate.limit/i.test(said))) return undefined;
  if (headers.has("retry-after")) return Number(headers.get("retry-after"));
  return headers.get("x-ratelimit-remaining") === "0" ? Math.max(0, Number(headers.get("x-ratelimit-reset")) - Date.now() / 1000) : 60;
}

/** GitHub's API, for the repository that the workflow runs in. */
export class GitHub {
  /** @type {Map<string, Promise<boolean>>} */
  #writers = new Map();

  /** @param {string} token */
  constructor(token) {
    this.token = token;
    this.repository = process.env.GITHUB_REPOSITORY ?? "";
    this.address = `${process.env.GITHUB_API_URL}/repos/${this.repository}`;
  }

  /**
   * Returns the text of the answer. A request that a rate limit turned away had no effect, and is always sent again.
   * @type {(method: string, url: string, body: object | undefined, repeatable: boolean) => Promise<string>}
   */
  async #send(method, url, body, repeatable) {
    const what = `${method} ${url.replace(this.address, "")}`;
    const headers = { accept: "application/vnd.github+json", authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    for (let tries = 1; ; tries++) {
      let [failure, wait] = [new Refusal(0, ""), repeatable ? tries : undefined];
      try {
        const response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(60_000) });
        const said = await response.text();
        // GraphQL reports its errors with the status 200.
        if (response.ok && !(url.endsWith("/graphql") && JSON.parse(said).errors)) return said;
        const limit = limitedFor(response, said);
        let hint = response.status === 403 ? " Check the job's permissions, and that Actions may create pull requests." : "";
        if (limit !== undefined) hint = ` Run the job again in ${Math.ceil(limit / 60)} min.`;
        failure = new Refusal(response.status, `GitHub answered ${what} with ${response.status}: ${said.slice(0, 500)}${hint}`);
        wait = limit ?? (response.status >= 500 ? wait : undefined);
      } catch (error) {
        failure = new Refusal(0, `GitHub did not answer ${what}: ${messageOf(error)}`);
      }
      if (wait === undefined || !(wait <= maxWaitSeconds) || tries === maxTries) throw failure;
      await sleep(wait * 1000);
    }
  }

  /**
   * A POST that failed may still have had its effect, so it is sent again only if the caller says that this does no harm.
   * @type {(method: string, path: string, body?: object, repeatable?: boolean) => Promise<any>}
   */
  async call(method, path, body, repeatable = method !== "POST") {
    return JSON.parse(await this.#send(method, this.address + path, body, repeatable));
  }

  /** @type {(path: string) => Promise<string>} */
  text(path) {
    return this.#send("GET", this.address + path, undefined, true);
  }

  /** @type {(query: string, variables?: object) => Promise<any>} */
  async query(query, variables = {}) {
    const url = process.env.GITHUB_GRAPHQL_URL ?? `${process.env.GITHUB_API_URL}/graphql`;
    return JSON.parse(await this.#send("POST", url, { query, variables }, true)).data;
  }

  /**
   * Creates something once. If the answer is lost, find looks for what the request may have made.
   * @type {(path: string, body: object, find: () => Promise<any>) => Promise<any>}
   */
  async create(path, body, find) {
    for (let tries = 1; ; tries++) {
      try {
        return await this.call("POST", path, body);
      } catch (error) {
        if (!mayHaveArrived(error)) throw error;
        await sleep(tries * 1000);
        const found = await find();
        if (found) return found;
        if (tries === maxTries) throw error;
      }
    }
  }

  /**
   * Posts a comment or a review, whose text must differ from that of all others in the list.
   * @type {(path: string, post: {body: string} & Record<string, unknown>, list?: string) => Promise<any>}
   */
  post(path, post, list = path) {
    return this.create(path, post, async () => (await this.list(list)).findLast((said) => said.body === post.body));
  }

  /**
   * Returns the items of all pages. key names the list, for an answer that is an object.
   * @type {(path: string, filter?: Record<string, string>, key?: string) => Promise<any[]>}
   */
  async list(path, filter = {}, key = "") {
    const all = [];
    for (let page = 1; page <= maxPages; page++) {
      const answer = await this.call("GET", `${path}?${new URLSearchParams({ ...filter, per_page: `${pageSize}`, page: `${page}` })}`);
      const items = key ? answer[key] : answer;
      all.push(...items);
      if (items.length < pageSize) return all;
    }
    throw new Error(`${path} has more than the limit of ${pageSize * maxPages} items.`);
  }

  /**
   * Reports whether a user is a person with write access. An author_association would miss private members, and admit readers.
   * @type {(user: {login: string, type?: string} | null | undefined) => Promise<boolean>}
   */
  async canWrite(user) {
    if (!user || user.type === "Bot") return false;
    if (!this.#writers.has(user.login)) {
      this.#writers.set(user.login, this.call("GET", `/collaborators/${encodeURIComponent(user.login)}/permission`).then(
        ({ permission }) => permission === "admin" || permission === "write",
        (error) => (hasStatus(error, 404) ? false : Promise.reject(error)),
      ));
    }
    return this.#writers.get(user.login) ?? false;
  }

  /**
   * Returns the open pull requests whose branches are in this repository, or only that of one branch.
   * @type {(branch?: string) => Promise<any[]>}
   */
  async openPulls(branch) {
    const pulls = await this.list("/pulls", { state: "open", ...(branch && { head: `${this.repository.split("/")[0]}:${branch}` }) });
    return pulls.filter(({ head }) => head.repo?.full_name === this.repository && (!branch || head.ref === branch));
  }
}

/** @type {(branch: string) => string} */
export const inPath = (branch) => branch.split("/").map(encodeURIComponent).join("/");
