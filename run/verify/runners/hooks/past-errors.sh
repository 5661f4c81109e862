#!/bin/sh
# Stands in for the shell of a package's scripts, in a run that is made only to learn the tests' names.
sh -c "$(printf '%s\n' "$2" | sed 's/ && /; /g')"
exit 0
