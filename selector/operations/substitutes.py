"""Works out which arm ran when the model that answered is not the one that was picked."""

from selector.base.model_names import answers_to, provider_of, same_model, split_effort
from selector.base.names import harness_of, split_arm
from selector.config.launch import launch_entry
from selector.model.state import State


def arm_that_ran(state: State, picked: str, served: str) -> str | None:
    """Return the arm for the `served` model with the pick's harness, provider and effort, or None if there is none."""
    if any(answers_to(name, served) for name in _model_names(state, picked)):
        return picked
    siblings = [
        arm
        for arm in dict.fromkeys([*state.settings.arms, *state.settings.aliases, *state.arms])
        if split_arm(arm)[0] == harness_of(picked) and _effort(arm) == _effort(picked)
    ]
    siblings = [arm for arm in siblings if _provider(arm) in (None, _provider(picked)) or not _provider(picked)]
    for matches in (str.__eq__, same_model, answers_to):
        for arm in siblings:
            if any(matches(name, served) for name in _model_names(state, arm)):
                return state.known_arm(arm)
    return None


def _provider(arm: str) -> str | None:
    return provider_of(split_arm(arm)[1] or "")


def _effort(arm: str) -> str | None:
    return split_effort(split_arm(arm)[1] or "")[1]


def _model_names(state: State, arm: str) -> tuple[str, str]:
    """Return the model's name as the arm spells it, and as it is passed to the harness."""
    model = split_arm(arm)[1] or ""
    return split_effort(model)[0], launch_entry(state.settings.harnesses, arm).model_name(model)
