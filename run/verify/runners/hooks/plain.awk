# Turns the events of go test -json back into what go test prints. show is all, local or failures.

function field(name, at, text) {
  if (!(at = index($0, "\"" name "\":\""))) return ""
  text = substr($0, at + length(name) + 4)
  gsub(/\\\\/, "\001", text)
  gsub(/\\"/, "\002", text)
  return substr(text, 1, index(text, "\"") - 1)
}

function decoded(text, done, digits, count, pieces, i) {
  gsub(/\\n/, "\n", text)
  gsub(/\\t/, "\t", text)
  gsub(/\\r/, "\r", text)
  gsub(/\002/, "\"", text)
  while (match(text, /\\u00[0-7][0-9a-f]/)) {
    digits = substr(text, RSTART + 4, 2)
    done = done substr(text, 1, RSTART - 1) sprintf("%c", substr(digits, 1, 1) * 16 + index("0123456789abcdef", substr(digits, 2)) - 1)
    text = substr(text, RSTART + 6)
  }
  count = split(done text, pieces, "\001")
  text = pieces[1]
  for (i = 2; i <= count; i++) text = text "\\" pieces[i]
  return text
}

function indent(test) {
  gsub(/[^\/]/, "", test)
  gsub(/\//, "    ", test)
  return test
}

function keep(key, text) { kept[key, ++size[key]] = text }

function release(key, wanted, i) {
  for (i = 1; i <= size[key]; i++) {
    if (wanted) printf "%s", decoded(kept[key, i])
    delete kept[key, i]
  }
  delete size[key]
}

function end(package, failed, i, key, last) {
  for (i = 1; i <= tests[package]; i++) {
    if ((key = order[package, i]) in heading) printf "%s", decoded(heading[key])
    delete heading[key]
    release(key, failed || show == "local")
  }
  delete tests[package]
  if (!failed && show == "failures" && (last = size[package])) printf "%s", decoded(kept[package, last])
  release(package, failed || show != "failures")
  fflush()
}

!/^\{/ { print; next }

{ action = field("Action"); package = field("Package"); test = field("Test"); key = package SUBSEP test }

action == "build-output" { printf "%s", decoded(field("Output")) | "cat >&2"; building = 1; next }
building { close("cat >&2"); building = 0 }

action == "run" { order[package, ++tests[package]] = key; next }
action == "output" {
  output = field("Output")
  if (test == "" || show == "all") keep(package, output)
  else if (output ~ /^--- FAIL: /) heading[key] = heading[key] indent(test) output
  else if (output !~ /^(=== [A-Z]+ | *--- (PASS|SKIP): )/) keep(key, (output ~ /^    / ? indent(test) : "") output)
  next
}
(action == "pass" || action == "skip") && test != "" && show == "failures" && !(key in heading) { release(key, 0) }
(action == "pass" || action == "skip" || action == "fail") && test == "" { end(package, action == "fail") }

END { for (package in tests) end(package, 1) }
