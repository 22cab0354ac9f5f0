"""What a session uses of its pool's allowance, however it ends."""

from tests.bandits import DAY, HOUR, A, B, bandit


def pooled(clock):
    clock.now = clock.now // DAY * DAY
    return bandit(clock=clock, expire_after="1h", pools={"p": {"members": [A], "sessions": 50, "tokens": 1e6}})


def used(selector):
    return tuple(selector.status().pools[0].used.values())


def test_a_rate_limited_session_that_is_graded_after_all_counts_once(clock):
    selector = pooled(clock)
    selector.finish(selector.select(only=A, id="s").id, reason="rate-limit", metrics={"tokens": 1000})
    selector.reward("s", 1, amend=True)
    assert used(selector) == (1, 1000)


def test_an_outage_with_zero_tokens_does_not_make_a_pending_session_free(clock):
    selector = pooled(clock)
    selector.observe(A, 1, metrics={"tokens": 1000})
    selector.finish(selector.select(only=A).id, reason="auth", metrics={"tokens": 0})
    selector.select(only=A)
    assert used(selector) == (2, 2000)


def test_an_outage_that_is_told_after_the_session_expired_gives_it_back(clock):
    selector = pooled(clock)
    selector.select(only=A, id="s")
    clock.now += 2 * HOUR
    selector.void("s", "not-run")
    assert used(selector) == (0, 0)
    selector.reward("s", 1, amend=True)
    assert used(selector) == (1, 0)


def test_an_amendment_corrects_the_tokens_and_the_pool(clock):
    selector = pooled(clock)
    selector.reward(selector.select(only=A, id="s").id, 1, metrics={"tokens": 5e6})
    selector.reward("s", 1, metrics={"tokens": 5000}, amend=True)
    assert (used(selector), selector.status().resting) == ((1, 5000), [])
    selector.reward("s", 1, ran=B, amend=True)
    assert used(selector) == (0, 0)
