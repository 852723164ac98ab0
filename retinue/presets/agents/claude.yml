install: {source: npm, package: "@agentclientprotocol/claude-agent-acp", version: 0.117.1, node: 22}
program: node_modules/.bin/claude-agent-acp
apis: {anthropic: ""}
key: ANTHROPIC_API_KEY
login: CLAUDE_CODE_OAUTH_TOKEN
env:
  ANTHROPIC_BASE_URL: ${url}
  ANTHROPIC_MODEL: ${model}
  CLAUDE_CONFIG_DIR: ${state}
  CLAUDE_CODE_TMPDIR: ${state}
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  # It would end its turn to wait for a command in the background, and nothing would wake it.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1"
  CLAUDE_CODE_DISABLE_CRON: "1"
  DISABLE_AUTOUPDATER: "1"
  DISABLE_ERROR_REPORTING: "1"
  DISABLE_TELEMETRY: "1"
  # Or the team tools are not listed up front.
  ENABLE_TOOL_SEARCH: "false"
files:
  settings.json:
    # Its other modes decide for themselves, with model calls. Web search would run at the provider, past the sandbox.
    # The other three tools wait in the background too.
    permissions: {defaultMode: default, deny: [WebSearch, Monitor, ScheduleWakeup, Workflow]}
    skipWebFetchPreflight: true
