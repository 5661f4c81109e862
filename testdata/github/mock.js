// @ts-check
// A mock of GitHub's API on loopback. A token is the JSON of a job's permissions.
// An item of the list "faults" spoils the next request for an operation: {"operation": ID, "kind": "lost" | "limit" | "down"}.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { askGraphQL, operationFor } from "./description.js";
import { answer, graphRoot, Refusal } from "./operations.js";
import { save, state } from "./state.js";

/** @type {(request: import("node:http").IncomingMessage, response: import("node:http").ServerResponse) => Promise<unknown>} */
async function serve(request, response) {
  const url = new URL(request.url ?? "", `http://${request.headers.host}`);
  if (url.pathname === "/log") return response.end(state.runs.find(({ id = 0 }) => `${id}` === url.search.slice(1)).log);
  /** @type {any} */
  const body = request.method === "GET" ? undefined : await json(request);
  /** @type {(status: number, value: unknown, headers?: object) => unknown} */
  const send = (status, value, headers) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
  const operation = url.pathname === "/graphql" ? undefined : operationFor(request.method ?? "", url, body);
  const fault = state.faults.find((/** @type {any} */ fault) => fault.operation === (operation?.id ?? "graphql"));
  state.faults = state.faults.filter((/** @type {unknown} */ other) => other !== fault);
  if (fault?.kind === "down") return send(502, { message: "Server Error" });
  if (fault?.kind === "limit" && !operation) {
    return send(200, { errors: [{ type: "RATE_LIMITED" }] }, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1" });
  }
  if (fault?.kind === "limit") return send(403, { message: "You have exceeded a secondary rate limit." }, { "retry-after": "0" });
  if (!operation) return send(200, await askGraphQL(body, graphRoot));
  try {
    const value = answer(operation.id, operation.parameters, body, JSON.parse(request.headers.authorization?.replace(/^\w+ /, "") ?? ""));
    if (operation.status === 302) return send(302, {}, { location: `${url.origin}/log?${value}` });
    operation.checkResponse(value);
    return fault?.kind === "lost" ? request.socket.destroy() : send(operation.status, value);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return send(error.status, { message: error.message });
  }
}

/**
 * Serves the mock while work runs. A request that should never have been sent fails the process, even if its sender carries on.
 * @type {(work: (url: string, runID: string) => Promise<void>) => Promise<void>}
 */
export async function withGitHub(work) {
  const server = createServer((request, response) =>
    serve(request, response).catch((error) => {
      console.error(`refused: ${error}`);
      process.exitCode = 1;
      response.writeHead(422).end(JSON.stringify({ message: String(error) }));
    }),
  );
  await new Promise((ready) => server.listen(0, "127.0.0.1", () => ready(undefined)));
  try {
    await work(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`, `${++state.workflowRuns}`);
  } finally {
    save();
    server.close().closeAllConnections();
  }
}
