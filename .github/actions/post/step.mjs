// @ts-check
// What a step of a workflow reads from the runner, and says to it.
import { appendFileSync, readFileSync } from "node:fs";

/** @type {(name: string) => string} */
export const input = (name) => (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();

/** @type {(name: string) => string[]} */
export const listInput = (name) => input(name).split(/[,\n]/).map((item) => item.trim()).filter(Boolean);

/** @type {(name: string) => boolean} */
export function switchInput(name) {
  if (!/^(true|false|)$/i.test(input(name))) throw new Error(`The input ${name} must be true or false.`);
  return /true/i.test(input(name));
}

/** @type {(name: string) => number} */
export function numberInput(name) {
  const value = Number(input(name));
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`The input ${name} must be a number above 0.`);
  return value;
}

/** @type {() => any} */
export const event = () => (process.env.GITHUB_EVENT_PATH ? JSON.parse(readFileSync(process.env.GITHUB_EVENT_PATH, "utf8")) : {});

export const runAddress = () =>
  `${process.env.GITHUB_SERVER_URL}/${process.env.GITHUB_REPOSITORY}/actions/runs/${process.env.GITHUB_RUN_ID}`;

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * On one line, and without the older form's mark, quoted text cannot pass for a command to the runner.
 * @type {(level: "notice" | "warning" | "error", text: string) => void}
 */
export const say = (level, text) => console.log(`::${level}::${text.replace(/%/g, "%25").replace(/[\r\n]+|##\[/g, " ")}`);

/**
 * Sets the outputs that work returns, or fails the step with its error.
 * @type {(work: () => Promise<Record<string, unknown>>) => Promise<void>}
 */
export async function runStep(work) {
  try {
    for (const [name, value] of Object.entries(await work())) {
      appendFileSync(process.env.GITHUB_OUTPUT ?? "", `${name}=${typeof value === "string" ? value : JSON.stringify(value)}\n`);
    }
  } catch (error) {
    say("error", messageOf(error));
    process.exitCode = 1;
  }
}
