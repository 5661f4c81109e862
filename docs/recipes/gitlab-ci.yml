# For .gitlab-ci.yml. When a job of the stage "test" fails on the default branch, this one tries a fix and keeps the patch.
# Set two CI/CD variables: ANTHROPIC_API_KEY, masked and protected, and ERRAND_REPOSITORY, a git URL of errand's source.
errand-fix:
  stage: .post
  image: golang:1.26
  timeout: 45m
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  script:
    - git clone --depth 1 "$ERRAND_REPOSITORY" /tmp/errand
    - go -C /tmp/errand install .
    - mkdir -p errand-out
    - >-
      errand run --no-stdin --setup 'go mod download' --verify 'go vet ./... && go test ./...'
      --protect '**/*_test.go' --protect .gitlab-ci.yml --expect-changes --max-cost 3 --timeout 30m
      --diff errand-out/changes.patch --report errand-out/report.html
      'The tests fail. Find the cause and fix it.' >errand-out/result.json
  artifacts:
    when: always
    paths: [errand-out/]
