id: no-project-wide-usings
language: CSharp
severity: error
message: A global using hides what each file depends on.
note: Put a plain `using` in each file that needs the namespace.
rule:
  kind: using_directive
  regex: ^global\s
