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
    type: check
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
      Make `{{test_command}}` pass. Find the cause and fix it, without weakening or removing a test.

      {{steps.test.output}}
  - id: again
    type: condition
    then: test
  - id: give-up
    type: check
  - id: done
    type: output
    message: The check passes.
