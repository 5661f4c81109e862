description: Run the tests, and have the model fix what fails until they pass
inputs:
  - name: test_command
    description: the program that runs the tests, with its arguments
    required: true
  - name: max_attempts
    description: how many fixes to try
    default: 3
verify: "{{test_command}}"
steps:
  - id: test
    type: shell
    command: "{{test_command}}"
    continue_on_error: true
  - id: passed
    type: condition
    if: "{{steps.test.exit_code}} == 0"
    then: done
  - id: may-try
    type: condition
    max_iterations: "{{max_attempts}}"
    on_max_iterations: give-up
  - id: fix
    type: prompt
    message: |
      `{{test_command}}` fails. Find the cause and fix it, without weakening or removing a test. Its output:

      {{steps.test.output}}
  - id: again
    type: condition
    then: test
  - id: give-up
    type: output
    message: The tests still fail after {{max_attempts}} attempts.
    fail: true
  - id: done
    type: output
    message: The tests pass.
