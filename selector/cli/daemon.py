"""`selector serve` and `selector systemd`: run the daemon directly or under systemd."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selector.base.errors import Refused
from selector.cli.common import Body, Target, command

if TYPE_CHECKING:
    from selector.daemon.tls import Certificate

_NO_VARIABLE = (
    'the units leave out $SELECTOR_LEDGER, which may hold a password; put ledger = "URL" at the top of selector.toml'
)
_listen = click.option("--listen", metavar="HOST:PORT", help="Also listen on TCP, where every call needs a token.")
_FILE = click.Path(path_type=Path, readable=False)
_cert = click.option("--tls-cert", type=_FILE, metavar="FILE", help="Serve TCP over TLS, with this PEM certificate.")
_key = click.option(
    "--tls-key", type=_FILE, metavar="FILE", help="The private key, if it is not in the --tls-cert file."
)


@command("serve")
@_listen
@_cert
@_key
def serve_command(target: Target, listen: str | None, tls_cert: Path | None, tls_key: Path | None) -> None:
    """Run the daemon for every bandit in the state folder."""
    from selector.daemon.serve import serve

    if target.url is not None:
        raise Refused("--url says where a client finds a daemon; to serve TCP, give --listen HOST:PORT")
    serve(
        target.root, listen, target.timeout_seconds, json_logs=target.json, certificate=_certificate(tls_cert, tls_key)
    )


@command("systemd")
@_listen
@_cert
@_key
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path),
    help="The folder to write the units to [~/.config/systemd/user].",
)
def systemd_command(
    target: Target, listen: str | None, tls_cert: Path | None, tls_key: Path | None, folder: Path | None
) -> None:
    """Write systemd user units for this state folder."""
    from selector.daemon.units import units
    from selector.store.files import storage_errors, write_outputs

    folder = folder or Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    if certificate := _certificate(tls_cert, tls_key):
        if listen is None:
            raise Refused("TLS is for TCP; give --listen HOST:PORT too")
        certificate.context()
    # Type=notify accepts notifications only from the main process, so the unit runs Python without a wrapper.
    texts = units(
        [sys.executable, "-P", "-m", "selector"], target.local_root("systemd"), listen, certificate=certificate
    )
    with storage_errors(f"write units to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        write_outputs({folder / name: text.encode() for name, text in texts.items()})
    target.did("The units were written")
    warnings = [_NO_VARIABLE] if os.environ.get("SELECTOR_LEDGER") else []
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
    target.show({"units": [str(folder / name) for name in texts], "warnings": warnings}, _print_next_steps)


def _certificate(chain: Path | None, key: Path | None) -> "Certificate | None":
    from selector.daemon.tls import Certificate

    if key and not chain:
        raise Refused("--tls-key needs its certificate; give --tls-cert FILE too")
    return Certificate(chain, key) if chain else None


def _print_next_steps(reply: Body) -> None:
    click.echo("".join(f"Wrote {path}\n" for path in reply["units"]))
    click.echo("To start it now, and keep it running after you log out:")
    click.echo("  systemctl --user daemon-reload")
    click.echo("  systemctl --user enable --now selector.service")
    click.echo("  loginctl enable-linger")
    click.echo("The daemon runs its own audits. If you run no daemon, enable selector-audit.timer instead.")
