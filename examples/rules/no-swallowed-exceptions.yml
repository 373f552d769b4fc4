id: no-swallowed-exceptions
language: Python
severity: error
message: An empty `except` turns a failure into a wrong result.
note: Handle the error, log it, or let it rise.
rule:
  kind: except_clause
  has:
    kind: block
    regex: ^(pass|\.\.\.)\s*(#.*)?$
