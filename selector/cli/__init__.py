"""The command line. Each command imports what it needs when it runs, to keep start-up short."""

import sys

from selector.base.errors import Refused
from selector.base.platforms import check_platform

try:
    check_platform()
except Refused as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_code)
