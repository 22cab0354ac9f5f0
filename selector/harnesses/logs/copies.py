"""Decides whose reply it is when a fork has copied it into a second log, and left no mark on the copy."""

from array import array
from collections.abc import Hashable
from math import inf

from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.reading import Tokens


class Copies:
    """Finds the conversations that share replies. It keeps two numbers for each reply that may be a copy."""

    def __init__(self) -> None:
        self._holders: dict[int, str] = {}
        self._ranks: dict[str, tuple[object, ...]] = {}
        self._sharing: set[str] = set()
        self._claimed: set[int] = set()
        self._fullest: dict[int, Tokens] = {}  # of the replies that were met again

    def note(self, conversation: Conversation) -> bool:
        """Take note of a conversation's replies, and return whether any of them may also be in another."""
        marks = {_mark(key, reply): reply.tokens for key, reply in conversation.replies.items() if reply.may_be_copy}
        for mark, tokens in marks.items():
            if (holder := self._holders.setdefault(mark, conversation.id)) != conversation.id:
                self._sharing |= {holder, conversation.id}
                self._fullest[mark] = max(tokens, self._fullest.get(mark, tokens), key=sum)
        if marks:
            self._ranks[conversation.id] = _seniority(conversation)
        return bool(marks)

    def originals_first(self) -> list[str]:
        """Return the ids of the conversations that share replies, in the order in which to call `drop_from`."""
        return sorted(self._sharing, key=self._ranks.__getitem__)

    def drop_from(self, conversation: Conversation) -> None:
        """Remove the replies that an earlier conversation has claimed, and claim the rest at their largest usage."""
        copied_at = -inf
        for key, reply in list(conversation.replies.items()):
            if (mark := _mark(key, reply)) in self._claimed:
                del conversation.replies[key]
                copied_at = max(copied_at, reply.at)
            elif mark in self._fullest:
                conversation.add(key, reply._replace(tokens=self._fullest[mark]))
            self._claimed.add(mark)
        conversation.start_after(copied_at)


def _mark(key: Hashable, reply: LoggedReply) -> int:
    """A copy keeps its id and its input, and may get a new time. Some proxies repeat ids, so that is not enough."""
    return hash((key, reply.tokens._replace(output=0.0)))


def _seniority(conversation: Conversation) -> tuple[object, ...]:
    """Rank a conversation so that an original comes before its forks.

    Of two that begin alike, the fork is the one that goes on first where they part, since a fork is made to be used.
    Replies that either of them gains later do not change that.
    """
    times = sorted(reply.at for reply in conversation.replies.values() if reply.is_main)
    return conversation.began, array("d", [*(-at for at in times), -inf]), conversation.ended, conversation.id
