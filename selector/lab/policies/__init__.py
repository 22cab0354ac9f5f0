"""Resolve policy names to the policies that the lab can run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from random import Random
from traceback import extract_tb

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.config.decay import Decay
from selector.config.settings import Written, resolve
from selector.lab.plugins import labelled, load_class
from selector.lab.policies.base import Policy
from selector.lab.policies.elimination import OptimisticPessimistic, Phased, SuccessiveElimination
from selector.lab.policies.live import Live
from selector.lab.policies.textbook import UCB1, EpsilonGreedy, Uniform
from selector.policies import POLICIES

Maker = Callable[[Sequence[str], int, Random], Policy]
Named = str | type[Policy]

_BASELINES: dict[str, Maker] = {
    "uniform": Uniform,
    "epsilon-greedy": EpsilonGreedy,
    "ucb1": UCB1,
    "se": SuccessiveElimination,
    "pse": Phased,
    "opse": OptimisticPessimistic,
}
BUILT_IN = (*POLICIES, *_BASELINES)


def makers(policies: Iterable[Named], seconds: float) -> dict[str, Maker]:
    """Return a factory for each policy, by label. If none is named, return all built-in policies."""
    named: dict[str, Named] = labelled(policies) or labelled(BUILT_IN)
    return {label: _maker(each, seconds) for label, each in named.items()}


def label_of(policy: str, decay: Decay) -> str:
    """Return the name that selects a policy with a given decay.

    >>> label_of("pooled", Decay("time", half_life="30d"))
    'pooled:time=30d'
    """
    return f"{policy}:{decay.scope}" + ("" if decay.scope == "none" else f"={decay.half_life or decay.rate}")


def live_settings(text: str) -> Written | None:
    """Parse a name such as pooled:global=0.99 into settings. Return None if it is not a daemon policy."""
    name, _, rule = text.partition(":")
    if name not in POLICIES:
        return None
    scope, _, size = rule.partition("=")
    decay: Written = {"scope": scope} if scope else {}
    if size:
        decay |= {"half_life": size} if scope == "time" else {"rate": _fraction(text, size)}
    resolve({"arms": ["any"], "policy": name, "decay": decay}, POLICIES)
    return {"policy": name, "decay": decay}


def _maker(policy: Named, seconds: float) -> Maker:
    if not isinstance(policy, str):
        return policy
    name, colon, argument = policy.partition(":")
    if settings := live_settings(policy):
        return partial(Live, settings=settings, seconds=seconds)
    if name == "epsilon-greedy" and colon:
        return partial(EpsilonGreedy, epsilon=_fraction(policy, argument))
    if policy.lower() in _BASELINES:
        return _BASELINES[policy.lower()]
    if colon and name not in _BASELINES:
        load_class(policy, Policy)
        return partial(_load_policy, policy)
    raise Refused(f"there is no policy {quoted(policy)}{suggest(name, BUILT_IN)} For your own, give FILE.py:CLASS.")


def _load_policy(where: str, arms: Sequence[str], rounds: int, rng: Random) -> Policy:
    """Create a user's policy. The class is loaded by name, so that this works in each worker process."""
    return load_class(where, Policy)(arms, rounds, rng)


@contextmanager
def policy_errors(make: Maker) -> Iterator[None]:
    """Turn an error in a policy named as FILE.py:CLASS into `Refused`, since it is not a bug in selector."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Refused) or not (isinstance(make, partial) and make.func is _load_policy):
            raise
        last = extract_tb(error.__traceback__)[-1]
        raise Refused(
            f"the policy {quoted(make.args[0])} raised {error!r} in {last.name}, at {last.filename}:{last.lineno}"
        ) from error


def _fraction(policy: str, text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise Refused(f"in the policy {quoted(policy)}, {quoted(text)} should be a number from 0 to 1")
