- id: andon-scan
  name: andon scan
  description: Stops a commit that weakens a check or adds a secret. It needs andon on the PATH.
  entry: andon scan --staged --by person
  language: system
  pass_filenames: false
  always_run: true
