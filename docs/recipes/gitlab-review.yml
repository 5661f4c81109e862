# For .gitlab-ci.yml. Reviews each merge request, and shows the findings there as a code quality report.
# Set two CI/CD variables: ANTHROPIC_API_KEY, masked, and ERRAND_REPOSITORY, a git URL of errand's source.
errand-review:
  image: golang:1.26
  timeout: 30m
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - git clone --depth 1 "$ERRAND_REPOSITORY" /tmp/errand
    - go -C /tmp/errand install .
    - >-
      errand workflow run review "base=$CI_MERGE_REQUEST_DIFF_BASE_SHA" --no-stdin --isolated --tools read,grep,glob
      --max-cost 2 --timeout 20m --code-quality gl-code-quality-report.json --format text
  artifacts:
    reports:
      codequality: gl-code-quality-report.json

# A merge request shows only how its report differs from that of the commit it branched from, and nothing if that has none.
errand-review-baseline:
  image: alpine:3
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  needs: []
  variables:
    GIT_STRATEGY: none
  script:
    - echo '[]' >gl-code-quality-report.json
  artifacts:
    expire_in: never
    reports:
      codequality: gl-code-quality-report.json
