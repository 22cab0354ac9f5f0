"""The request for `recover`. Its handler works on the files themselves, so it is in service/recovery.py."""

from typing import Literal

from selector.operations.messages import Request


class Recover(Request):
    """Choose which file to trust when bandit.json and the ledger disagree, or trust the clock over the ledger."""

    source: Literal["json", "ledger", "clock"]
