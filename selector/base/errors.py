"""Every way in which a call can fail, with its exit code and its HTTP status."""


class SelectorError(Exception):
    """A failed call. The message names the cause and the mend."""

    code = "error"
    exit_code = 70
    http_status = 500

    def problem(self) -> dict[str, object]:
        """This error as RFC 9457 problem details."""
        return {
            "type": f"urn:selector:{self.code}",
            "title": self.code.replace("-", " "),
            "status": self.http_status,
            "detail": str(self),
        }


class Refused(SelectorError, ValueError):
    """The input was refused, and nothing changed."""

    code, exit_code, http_status = "refused", 2, 400


class Denied(Refused):
    """The token is missing, wrong, or of the lesser kind."""

    code, http_status = "denied", 403


class Unauthenticated(Denied):
    code, http_status = "unauthenticated", 401


class NotFound(Refused):
    """No such session, arm or bandit."""

    code, http_status = "not-found", 404


class Conflict(Refused):
    """The call contradicts what is already on the record."""

    code, http_status = "conflict", 409


class TooLarge(Refused):
    code, http_status = "too-large", 413


class StorageFailed(SelectorError):
    """The ledger could not be read or written. What was acknowledged before is safe."""

    code, exit_code, http_status = "storage-failed", 74, 507


class TryLater(SelectorError):
    """No arm is available, or the bandit is busy."""

    code, exit_code, http_status = "try-later", 75, 503
    available_at: str | None = None  # when an arm will be, where that is known

    def problem(self) -> dict[str, object]:
        return super().problem() | ({"available_at": self.available_at} if self.available_at else {})

    def until(self, moment: str | None) -> "TryLater":
        self.available_at = moment
        return self


class Unreachable(TryLater):
    """A shared ledger did not answer. The call may have been committed, which a repeat with its key will show."""

    code = "ledger-unreachable"


_KINDS = (Refused, Unauthenticated, Denied, NotFound, Conflict, TooLarge, StorageFailed, TryLater, Unreachable)


def from_problem(kind: str, detail: str, available_at: str | None = None) -> SelectorError:
    """The error that a problem document stands for."""
    by_type = {f"urn:selector:{error.code}": error for error in _KINDS}
    error = by_type.get(kind, SelectorError)(detail)
    return error.until(available_at) if isinstance(error, TryLater) else error
