# A result as a job summary. What a model or a command wrote is escaped, inside a block where Markdown does not apply.
def section($title): select(. != null and . != "") | "#### \($title)\n\n<pre>\(.[:20000] | @html)</pre>\n";
def outcome: if .passed then "passed" else "failed" end;

"### errand: \(.status)\n",
(.attention | map("\(.kind)\(if .path then " \(.path)" else "" end)\(if .line then ":\(.line)" else "" end): \(.detail)") | join("\n") | section("Read this first")),
(.verification.tests | values | . as $tests
  | ["\(.passed) passed"] + [("broken", "fixed", "added", "still_failing", "flaky", "lost") | "\(sub("_"; " ")): \($tests[.][:50][])"]
  | join("\n") | section("Tests")),
"| steps | tool calls | files changed | cost | time |\n| --- | --- | --- | --- | --- |",
"| \(.usage.steps) | \(.usage.tool_calls) | \(.changes | length) | \(.usage.cost_usd | if . then "$\(. * 10000 | round / 10000)" else "unknown" end) | \(.run.duration_ms / 100 | round / 10) s |\n",
(.verification | values
  | "| check before | check after | on a clean tree |\n| --- | --- | --- |",
    "| \(.before | if . then outcome else "not run" end) | \(if .runs > 0 then outcome else "not run" end) | \(if .clean then "yes" else "no" end) |\n"),
(.error | values | "\(.code): \(.message)\n\(.hint)" | section("Error")),
(.answer | section("Answer")),
(.output | values | tojson | section("Output")),
(.questions | join("\n") | section("Questions")),
(.changes | map("\(.action) \(.path) +\(.added_lines) -\(.removed_lines)") | join("\n") | section("Changes")),
(.judgement | values | .passed as $passed | [.model] + .reasons | join("\n") | section(if $passed then "The judge passed it" else "The judge rejected it" end)),
(.verification | values | select(.runs > 0) | .passed as $passed | "$ \(.command)\n\(.output)" | section(if $passed then "Check passed" else "Check failed" end)),
(.denied | map("\(.action) \(.target) (\(.flag) would allow it)") | join("\n") | section("Denied")),
(.warnings | join("\n") | section("Warnings"))
