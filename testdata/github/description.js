// @ts-check
// Holds requests and responses to GitHub's own OpenAPI description and GraphQL schema.
import { readFileSync } from "node:fs";
import Ajv from "ajv";

const file = new URL("node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const description = JSON.parse(readFileSync(file, "utf8"));
const ajv = new Ajv({ strict: false, validateFormats: false, code: { optimize: false } });

/** @type {(node: any) => any} */
const follow = (node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((/** @type {any} */ at, /** @type {string} */ key) => at[key], description) : node);

/**
 * Returns a JSON Schema for the keys that a value has. It refuses any key that the description does not list.
 * @type {(node: any, value: any) => any}
 */
function strict(node, value) {
  const { nullable, properties, items, ...schema } = follow(node);
  if (nullable && value === null) return {};
  for (const key of ["oneOf", "anyOf", "allOf"]) schema[key] &&= schema[key].map((/** @type {any} */ part) => strict(part, value));
  if (items && Array.isArray(value) && value.length > 0) return { ...schema, items: value.map((item) => strict(items, item)) };
  if (!properties) return schema;
  const present = Object.keys(value ?? {}).filter((key) => key in properties);
  return { ...schema, additionalProperties: false, properties: Object.fromEntries(present.map((key) => [key, strict(properties[key], value[key])])) };
}

/** @type {(node: any, value: any, partial?: boolean) => void} */
function check(node, value, partial = false) {
  const schema = JSON.parse(JSON.stringify(strict(node, value), (key, part) => (partial && key === "required" ? undefined : part)));
  if (!ajv.validate(schema, value)) throw new Error(`${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** @type {(template: string) => RegExp} */
function patternOf(template) {
  /** @type {(name: string) => string} */
  const valueOf = (name) => (/_(number|id)$/.test(name) ? "\\d+" : ["ref", "basehead"].includes(name) ? ".+" : "[^/]+");
  return new RegExp(`^${template.replace(/{([^}]+)}/g, (_, name) => `(?<${name.replaceAll("-", "_")}>${valueOf(name)})`)}$`);
}

/**
 * Answers a GraphQL request from root, by GitHub's own schema.
 * @type {(request: {query: string, variables: any}, root: object) => Promise<object>}
 */
export async function askGraphQL({ query, variables }, root) {
  const { buildSchema, graphql } = await import("graphql");
  const source = readFileSync(new URL("node_modules/@octokit/graphql-schema/schema.graphql", import.meta.url), "utf8");
  schema ??= buildSchema(source, { assumeValid: true });
  const answer = await graphql({ schema, source: query, rootValue: root, variableValues: variables });
  if (answer.errors) throw answer.errors[0];
  return answer;
}

/** @type {import("graphql").GraphQLSchema | undefined} */
let schema;

/**
 * @typedef {{id: string, status: number, parameters: Record<string, string>, checkResponse: (value: unknown) => void}} Operation
 */

/**
 * Returns the operation that a request is for, once the request has passed. A response may leave keys out, but invent none.
 * @type {(method: string, url: URL, body: unknown) => Operation}
 */
export function operationFor(method, url, body) {
  const path = url.pathname.replace(/^\/api\/v3/, "");
  const template = Object.keys(description.paths).find((known) => {
    return patternOf(known).test(path) && method.toLowerCase() in description.paths[known];
  });
  const operation = description.paths[template ?? ""]?.[method.toLowerCase()];
  if (!operation) throw new Error(`GitHub has no ${method} ${path}`);
  for (const name of url.searchParams.keys()) {
    if (!operation.parameters.some((/** @type {any} */ known) => follow(known).name === name)) throw new Error(`${path} takes no ${name}`);
  }
  if (operation.requestBody) check(operation.requestBody.content["application/json"].schema, body);
  const status = Object.keys(operation.responses)[0];
  const response = follow(operation.responses[status]).content?.["application/json"].schema;
  const parts = patternOf(template ?? "").exec(path)?.groups ?? {};
  const values = Object.entries(parts).map(([name, value]) => [name, decodeURIComponent(value)]);
  return {
    id: operation.operationId, status: Number(status), parameters: Object.fromEntries([...values, ...url.searchParams]),
    checkResponse: (value) => response && check(response, value, true),
  };
}
