"""Keeps the pooled model between picks, with what it derives from the settings."""

from functools import cached_property

from selector.config.settings import Settings
from selector.model.calibration import Calibration
from selector.model.state import REFIT, State
from selector.policies.costs.guesses import cost_guesses, with_logged_costs
from selector.policies.pooled.calibration import calibrate
from selector.policies.pooled.hints import Hint, hint_of
from selector.policies.pooled.model import PooledModel


class _Derived:
    """What depends only on the settings and the arms' names."""

    def __init__(self, settings: Settings, arms: list[str]) -> None:
        self.settings, self.arms = settings, arms

    @cached_property
    def hint(self) -> Hint | None:
        return hint_of(self.settings, self.arms)

    @cached_property
    def cost_guesses(self) -> dict[str, float]:
        return cost_guesses(self.settings, self.arms)


class ModelCache:
    def __init__(self) -> None:
        self._derived: _Derived | None = None
        self._model: tuple[PooledModel, _Derived, Calibration | None, int] | None = None

    def model(self, state: State) -> PooledModel:
        """Return the model under the recorded calibration, or under a fresh one until one is recorded."""
        derived, recorded, arrivals = self._derive(state), state.calibration, len(state.arrivals)
        last = self._model
        if last is None or last[1] is not derived or last[2] is not recorded or last[3] != arrivals:
            calibration = self.calibrate(state) if recorded is None or recorded.is_outdated else recorded
            last = self._model = PooledModel(state, calibration, derived.hint), derived, recorded, arrivals
        return last[0]

    def hint(self, state: State) -> Hint | None:
        return self._derive(state).hint

    def calibrate(self, state: State) -> Calibration:
        """Fit the hyperparameters. List prices are slow to load, so a routine fit keeps the last one's guesses."""
        derived, last = self._derive(state), state.calibration
        is_routine = last and not last.is_outdated and state.unfitted < REFIT
        guesses = last.costs.guesses if last and is_routine else with_logged_costs(state, derived.cost_guesses)
        return calibrate(state, derived.hint, guesses)

    def _derive(self, state: State) -> _Derived:
        last = self._derived
        if last is None or last.settings is not state.settings or last.arms != list(state.arms):
            last = self._derived = _Derived(state.settings, list(state.arms))
        return last
