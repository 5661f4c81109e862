// @ts-check
import { setTimeout as sleep } from "node:timers/promises";

const pageSize = 100;

/** GitHub's REST API, for the repository that the workflow runs in. */
export class GitHub {
  /** @param {string} token */
  constructor(token) {
    this.token = token;
    this.address = `${process.env.GITHUB_API_URL}/repos/${process.env.GITHUB_REPOSITORY}`;
  }

  /**
   * Only a GET is sent again after a failure, because a POST that failed may still have had its effect.
   * @type {(method: string, path: string, body?: object) => Promise<any>}
   */
  async call(method, path, body) {
    for (let attempt = 1; ; attempt++) {
      const response = await fetch(this.address + path, {
        method,
        body: body && JSON.stringify(body),
        headers: { accept: "application/vnd.github+json", authorization: `Bearer ${this.token}`, "content-type": "application/json" },
        signal: AbortSignal.timeout(60_000),
      });
      if (response.ok) return response.json();
      const said = (await response.text()).slice(0, 500);
      if (method === "GET" && response.status >= 500 && attempt < 3) {
        await sleep(attempt * 1000);
        continue;
      }
      const hint = response.status === 403 ? " Check the job's permissions, and that the repository lets Actions create pull requests." : "";
      throw Object.assign(new Error(`GitHub answered ${method} ${path} with ${response.status}: ${said}${hint}`), { status: response.status });
    }
  }

  /** @type {(path: string) => Promise<any[]>} */
  async list(path) {
    const all = [];
    for (let page = 1; page <= 100; page++) {
      const items = await this.call("GET", `${path}?per_page=${pageSize}&page=${page}`);
      all.push(...items);
      if (items.length < pageSize) break;
    }
    return all;
  }
}
