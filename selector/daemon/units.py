"""Generates systemd units for a state folder. The files in systemd/ are its system units, for a user named selector."""

import os
from pathlib import Path

from selector.base import layout
from selector.base.errors import Refused
from selector.base.validation import check_text
from selector.daemon.sockets import host_and_port
from selector.daemon.tls import Certificate

_SOCKET = """\
[Unit]
Description=selector's socket

[Socket]
ListenStream={socket}
SocketMode=0600
DirectoryMode=0700
RemoveOnStop=yes
{owner}
[Install]
WantedBy=sockets.target
"""

_SERVICE = """\
[Unit]
Description=selector: picks the harness and model for each agent session
Requires=selector.socket
After=selector.socket

[Service]
Type=notify
ExecStart={command}
Restart=on-failure
RestartSec=2
# Bad settings (2) and files that need `selector recover` (74) are not fixed by trying again.
RestartPreventExitStatus=2 74
WatchdogSec=120
TimeoutStopSec=60
{hardening}
[Install]
WantedBy={target}
Also=selector.socket
"""

_AUDIT_SERVICE = """\
[Unit]
Description=selector's audit, for when no daemon schedules it

[Service]
Type=oneshot
# A fault exits 1, and so shows in `systemctl --failed`.
ExecStart={command}
{hardening}"""

_AUDIT_TIMER = """\
[Unit]
Description=Audit selector daily

[Timer]
OnCalendar=daily
Persistent=true

[Install]
WantedBy=timers.target
"""

_HARDENING = """\
UMask=0077
NoNewPrivileges=yes
LockPersonality=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
"""

# These need a mount namespace, which a user's service manager cannot always make.
_SYSTEM_SANDBOX = """\
User=selector
StateDirectory=selector
StateDirectoryMode=0700
CapabilityBoundingSet=
PrivateDevices=yes
PrivateTmp=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHome=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProtectSystem=strict
RemoveIPC=yes
"""


def units(
    program: list[str],
    state: Path,
    listen: str | None = None,
    system: bool = False,
    certificate: Certificate | None = None,
) -> dict[str, str]:
    """Return each unit's text by file name. The state folder is explicit, so that the unit and the CLI agree on it."""
    socket = check_text("the state folder's path", str(state / layout.SOCKET), limit=4096)
    if len(os.fsencode(socket)) > 107:
        raise Refused(f"{socket} is over systemd's limit of 107 bytes for a socket; use a shorter --state")
    if listen is not None:
        host_and_port(listen)
    command = [*program, "--state", str(state), "serve", *(["--listen", listen] if listen else [])]
    command += certificate.flags() if certificate else []
    audit, hardening = [*program, "--state", str(state), "audit", "--record"], _HARDENING + _SYSTEM_SANDBOX * system
    return {
        "selector.socket": _SOCKET.format(socket=socket.replace("%", "%%"), owner="SocketUser=selector\n" * system),
        "selector.service": _SERVICE.format(
            command=" ".join(map(_quote, command)),
            hardening=hardening,
            target="multi-user.target" if system else "default.target",
        ),
        "selector-audit.service": _AUDIT_SERVICE.format(command=" ".join(map(_quote, audit)), hardening=hardening),
        "selector-audit.timer": _AUDIT_TIMER,
    }


def _quote(text: str) -> str:
    """Quote one command-line argument by the rules of systemd.service(5)."""
    text = check_text("an argument", text, limit=4096).replace("%", "%%").replace("$", "$$")
    if any(char in text for char in " \"'\\;"):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text
