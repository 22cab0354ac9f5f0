"""Chooses a few arms, from cheap to strong: those most used in the logs, and defaults to fill the range."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from selector.base.model_names import EFFORTS, provider_of, split_effort
from selector.base.name_keys import name_key
from selector.base.names import harness_of, split_arm
from selector.base.wording import counted, listed
from selector.config.prices import Price
from selector.discovery.defaults import OFFERS, Offer
from selector.discovery.leaderboards import scores_of
from selector.discovery.survey import MODEL_NAME, Sighting, takes_effort
from selector.harnesses.local_logs import LocalSession
from selector.model.prices import list_price

MAX_PROPOSED = 8  # every arm costs some sessions to learn about
_MAX_SEEN, _MAX_SEEN_OF_A_HARNESS = 6, 3
_TIER_ORDER = ("cheap", "strong", "middle")  # the ends of the range matter most

Origin = Literal["logs", "default", "added"]


class ProposedArm(Struct, frozen=True):
    """An arm, where it came from, its number of recent sessions, its list price and its scores by benchmark."""

    arm: str
    origin: Origin
    sessions: int
    price: Price | None
    scores: dict[str, float]


class Proposal(Struct, frozen=True):
    """The arms from cheap to strong, and a sentence on each thing that was found, assumed or left out."""

    arms: list[ProposedArm]
    notes: list[str]


class _Default(NamedTuple):
    harness: str
    tier: str
    arm: str


def propose(sightings: Iterable[Sighting], variables: Collection[str]) -> Proposal:
    """`variables` has the names of the environment variables that are set, and never their values."""
    preference = {harness: place for place, harness in enumerate(OFFERS)}
    found = sorted(sightings, key=lambda each: preference.get(each.harness, len(preference)))
    installed = [each for each in found if each.installed]
    used = Counter(arm for each in installed for session in each.sessions if (arm := _arm_of(session)))
    offers = {each.harness: offer for each in installed if (offer := _offer_for(each, variables))}
    chosen = _with_defaults(_most_used(used), offers)
    arms = [describe(arm, "logs" if used[arm] else "default", used[arm]) for arm in chosen]
    notes = [_note_on(each, offers.get(each.harness), arms) for each in found if each.installed or each.has_logs]
    if others := [f"{arm} ({count:,})" for arm, count in used.most_common() if arm not in chosen]:
        notes.append(f"Also in your logs, and left out to keep the set small: {listed(others, most=4)}.")
    return Proposal(cheapest_first(arms), notes)


def describe(arm: str, origin: Origin, sessions: int = 0) -> ProposedArm:
    return ProposedArm(arm, origin, sessions, list_price(_model_of(arm)), scores_of(arm))


def cheapest_first(arms: Iterable[ProposedArm]) -> list[ProposedArm]:
    """Sort by list price and then by effort. Arms with no price come last."""

    def order(each: ProposedArm) -> tuple[float, int, str]:
        effort = split_effort(each.arm)[1] or "medium"
        return _dollars(each.arm) or math.inf, EFFORTS.index(effort), each.arm

    return sorted(arms, key=order)


def _arm_of(session: LocalSession) -> str | None:
    """Return the arm that launches such a session again, without any effort that the preset cannot pass on."""
    if not MODEL_NAME.fullmatch(session.model):
        return None
    effort = f"@{session.effort}" if takes_effort(session.harness, session.effort) else ""
    return f"{session.harness}:{session.model}{effort}"


def _most_used(used: Counter[str]) -> list[str]:
    """Return each harness's most used arm, and then the most used of the rest."""
    ranks, so_far = dict[str, int](), Counter[str]()
    for arm in sorted(used, key=lambda arm: (-used[arm], arm)):
        ranks[arm] = so_far[harness_of(arm)]
        so_far[harness_of(arm)] += 1
    kept = [arm for arm, rank in ranks.items() if rank < _MAX_SEEN_OF_A_HARNESS]
    return sorted(kept, key=lambda arm: ranks[arm] > 0)[:_MAX_SEEN]


