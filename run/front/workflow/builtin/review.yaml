description: Review the changes since a commit
inputs:
  - name: base
    description: the commit or branch to compare with
    default: HEAD
steps:
  - id: diff
    type: shell
    command: git diff --no-ext-diff --stat --patch --end-of-options {{base}} -- && git ls-files --others --exclude-standard | sed 's/^/untracked:\ /'
  - id: anything
    type: condition
    if: '{{steps.diff.output}} == ""'
    then: nothing
  - id: review
    type: prompt
    message: |
      Review these changes since {{base}}, and change nothing. Read the code around them, and any untracked file or part
      of the diff that is not shown. Report bugs, security faults and missing tests, the worst first, each with its file
      and line and how to fix it. If you find none, say so.

      {{steps.diff.output}}
  - id: reviewed
    type: condition
    then: done
  - id: nothing
    type: output
    message: There are no changes since {{base}}.
