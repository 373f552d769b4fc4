about: An agent makes the change, the checks judge it, and a person signs it.
stations:
- build: {agent: build, out: [commit], gates: [checks]}
- sign-off: {sign: commit}
- merge: {merge: commit}