def _offer_for(found: Sighting, variables: Collection[str]) -> Offer | None:
    """Return the harness's defaults from the provider in its logs. With no logs, take one whose key is set."""
    offers = {offer.provider: offer for offer in OFFERS.get(found.harness, ())}
    if own := offers.get(""):
        # If every logged name is foreign, the harness talks to a cloud or a proxy that may not have these models.
        families = tuple(f"{model.partition('-')[0]}-" for model in own.models().values())
        return own if not found.sessions or any(each.model.startswith(families) for each in found.sessions) else None
    if found.sessions:
        providers = Counter(provider_of(session.model) or "" for session in found.sessions)
        return next((offers[name] for name, _ in providers.most_common() if name in offers), None)
    return next((offer for offer in offers.values() if offer.key_variable in variables), None)


def _with_defaults(seen: Sequence[str], offers: Mapping[str, Offer]) -> list[str]:
    """Add defaults for the tiers that a harness lacks: first for harnesses with no arm, and for the rarest tier."""
    covered = [(harness_of(arm), _tier_of(arm, offers.get(harness_of(arm)))) for arm in seen]
    spare = [
        _Default(harness, tier, f"{harness}:{model}")
        for harness, offer in offers.items()
        for tier, model in offer.models().items()
        if (harness, tier) not in covered
    ]

    def crowding(each: _Default) -> tuple[bool, int, int, int]:
        of_harness = sum(harness == each.harness for harness, _ in covered)
        return of_harness > 0, sum(tier == each.tier for _, tier in covered), of_harness, _TIER_ORDER.index(each.tier)

    arms = list(seen)
    while spare and len(arms) < MAX_PROPOSED:
        spare.remove(best := min(spare, key=crowding))
        covered.append((best.harness, best.tier))
        arms.append(best.arm)
    return arms


def _tier_of(arm: str, offer: Offer | None) -> str | None:
    """Return the tier of the default of the arm's family, such as sonnet, or else of the one nearest in price."""
    models, dollars = offer.models() if offer else {}, _dollars(arm)
    gaps = {}
    for tier, model in models.items():
        if name_key(model).model.words == name_key(arm).model.words:
            return tier
        if dollars and (other := _dollars(f"{harness_of(arm)}:{model}")):
            gaps[tier] = abs(math.log(dollars / other))
    return min(gaps, key=gaps.__getitem__, default=None)


def _model_of(arm: str) -> str:
    return split_effort(split_arm(arm)[1] or "")[0]


def _dollars(arm: str) -> float | None:
    price = list_price(_model_of(arm))
    return price.input + price.output if price else None


def _note_on(found: Sighting, offer: Offer | None, arms: Sequence[ProposedArm]) -> str:
    name = found.harness
    if not found.installed:
        return f"{name}: left out. It has logs here, but `{found.program}` is not on the PATH."
    origins = {each.origin for each in arms if harness_of(each.arm) == name}
    if found.sessions:
        defaults = " Defaults fill in the range." * ("default" in origins)
        return f"{name}: {_history(found.sessions)}.{defaults if offer else ' There are no defaults for its provider.'}"
    if offer is None:
        keys = listed(each.key_variable for each in OFFERS.get(name, ()))
        unset = f", and none of {keys} is set" if keys else ""
        return f"{name}: left out. No logs show which models it can use{unset}."
    if not origins:
        return f"{name}: installed, but left out to keep the set small."
    provider = f", from {offer.provider} because {offer.key_variable} is set" if offer.provider else ""
    return f"{name}: no sessions found, so its arms are defaults{provider}."


def _history(sessions: Sequence[LocalSession]) -> str:
    times = [session.ended for session in sessions]
    days = dict.fromkeys(f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in (min(times), max(times)))
    text = f"read its latest {counted(len(sessions), 'session')} ({' to '.join(days)})"
    arms = [(session, _arm_of(session)) for session in sessions]
    if nameless := sum(arm is None for _, arm in arms):
        text += f"; skipped {nameless:,} with no usable model name"
    if efforts := {repr(each.effort[:20]) for each, arm in arms if arm and each.effort and not split_effort(arm)[1]}:
        text += f"; `run` cannot set the effort {listed(sorted(efforts))}, so that is left off"
    return text
