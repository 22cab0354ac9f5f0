"""Works out which arm ran when the model that answered is not the one that was picked, or none was."""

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


def arm_for_logged(state: State, name: str) -> str | None:
    """Return the arm for a HARNESS:MODEL@EFFORT from a harness's own log, or None if there is none.

    An arm that names no effort runs at the harness's default, so it takes the efforts that have no arm of their own.
    """
    if name in state.arms or name in state.settings.aliases:
        return state.known_arm(name)
    model = _model_names(state, name)[0]
    known = dict.fromkeys([*state.settings.arms, *state.settings.aliases, *state.arms])
    siblings = [arm for arm in known if could_have_run(state, arm, name)]
    for effort in (_effort(name), None):
        for matches in (str.__eq__, same_model, _is_of_family):
            for arm in (arm for arm in siblings if _effort(arm) == effort):
                if any(matches(each, model) for each in _model_names(state, arm)):
                    return state.known_arm(arm)
    return None


def could_have_run(state: State, arm: str, logged: str) -> bool:
    """Whether launching the arm could have left a log with this HARNESS:MODEL, whatever its effort."""
    providers = {_provider(arm), _provider(logged)} - {None}
    model = split_effort(split_arm(logged)[1] or "")[0]
    is_alike = split_arm(arm)[0] == harness_of(logged) and len(providers) < 2
    return is_alike and any(answers_to(each, model) for each in _model_names(state, arm))


def _is_of_family(asked: str, served: str) -> bool:
    """`opus` takes claude-opus-4-7. A name such as `auto` may run any model, so it takes none."""
    return answers_to(asked, served) and not answers_to(asked, "")


def _provider(arm: str) -> str | None:
    return provider_of(split_arm(arm)[1] or "")


def _effort(arm: str) -> str | None:
    return split_effort(split_arm(arm)[1] or "")[1]


def _model_names(state: State, arm: str) -> tuple[str, str]:
    """Return the model's name as the arm spells it, and as it is passed to the harness."""
    model = split_arm(arm)[1] or ""
    return split_effort(model)[0], launch_entry(state.settings.harnesses, arm).model_name(model)
