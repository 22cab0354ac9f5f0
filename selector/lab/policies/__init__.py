"""The policies that the lab can play, by name."""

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

_OTHERS: dict[str, Maker] = {
    "uniform": Uniform,
    "epsilon-greedy": EpsilonGreedy,
    "ucb1": UCB1,
    "se": SuccessiveElimination,
    "pse": Phased,
    "opse": OptimisticPessimistic,
}
BUILT_IN = (*POLICIES, *_OTHERS)


def makers(policies: Iterable[Named], seconds: float) -> dict[str, Maker]:
    """By label. With none named, all that are built in."""
    named: dict[str, Named] = labelled(policies) or labelled(BUILT_IN)
    return {label: _maker(each, seconds) for label, each in named.items()}


def label_of(policy: str, decay: Decay) -> str:
    """
    >>> label_of("pooled", Decay("time", half_life="30d"))
    'pooled:time=30d'
    """
    return f"{policy}:{decay.scope}" + ("" if decay.scope == "none" else f"={decay.half_life or decay.rate}")


def live_settings(text: str) -> Written | None:
    """The settings that a name such as pooled:global=0.99 stands for, or None if it is not one of the daemon's."""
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
    if policy.lower() in _OTHERS:
        return _OTHERS[policy.lower()]
    if colon and name not in _OTHERS:
        load_class(policy, Policy)
        return partial(_plugged_in, policy)
    raise Refused(f"there is no policy {quoted(policy)}{suggest(name, BUILT_IN)} Your own is FILE.py:CLASS.")


def _plugged_in(where: str, arms: Sequence[str], rounds: int, rng: Random) -> Policy:
    """Loaded by name in each worker."""
    return load_class(where, Policy)(arms, rounds, rng)


@contextmanager
def faults_of(make: Maker) -> Iterator[None]:
    """An error in a class that was named on the command line is the user's to mend, and no fault in selector."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Refused) or not (isinstance(make, partial) and make.func is _plugged_in):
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
