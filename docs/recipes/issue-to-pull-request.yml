# When a maintainer gives an issue the label "errand", resolves it and opens a pull request, or posts what is in the way.
# It picks the tools by the files at the top of the repository. Keep the lines for your language, and put in your own commands.
name: issue to pull request
on:
  issues:
    types: [labeled]
permissions: {}
concurrency: issue-${{ github.event.issue.number }}-${{ github.event.label.name }}
jobs:
  # Maintainers answer a blocked run's questions in comments. Other people's comments are left out.
  plan:
    if: github.event.label.name == 'errand'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      issues: read
      pull-requests: read
    outputs:
      go: ${{ steps.gather.outputs.go }}
    steps:
      - id: gather
        uses: OWNER/errand/.github/actions/gather@main
        with:
          for: issue
      - if: steps.gather.outputs.go == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: plan
          path: ${{ steps.gather.outputs.folder }}

  work:
    needs: plan
    if: needs.plan.outputs.go == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: project
        run: |
          use() { printf 'setup=%s\nverify=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"; }
          if [ -f go.mod ]; then use 'go mod download' 'go vet ./... && go test ./...'
          elif [ -f Cargo.toml ]; then use 'cargo fetch' 'cargo test --offline'
          elif [ -f pom.xml ]; then use 'mvn -B -q test -Dmaven.test.failure.ignore' 'mvn -B -q -o test'
          elif [ -f pyproject.toml ]; then use 'python3 -m venv .venv && .venv/bin/pip install -q -e . pytest' '.venv/bin/pytest -q'
          elif [ -f package.json ]; then use 'npm ci' 'npm test'
          else echo "::error::Name this project's setup and check in the workflow."; exit 1
          fi
      # Only restored: what a job saves after a model has run would reach every later job. Your CI on main saves it.
      - uses: actions/cache/restore@v5
        with:
          key: dependencies-${{ runner.os }}-${{ hashFiles('go.sum', 'Cargo.lock', '**/pom.xml', 'pyproject.toml', 'package-lock.json') }}
          restore-keys: dependencies-${{ runner.os }}-
          path: |
            ~/go/pkg/mod
            ~/.cache/go-build
            ~/.cargo/registry
            ~/.m2/repository
            ~/.cache/pip
            ~/.npm
      - uses: actions/download-artifact@v8
        with:
          name: plan
          path: ${{ runner.temp }}/plan
      - uses: OWNER/errand/.github/actions/errand@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          prompt: Resolve the attached issue, and add a test that shows it. If it leaves open what is wanted, ask and do not guess.
          attach: ${{ runner.temp }}/plan/issue.json
          setup: ${{ steps.project.outputs.setup }}
          verify: ${{ steps.project.outputs.verify }}
          protect: .github/**
          fail-on-error: false
          max-cost: 5
          timeout: 45m

  # The token that can write is in a job that runs neither the model nor its code.
  propose:
    needs: work
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: errand
          path: ${{ runner.temp }}/errand
      - uses: OWNER/errand/.github/actions/post@main
        with:
          as: pull-request
          folder: ${{ runner.temp }}/errand
          number: ${{ github.event.issue.number }}
          title: ${{ github.event.issue.title }}
