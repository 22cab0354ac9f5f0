"""List prices change. OpenAI cut o3's on 2025-06-10, from $10 and $40 a million tokens to $2 and $8."""

from datetime import datetime

import pytest

from selector.harnesses.costs import Pricer
from selector.harnesses.local_logs import LogScan
from selector.harnesses.logs.conversation import Conversation, LoggedReply
from selector.harnesses.logs.records import RecordReader
from selector.harnesses.reading import Tokens
from selector.model.prices import list_price

CUT = datetime.fromisoformat("2025-06-10T00:00Z").timestamp()


@pytest.mark.parametrize(("at", "dollars"), [(CUT - 1, 10), (CUT, 2), (-1e300, 10), (1e300, 2)])
def test_a_price_is_that_of_its_time(at, dollars):
    assert list_price("o3", at).input == pytest.approx(dollars)


def test_a_process_that_runs_through_a_change_of_price_follows_it(prices_of):
    prices_of("2025-06-09")
    assert list_price("o3").output == pytest.approx(40)
    prices_of("2025-06-10")
    assert list_price("o3").output == pytest.approx(8)


def test_a_logged_session_that_spans_a_change_pays_each_price_for_its_own_replies():
    conversation = Conversation("a")
    for at in (CUT - 100, CUT - 50, CUT + 50):
        conversation.add(at, LoggedReply(at, "o3", None, Tokens(fresh=1e6, output=1e5), is_main=True))
    bills = conversation.session(RecordReader("codex", LogScan({}))).bills
    assert Pricer({}, ("o3",)).cost(bills).dollars == pytest.approx(2 * (10 + 4) + (2 + 0.8))
