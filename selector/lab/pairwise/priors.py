"""Save a ranking as the prior of a live bandit. This is the only part of the lab that changes a bandit."""

from collections.abc import Collection

from selector.base import validation
from selector.base.errors import Refused
from selector.base.wording import counted, listed
from selector.client.backends import Backend, call, status_of
from selector.client.selector import Selector
from selector.history.arm_names import match_arms
from selector.lab.reports import Report
from selector.operations.imports import SetPriors
from selector.operations.messages import Changed

_ORIGIN = "a pairwise ranking"


def save_prior(ranking: Report, selector: Selector, worth: float, *, add_arms: bool = False) -> Changed:
    """Set a live bandit's priors from a ranking. This is the only function in the lab that changes a bandit.

    Each arm's probability of beating an average arm becomes its prior mean, replacing any earlier prior.

    Args:
        ranking: The report that `rank` or `rank_live` returned.
        selector: The bandit to change.
        worth: The strength of the prior, as an effective sample size in sessions.
        add_arms: Whether to add the ranked arms that the bandit lacks. Otherwise they are skipped with a warning.

    Returns:
        The changes that were made, and any warnings.

    Raises:
        Refused: The report is not a ranking, its judgments do not connect the arms, `worth` is out of range, no name
            matches an arm of the bandit, or two names match the same arm.
    """
    return apply_prior(ranking, selector._backend, worth, add_arms)


def arms_for(names: Collection[str], backend: Backend, worth: float, add_arms: bool) -> dict[str, str]:
    """Map each name to the bandit's matching arm, leaving out names that have none.

    It checks `worth` and the names as `apply_prior` does, so it can be called before paying for any judgment.
    """
    SetPriors({}, worth, _ORIGIN)
    status = status_of(backend)
    matched = match_arms(names, {arm: arm for arm in status.arms} | status.aliases, {}, add_arms)
    first: dict[str, str] = {}
    for name, arm in matched.items():
        if arm and first.setdefault(arm, name) != name:
            raise Refused(
                f"{first[arm]!r} and {name!r} are both the bandit's {validation.quoted(arm)}; rank them as one"
            )
    if not first:
        raise Refused(f"the bandit has no arm called {listed(map(repr, names))}; add them as new arms with --add-arms")
    return {name: arm for arm, name in first.items()}


def apply_prior(ranking: Report, backend: Backend, worth: float, add_arms: bool) -> Changed:
    if ranking._rows_key != "ranking":
        raise Refused("only a ranking can be saved as a prior; give what `rank` or `rank_live` returns")
    if ranking.details["judgments"] < len(ranking.results) - 1:
        raise Refused("the judgments do not connect the arms yet, so no prior was saved; raise --budget")
    win_probabilities = {row["arm"]: row["win_chance"] for row in ranking.results}
    arms = arms_for(win_probabilities, backend, worth, add_arms)
    reply = call(
        backend, SetPriors({arm: win_probabilities[name] for name, arm in arms.items()}, worth, _ORIGIN), Changed
    )
    if unknown := [repr(name) for name in win_probabilities if name not in arms]:
        reply.warnings.append(
            f"no prior for {counted(len(unknown), 'arm')} that the bandit lacks: {listed(unknown)}. See --add-arms."
        )
    return reply
