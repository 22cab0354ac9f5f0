"""Pick the (harness, model) for each coding-agent session, and learn from the grades.

The names in `__all__` are the public Python API: `Selector`, `AsyncSelector` and `solve`, their errors, and the records
they return. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selector.base.errors import (
    Conflict,
    Denied,
    NotFound,
    Refused,
    SelectorError,
    StorageFailed,
    TaskSettled,
    TryLater,
)

if TYPE_CHECKING:
    from selector.client.async_selector import AsyncSelector
    from selector.client.selector import Selector
    from selector.config.decay import Decay
    from selector.config.ladder import LadderSettings
    from selector.config.settings import Limit
    from selector.health.exploration import Need
    from selector.model.findings import Finding
    from selector.model.plans import LadderPlan, LadderStep
    from selector.model.posteriors import ArmBelief, Posterior, PublishedHint, Shift
    from selector.operations.amend import Amended
    from selector.operations.audit import AuditReport, KeptReport, Reports, SilencedFinding
    from selector.operations.descriptions import LogEntry
    from selector.operations.drops import ChangeView
    from selector.operations.endings import Receipt
    from selector.operations.explain import ArmStory, Explanation, SessionStory
    from selector.operations.log import EventLog
    from selector.operations.messages import Changed
    from selector.operations.plateau import Plateau
    from selector.operations.published import Coverage, MatchView
    from selector.operations.rebuild import Replayed
    from selector.operations.rests import PoolView, QuotaView, RestView
    from selector.operations.select import Decision
    from selector.operations.status import ArmView, ContextView, FrontierPoint, MetricView, Status
    from selector.operations.summary.records import (
        Advice,
        Amount,
        ArmChange,
        Dollars,
        Saving,
        Share,
        Summary,
        SummaryLine,
        Totals,
    )
    from selector.operations.tasks import AttemptView, LadderView, TaskView
    from selector.runner.solve import solve
    from selector.runner.task_results import AttemptResult, TaskResult
    from selector.selection.budget import BudgetView

__version__ = "0.1.0"
__all__ = [
    "Advice",
    "Amended",
    "Amount",
    "ArmBelief",
    "ArmChange",
    "ArmStory",
    "ArmView",
    "AsyncSelector",
    "AttemptResult",
    "AttemptView",
    "AuditReport",
    "BudgetView",
    "ChangeView",
    "Changed",
    "Conflict",
    "ContextView",
    "Coverage",
    "Decay",
    "Decision",
    "Denied",
    "Dollars",
    "EventLog",
    "Explanation",
    "Finding",
    "FrontierPoint",
    "KeptReport",
    "LadderPlan",
    "LadderSettings",
    "LadderStep",
    "LadderView",
    "Limit",
    "LogEntry",
    "MatchView",
    "MetricView",
    "Need",
    "NotFound",
    "Plateau",
    "PoolView",
    "Posterior",
    "PublishedHint",
    "QuotaView",
    "Receipt",
    "Refused",
    "Replayed",
    "Reports",
    "RestView",
    "Saving",
    "Selector",
    "SelectorError",
    "SessionStory",
    "Share",
    "Shift",
    "SilencedFinding",
    "Status",
    "StorageFailed",
    "Summary",
    "SummaryLine",
    "TaskResult",
    "TaskSettled",
    "TaskView",
    "Totals",
    "TryLater",
    "solve",
]

# These are imported on first use, because the command line imports this package and must start quickly.
_LAZY_EXPORTS = {
    "client.async_selector": ("AsyncSelector",),
    "client.selector": ("Selector",),
    "config.decay": ("Decay",),
    "config.ladder": ("LadderSettings",),
    "config.settings": ("Limit",),
    "health.exploration": ("Need",),
    "model.findings": ("Finding",),
    "model.plans": ("LadderPlan", "LadderStep"),
    "model.posteriors": ("ArmBelief", "Posterior", "PublishedHint", "Shift"),
    "operations.summary.records": (
        "Advice",
        "ArmChange",
        "Dollars",
        "Amount",
        "Saving",
        "Share",
        "Summary",
        "SummaryLine",
        "Totals",
    ),
    "operations.amend": ("Amended",),
    "operations.audit": ("AuditReport", "KeptReport", "Reports", "SilencedFinding"),
    "operations.descriptions": ("LogEntry",),
    "operations.drops": ("ChangeView",),
    "operations.endings": ("Receipt",),
    "operations.explain": ("ArmStory", "Explanation", "SessionStory"),
    "operations.log": ("EventLog",),
    "operations.messages": ("Changed",),
    "operations.plateau": ("Plateau",),
    "operations.published": ("Coverage", "MatchView"),
    "operations.rebuild": ("Replayed",),
    "operations.rests": ("PoolView", "QuotaView", "RestView"),
    "operations.select": ("Decision",),
    "operations.status": ("ArmView", "ContextView", "FrontierPoint", "MetricView", "Status"),
    "operations.tasks": ("AttemptView", "LadderView", "TaskView"),
    "runner.solve": ("solve",),
    "runner.task_results": ("AttemptResult", "TaskResult"),
    "selection.budget": ("BudgetView",),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY_EXPORTS.items():
        if name in names:
            return getattr(import_module(f"selector.{module}"), name)
    raise AttributeError(f"module 'selector' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
