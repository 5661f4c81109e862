
# The arguments are rebuilt without those that keep the names from being printed.
runner= before=1 drop=
for argument in "$@"; do
  case $runner:$argument in
    :test | :t) runner=cargo ;;
    :nextest) runner=nextest ;;
    :[+-]*) ;;
    :* | *:--no-run | *:--list | nextest:list | *:--help | *:-h) exec cargo "$@" ;;
  esac
done
[ -n "$runner" ] && claim $runner || exec cargo "$@"
for argument in "$@"; do
  shift
  [ -z "$drop" ] || { drop= && continue; }
  case $runner:$argument in
    cargo:-q | cargo:--quiet | cargo:--format=terse | nextest:--status-level=*) ;;
    nextest:--status-level) drop=1 ;;
    cargo:terse) set -- "$@" pretty ;;
    *:--fail-fast | *:--no-fail-fast) [ -n "${ERRAND_TEST_FORGIVE:-}" ] || set -- "$@" "$argument" ;;
    cargo:test | cargo:t | nextest:run | nextest:r) set -- "$@" "$argument" ${before:+${ERRAND_TEST_FORGIVE:+--no-fail-fast}} && before= ;;
    *) set -- "$@" "$argument" ;;
  esac
done
export CARGO_TERM_QUIET=false NEXTEST_STATUS_LEVEL=all

# The name of each binary is on stderr and its tests are on stdout, so one pipe is used where that changes nothing.
if [ /dev/fd/1 -ef /dev/fd/2 ]; then
  record "$@" 2>&1 | tee -a "$report"
else
  { record "$@" 2>&1 >&3 3>&- | tee -a "$report" >&2 3>&-; } 3>&1 | tee -a "$report"
fi
finish 'error.*: (doc)?test (run )?failed'
