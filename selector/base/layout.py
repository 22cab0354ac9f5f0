"""The names of the files in a state folder."""

SETTINGS = "selector.toml"
POSTERIORS = "bandit.json"
LEDGER = "ledger.db"
SHARED = "ledger.shared"
LOCK = "selector.lock"
SOCKET = "selector.sock"
DAEMON_LOCK = "daemon.lock"
DAEMON_PID = "daemon.pid"
RESTORING = "restore.unfinished"
DRAFT = ".selector-tmp"  # ends the name of every temporary file and folder, wherever it is

# The dot in these folders' names keeps any bandit from having the same name.
OUTBOX = "outbox.d"
RUNNING = "running.d"
TRANSCRIPTS = "transcripts.d"
WORKTREES = "worktrees.d"
