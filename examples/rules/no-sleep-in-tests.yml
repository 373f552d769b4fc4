id: no-sleep-in-tests
language: Go
severity: error
message: A test that sleeps is slow, and fails on a busy machine.
note: Wait on a channel, or step a fake clock.
files: ["**/*_test.go"]
rule:
  kind: call_expression
  has: { field: function, regex: ^time\.Sleep$ }
