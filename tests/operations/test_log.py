from tests.bandits import A, B, bandit


def test_the_log_gives_the_latest_events_oldest_first_and_pages_back():
    selector = bandit(policy="thompson")  # which records no fits among the events
    for _ in range(9):
        selector.observe(A, 1)
    pages = [selector.log(4, before=before).events for before in (None, 7, 3, 1, -5)]
    assert [[event.seq for event in page] for page in pages] == [[7, 8, 9, 10], [3, 4, 5, 6], [1, 2], [], []]


def test_the_log_filters_by_session_arm_and_type():
    selector = bandit(policy="thompson")  # which records no fits among the events
    selector.select(id="s", only=A)
    selector.observe(B, 1)
    selector.reward("s", 0.2)
    selector.reward("s", 0.7, amend=True)
    filters = [{"id": "s"}, {"arm": B}, {"type": "graded"}, {"arm": A, "type": "selected"}]
    assert [[event.seq for event in selector.log(**each).events] for each in filters] == [
        [2, 4, 5],
        [3],
        [3, 4, 5],
        [2],
    ]
    assert selector.log(1).events[0].summary == f"0.7 for {A}; amends 0.2 for {A}"
