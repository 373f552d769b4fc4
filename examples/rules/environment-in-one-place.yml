id: environment-in-one-place
language: TypeScript
severity: warning
message: A variable that is read here is not checked at start-up.
note: Read it in `config.ts`, and import the value.
ignores: ["**/config.ts", "**/*.config.ts"]
rule:
  pattern: process.env
