description: Review a branch, a commit or the uncommitted work, and return findings
inputs:
  - name: base
    description: review all that has changed since this branch or commit was left
    default: ""
  - name: commit
    description: review this one commit
    default: ""
steps:
  - id: review
    type: review
    base: "{{base}}"
    commit: "{{commit}}"
