"""Classifies a failed call to a model by its error message and its HTTP status.

Providers disagree on statuses: an empty balance is a 400, a 402, a 403 or a 429, and a bad key may be a 400. The
message therefore takes priority. An error counts against the arm only if it is known to be the arm's own fault.
"""

import re
from typing import Literal, NamedTuple

from selector.harnesses.resets import reset_time

Cause = Literal["rate-limit", "auth", "crash", "denied"]

_MAX_ERROR_LENGTH = 4000  # only this many characters of an error are examined


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace(" ", "[ _-]?"), re.IGNORECASE)


_ACCOUNT_LIMIT = _any_of(
    r"credit balance|(?:insufficient|not enough|out of|no more|no remaining) (?:\w+ )?(?:credit|balance|fund)",
    r"insufficient quota|more credits|(?:credits?|balance) (?:\w+ ){0,3}(?:depleted|exhausted|too low|used up)",
    r"(?:spend(?:ing)?|monthly|weekly|key|credit) (?:cap|limit)|usage limit|payment required|out of extra usage",
    r"billing (?:error|hard limit|\w{0,3} ?not active|\w{0,3} ?disabled)|budget (?:has been )?exceeded",
    r"hit your (?:5 hour |session )?limit|5 hour limit|quota exceeded\. check your plan",
    r"OpenAIException.{0,5}You exceeded your current quota",  # Google uses these words for one model's quota
)
_ONE_MODEL = _any_of(
    r"(?:another|different) model|for (?:this|the) model|\b(?:opus|sonnet) (?:\w+ ){0,2}limit",
    r"limit (?:reached )?for [a-z-]+\d",
)
_AUTH = _any_of(
    r"(?:invalid|incorrect|missing|expired|no) (?:x )?(?:api key|bearer token|auth|credentials)",
    r"(?:api key|token|credentials?) (?:\w+ ){0,3}(?:not valid|invalid|expired|revoked|missing|leaked|not found)",
    r"authenticat|unauthori[sz]ed|ProviderAuthError|not logged in|run /login|could not be refreshed",
    r"missing environment variable|(?:organization|account) (?:\w+ ){0,3}(?:disabled|suspended|deactivated)",
    r"PermissionDeniedError",
)
_RATE_LIMIT = _any_of(
    r"rate limit|quota|too many requests|resource (?:has been )?exhausted|hit your \w+ limit",
    r"tokens per (?:min|day)|throttl|please wait",
)
_ARM_FAULT = _any_of(
    r"(?:prompt|input|request|message|image)s? (?:is |was )?too (?:long|large)|exceeds? (?:the )?context",
    r"context (?:window|length|overflow)|token count .{0,40}exceeds|too many input tokens",
    r"max output tokens|output (?:length|token maximum)|content (?:policy|filter)|usage policy|invalid prompt",
    r"tool use.{0,80}tool result|malformed function call",
)
_STATUS = re.compile(r"""(?:\bstatus(?:code)?|error code|api error|"code")\W{0,4}([45]\d\d)\b""", re.IGNORECASE)


class Failure(NamedTuple):
    """An error that a harness reported, and its cause.

    Attributes:
        cause: The reason to void the session. None means that the error is the arm's own fault, such as a prompt that
            is too long, so it does not void the session.
        text: The error message.
        whole_account: Whether a rate limit applies to the whole account, and not just to one model.
        resets: When the limit resets, in epoch seconds, if that is known.
        unclassified: Whether the message was not recognised and there was no status, so that `cause` is a guess.
    """

    cause: Cause | None
    text: str = ""
    whole_account: bool = False
    resets: float | None = None
    unclassified: bool = False


def diagnose(text: str, status: float | None, now: float) -> Failure:
    """Classify an error by its message and HTTP status. A reset time in the message is relative to `now`.

    `text` must be an error that the harness reported, never the output of a model or a tool.

    >>> diagnose("Your credit balance is too low", 400, 0).cause, diagnose("prompt is too long", 400, 0).cause
    ('rate-limit', None)
    """
    text = " ".join(text[:_MAX_ERROR_LENGTH].split())
    if status is None and (found := _STATUS.search(text)):
        status = int(found[1])
    if status == 402 or _ACCOUNT_LIMIT.search(text):
        return Failure("rate-limit", text, not _ONE_MODEL.search(text), reset_time(text, now))
    if status != 429 and (status == 401 or _AUTH.search(text)):
        return Failure("auth", text)
    if status == 429 or _RATE_LIMIT.search(text):
        return Failure("rate-limit", text, resets=reset_time(text, now))
    if status == 403:
        return Failure("auth", text)
    if (status or 400) < 500 and (_ARM_FAULT.search(text) or status == 413 or (status in (400, 422) and not text)):
        return Failure(None, text)
    return Failure("crash", text, unclassified=status is None)
