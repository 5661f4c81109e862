#!/bin/sh
# Without a template, Apple's mktemp ignores TMPDIR and uses a folder that commands may not write to.
flags= prefix= named=
for argument; do
  case $named$argument in
    prefix*) prefix=$argument named= ;;
    -p* | -[dqu]*p* | --tmpdir*) exec /usr/bin/mktemp "$@" ;;
    --directory | --quiet | --dry-run) flags="$flags $argument" ;;
    -t | -[dqu]t | -[dqu][dqu]t) named=prefix; [ "$argument" = -t ] || flags="$flags ${argument%t}" ;;
    -[dqu] | -[dqu][dqu] | -[dqu][dqu][dqu]) flags="$flags $argument" ;;
    *) exec /usr/bin/mktemp "$@" ;;
  esac
done
folder=${TMPDIR:-/tmp}
exec /usr/bin/mktemp $flags "${folder%/}/${prefix:-tmp}.XXXXXXXXXX"
