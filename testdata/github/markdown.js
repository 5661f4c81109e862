// @ts-check
// Renders what the post action makes of hostile Markdown with a real parser, and looks for anything that still acts.
import assert from "node:assert/strict";
import { micromark } from "micromark";
import { gfm, gfmHtml } from "micromark-extension-gfm";
import { markdown, plain } from "../../.github/actions/post/text.mjs";

/** @type {(text: string) => string} */
const render = (text) => micromark(text, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] });

const honest = "## Cause\n\n1. **the sign** in `a < b`\n   - nested\n\n| a | b |\n| - | - |\n| 1 | 2 |\n\n" +
  "```py\n@property\ndef f(): # 1\n    return a[0] & 1\n```";
assert.equal(render(markdown(honest)), render(honest));
assert.match(render(markdown("Look:\n\n    a < b")), /<pre><code>a &lt; b\n/);
assert.ok(markdown("<".repeat(50_000)).length <= 18_000);

const pieces = [
  "`", "``", "```", "````", "~~~", "\n", "\n", "\n\n", "\r", " ", "    ", "\t", "- ", "> ", "1. ", "# ",
  "|", "| - |", ":-:", "---", "\\", "*", "_", "$",
  "@someone", "@dependabot merge", "&commat;x", "#12", "closes #7", "GH-3", "[x](y)", "![x](y)", "[x]: y", "[^1]", "<img src=x>", "<!--",
  "<!-- errand end -->", "http://example.com", "www.example.com", "a@example.com", "/merge\n", "[skip ci]", "x",
];
let seed = 1;
/** @type {(below: number) => number} */
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
for (let count = 0; count < Number(process.argv[2]); count++) {
  const source = Array.from({ length: 1 + random(14) }, () => pieces[random(pieces.length)]).join("");
  for (const text of [markdown(source), plain(source)]) {
    const [page, about] = [render(`${text}\n\nEND`), JSON.stringify({ source, text })];
    assert.match(page, /<p>END<\/p>$/, about);
    assert.doesNotMatch(page, /<(a |img|!--)/, about);
    assert.doesNotMatch(page.replace(/<code[^]*?<\/code>/g, " "), /@\w|#\d|GH-\d/, about);
    assert.doesNotMatch(text, /@dependabot|\bcloses #7|^\s*\/merge\s|\[skip ci\]|<!-- errand/m, about);
  }
}
