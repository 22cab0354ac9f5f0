"""Every way in which a call can fail, with its exit code and its HTTP status."""

import errno
from collections.abc import Mapping
from typing import Any

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)  # the OS errors that are a `StorageFailed` anywhere


class SelectorError(Exception):
    """The base class of every error that selector raises. The message gives the cause and how to fix it.

    Attributes:
        code: A stable name for the kind of error, such as "not-found".
        exit_code: The command line's exit status for this error.
        http_status: The daemon's HTTP status for this error.
    """

    code = "error"
    exit_code = 70
    http_status = 500

    def problem(self) -> dict[str, object]:
        """Describe this error as RFC 9457 problem details.

        Returns:
            A dict with `type`, `title`, `status` and `detail`.
        """
        return {
            "type": f"urn:selector:{self.code}",
            "title": self.code.replace("-", " "),
            "status": self.http_status,
            "detail": str(self),
        }


class Refused(SelectorError, ValueError):
    """The request was invalid, and nothing was changed. This is also a `ValueError`."""

    code, exit_code, http_status = "refused", 2, 400


class Denied(Refused):
    """The token is missing or wrong, or is the agent token where the admin token is needed."""

    code, http_status = "denied", 403


class Unauthenticated(Denied):
    code, http_status = "unauthenticated", 401


class NotFound(Refused):
    """The session, arm, harness, pool or bandit does not exist."""

    code, http_status = "not-found", 404


class Conflict(Refused):
    """The call contradicts what is already recorded, such as a second, different grade for a session."""

    code, http_status = "conflict", 409


class TooLarge(Refused):
    code, http_status = "too-large", 413


class StorageFailed(SelectorError):
    """The ledger could not be read or written. Calls that succeeded earlier are not lost."""

    code, exit_code, http_status = "storage-failed", 74, 507


class TryLater(SelectorError):
    """No arm is available right now, or the bandit is busy or unreachable. The same call may succeed later.

    Attributes:
        available_at: The ISO 8601 time at which an arm becomes available, or None if that is unknown.
    """

    code, exit_code, http_status = "try-later", 75, 503
    available_at: str | None = None

    def problem(self) -> dict[str, object]:
        return super().problem() | ({"available_at": self.available_at} if self.available_at else {})

    def until(self, moment: str | None) -> "TryLater":
        self.available_at = moment
        return self


class Unreachable(TryLater):
    """A shared ledger did not answer. The call may have been committed; retry with the same key to find out."""

    code = "ledger-unreachable"


class TaskSettled(SelectorError):
    """The task needs no further attempt, or may have none. This is how a ladder ends, and it is no fault.

    Attributes:
        reason: "solved", "out-of-rungs", "not-worth-it" or "max-cost".
    """

    code, exit_code, http_status = "task-settled", 3, 410
    reason: str = ""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason

    def problem(self) -> dict[str, object]:
        return super().problem() | {"reason": self.reason}


_ERROR_CLASSES = (Refused, Unauthenticated, Denied, NotFound, Conflict, TooLarge, StorageFailed, TryLater, Unreachable)


def from_problem(problem: Mapping[str, Any]) -> SelectorError:
    """Rebuild the error that an RFC 9457 problem document describes."""
    if problem["type"] == f"urn:selector:{TaskSettled.code}":
        return TaskSettled(problem["detail"], problem["reason"])
    by_type = {f"urn:selector:{error.code}": error for error in _ERROR_CLASSES}
    error = by_type.get(problem["type"], SelectorError)(problem["detail"])
    return error.until(problem.get("available_at")) if isinstance(error, TryLater) else error
