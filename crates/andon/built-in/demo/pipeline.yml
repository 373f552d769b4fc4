agents:
  # Scripted: it calls no model. A real project has `default: { cli: claude }` here.
  default: { command: sh factory/scripted-agent.sh }
checks:
  test: { run: sh tests/plural.sh }
protected: ["tests/**"]
