# The events of go test -json as text: each package's closing line, the output of failed tests, and why any test skipped.
(map(select(.Test and (.Action == "fail" or .Action == "skip")) | {key: "\(.Package) \(.Test)", value: true}) | from_entries) as $shown
| .[]
| select(.Output and ((.Test | not) or $shown["\(.Package) \(.Test)"]))
| .Output
| select(. != "PASS\n" and (startswith("=== ") | not))
