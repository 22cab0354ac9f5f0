"""Which systems selector runs on."""

import sys

from selector.base.errors import Refused


def check_platform() -> None:
    """Refuse Windows, before an import of `fcntl` or a Unix socket fails with no explanation."""
    if sys.platform == "win32":
        raise Refused("selector needs Linux or macOS. On Windows, run it inside WSL: `wsl --install` sets that up.")
