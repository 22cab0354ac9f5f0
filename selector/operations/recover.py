"""The request of `recover`. Its work is on the files themselves, in service/recovery.py."""

from typing import Literal

from selector.operations.messages import Request


class Recover(Request):
    """Choose which file to believe, when bandit.json and the ledger disagree."""

    source: Literal["json", "ledger"]
