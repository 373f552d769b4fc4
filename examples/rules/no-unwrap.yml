id: no-unwrap
language: Rust
severity: error
message: "`unwrap` turns bad input into a crash."
note: Return the error with `?`, or say with `expect` why there can be none.
ignores: ["**/tests/**", "**/tests.rs", "**/benches/**"]
rule:
  pattern: $VALUE.unwrap()
  not:
    inside:
      kind: mod_item
      stopBy: end
      has: { field: name, regex: ^tests$ }
