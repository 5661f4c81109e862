
case $1:${3:-} in
  -C:test) cd "$2" || exit; shift 2 ;;
  -C=*) [ "${2:-}" = test ] && cd "${1#-C=}" && shift ;;
esac
[ "${1:-}" = test ] || exec go "$@"
shift
case ${1:-} in
  -C) cd "$2" || exit; shift 2 ;;
  -C=*) cd "${1#-C=}" || exit; shift ;;
esac

# With no package named, go test shows what passing tests print.
show=local json= value=
for argument in ${GOFLAGS:-} "$@"; do
  [ -z "$value" ] || { value= && continue; }
  name=${argument#-} && name=${name#-} && name=${name#test.}
  case $argument:$name in
    -*:args) break ;;
    -*:c | -*:n | -*:h | -*:help | -*:list | -*:list=* | -*:fuzz | -*:fuzz=* | -*:json=false) exec go test "$@" ;;
    -*:json | -*:json=true) json=1 ;;
    -*:v | -*:v=true | -*:bench=*) show=all ;;
    -*:bench) show=all value=1 ;;
    -*:*=* | -*:[ax] | -*:race | -*:[am]san | -*:cover | -*:short | -*:failfast | -*:benchmem | -*:fullpath | -*:trimpath | -*:work | -*:modcacherw) ;;
    -*) value=1 ;;
    *) [ $show = all ] || show=failures ;;
  esac
done

if [ -n "${ERRAND_TEST_FORGIVE:-}" ]; then
  for argument in "$@"; do
    shift
    [ "${argument##*-}" = failfast ] || set -- "$@" "$argument"
  done
fi

claim go || exec go test "$@"
if [ -n "$json" ]; then
  record test ${ERRAND_TEST_GOFLAGS:-} "$@" | tee "$report"
else
  record test -json ${ERRAND_TEST_GOFLAGS:-} "$@" | tee "$report" | LC_ALL=C awk -v show=$show -f "$hooks/plain.awk"
fi
finish '"Action":"fail"|^FAIL'
