name: errand
description: Run a coding agent on one task, and get its result as outputs, a job summary and artifacts.

inputs:
  prompt:
    description: What to do.
  prompt-file:
    description: A file that says what to do, in place of prompt.
  workflow:
    description: A workflow to run in place of a prompt, such as review. Its inputs go in args, as key=value.
  prove-base:
    description: A commit or branch. In place of a prompt, give the verdict on all that has changed since it, with no model.
  findings:
    description: Return findings, and write them as SARIF too.
    default: "false"
  attach:
    description: Files to show the model, one to a line. Pass other people's text this way.
  model:
    description: A profile's ref, or TYPE/ID. Without it, the default of the one vendor whose key is in env.
  base-url:
    description: Where to send the model's requests.
  permissions:
    description: read-only, workspace (the default) or full.
  isolated:
    description: Load no settings, instructions or skills from the checkout.
    default: "false"
  setup:
    description: A command that runs first, with network and outside the sandbox.
  prepare:
    description: A command that runs next in the same way, such as an upgrade or a codemod. Its changes are part of the work.
  merge:
    description: In place of prepare, the id of a fetched commit to merge into the checkout. The model resolves any conflicts.
  verify:
    description: A command that must pass on a clean tree with the changes, and with the tests that were there.
  protect:
    description: Globs of paths that must end unchanged, one to a line.
  fail-on:
    description: Kinds of attention that fail the run, or all, one to a line or with commas.
  expect-changes:
    description: Fail if no file changed.
    default: "false"
  output-schema:
    description: A JSON Schema for the output, or a file that holds one.
  max-cost:
    description: The budget in US dollars.
  timeout:
    description: The time budget, such as 20m.
  args:
    description: More arguments, one to a line and without quotes, such as --attempts=2.
  working-directory:
    description: The folder to work in. Other paths start there.
    default: .
  artifact-name:
    description: The name of the artifact with the result, patch, report and events. Empty for none.
    default: errand
  fail-on-error:
    description: Fail the step unless the run completed.
    default: "true"
  binary:
    description: An errand to use, in place of one built from this action's source.
  install-only:
    description: Only put errand on the PATH, for later steps.
    default: "false"

outputs:
  status:
    description: completed, or how else the run ended.
    value: ${{ steps.run.outputs.status }}
  exit-code:
    description: errand's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  answer:
    description: The model's final text, up to 30,000 characters.
    value: ${{ steps.run.outputs.answer }}
  output:
    description: The JSON that output-schema asked for, or null.
    value: ${{ steps.run.outputs.output }}
  questions:
    description: What a blocked run needs to know, as a JSON list.
    value: ${{ steps.run.outputs.questions }}
  error-code:
    description: Why the run did not complete, or empty.
    value: ${{ steps.run.outputs.error-code }}
  error-message:
    description: The same in words.
    value: ${{ steps.run.outputs.error-message }}
  changed:
    description: true if any file changed.
    value: ${{ steps.run.outputs.changed }}
  changes:
    description: The changed files, as a JSON list.
    value: ${{ steps.run.outputs.changes }}
  cost-usd:
    description: What the run cost, or empty if that is unknown.
    value: ${{ steps.run.outputs.cost-usd }}
  session-id:
    description: What --resume takes in a later step of the job.
    value: ${{ steps.run.outputs.session-id }}
  result-file:
    description: The path of the whole result.
    value: ${{ steps.run.outputs.result-file }}
  patch-file:
    description: The path of the patch, for git apply.
    value: ${{ steps.run.outputs.patch-file }}
  report-file:
    description: The path of the HTML report.
    value: ${{ steps.run.outputs.report-file }}
  sarif-file:
    description: The path of the findings as SARIF, if findings is true.
    value: ${{ steps.run.outputs.sarif-file }}

# No expression stands in a script: inputs travel in variables, which the shell does not read as code.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh" key
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/errand-bin
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
      env:
        INPUT_BINARY: ${{ inputs.binary }}
    # Saved now and not at the end of the job, when a model's commands will have run.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/errand-bin
        key: ${{ steps.source.outputs.key }}
    - id: run
      if: inputs.install-only != 'true'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        INPUT_WORKFLOW: ${{ inputs.workflow }}
        INPUT_PROVE_BASE: ${{ inputs.prove-base }}
        INPUT_FINDINGS: ${{ inputs.findings }}
        INPUT_ATTACH: ${{ inputs.attach }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_PERMISSIONS: ${{ inputs.permissions }}
        INPUT_ISOLATED: ${{ inputs.isolated }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_PREPARE: ${{ inputs.prepare }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_PROTECT: ${{ inputs.protect }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_EXPECT_CHANGES: ${{ inputs.expect-changes }}
        INPUT_OUTPUT_SCHEMA: ${{ inputs.output-schema }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON_ERROR: ${{ inputs.fail-on-error }}
    - if: always() && inputs.artifact-name != '' && steps.run.outputs.folder != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.run.outputs.folder }}
