# For .gitlab-ci.yml. When a job of the stage "test" fails on the default branch, these try a fix and open a merge request.
# Set three CI/CD variables:
#   - ERRAND_REPOSITORY, a git URL of errand's source;
#   - ANTHROPIC_API_KEY, masked and protected;
#   - ERRAND_GITLAB_TOKEN, a project access token with the role Developer and the scopes api and write_repository.
#     Mask and protect it, and limit its environment scope to errand-propose, so that the model's job does not get it.
errand-fix:
  stage: .post
  image: golang:1.26
  timeout: 45m
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  resource_group: errand-fix
  script:
    - if [ -n "${ERRAND_GITLAB_TOKEN:-}" ]; then echo "Limit ERRAND_GITLAB_TOKEN to the environment errand-propose."; exit 2; fi
    - if git ls-remote --exit-code origin refs/heads/errand/fix-build; then echo "A fix is waiting on this branch."; exit 0; fi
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

# The token that can write is in a job that runs neither the model nor its code.
errand-propose:
  stage: .post
  image: node:24
  timeout: 10m
  retry: 2 # It finds what an earlier try pushed or opened.
  needs: [errand-fix]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: errand-propose
  environment: {name: errand-propose, action: access}
  script:
    - if [ ! -e errand-out/result.json ]; then exit 0; fi
    - git clone --depth 1 "$ERRAND_REPOSITORY" /tmp/errand
    - node /tmp/errand/.github/actions/post/gitlab.mjs errand-out errand/fix-build 'Fix the build'
