# A result as the action's outputs, in the form that $GITHUB_OUTPUT takes.
{
  status,
  "exit-code": .exit_code,
  answer: .answer[:30000],
  output: (.output | tojson),
  questions,
  "error-code": (.error.code // ""),
  "error-message": (.error.message // ""),
  changed: (.changes != []),
  changes,
  "cost-usd": (.usage.cost_usd // ""),
  "session-id": (.session_id // ""),
  folder: $folder,
  "result-file": "\($folder)/result.json",
  "patch-file": "\($folder)/changes.patch",
  "sarif-file": "\($folder)/findings.sarif",
  "report-file": "\($folder)/report.html"
}
| to_entries[]
| "\(.key)<<\($mark)\n\(.value)\n\($mark)"
