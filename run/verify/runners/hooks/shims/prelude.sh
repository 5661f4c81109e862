#!/bin/sh
# This script stands in for a program. It first leaves the PATH, so that the name finds the real one.
own=${0%/*} program=${0##*/}
hooks=${own%/bin/*} rest=$PATH: PATH=
while [ -n "$rest" ]; do
  [ "${rest%%:*}" = "$own" ] || PATH=$PATH:${rest%%:*}
  rest=${rest#*:}
done
PATH=${PATH#:}
[ -d "${ERRAND_TEST_REPORTS:-}" ] || exec "$program" "$@"

# claim makes a file for this runner's report. A runner that one of its tests starts does not report.
claim() {
  report=$(mktemp "$ERRAND_TEST_REPORTS/$1-XXXXXX") || return
  status=$ERRAND_TEST_REPORTS/status-${report##*/}
  unset ERRAND_TEST_REPORTS GTEST_OUTPUT PERL_TEST_HARNESS_DUMP_TAP
}

# record runs the real program and keeps its exit code, which a pipeline would lose.
record() {
  "$program" "$@"
  echo $? >"$status"
}

# finish exits as the program did, or with 0 if that is asked for and the report matches a pattern for a failed test.
finish() {
  read -r code <"$status" || code=1
  if [ "$code" != 0 ] && [ -n "${ERRAND_TEST_FORGIVE:-}" ] && grep -Eq "$1" "$report"; then
    printf '\nerrand: forgiven\n' >>"$report"
    code=0
  fi
  exit "$code"
}
