"""How well a class is recognised, from what became of its takes when they were left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cl_learner.review.left_out import LeftOutTake
from cl_learner.review.take_warnings import TakeWarning, warnings_about

_CONFUSIONS_SAID = 3


@dataclass(frozen=True)
class ClassHealth:
    """One class, with each of its takes left out in turn. Every take counts the same."""

    label: str
    takes: int
    summary: str
    """All of it in plain words, or why nothing can be told."""
    warnings: list[TakeWarning]
    recognised: float | None = None
    """The share of left-out frames that are named rightly and known. None if it cannot be told."""
    unknown: float | None = None
    """The share that are called unknown."""
    confused_with: dict[str, float] = field(default_factory=dict)
    """The share that each other class gets, the largest first."""


def class_health(
    label: str, takes: int, trials: Sequence[LeftOutTake], has_features: bool
) -> ClassHealth:
    warnings = [warning for trial in trials for warning in warnings_about(trial)]
    if not (telling := [trial for trial in trials if trial.class_remains]):
        return ClassHealth(label, takes, _why_untold(takes, has_features), warnings)
    shares: defaultdict[str, float] = defaultdict(float)
    for trial in telling:
        for name, share in trial.shares.items():
            shares[name] += share / len(telling)
    unknown = max(0.0, 1 - sum(shares.values()))
    recognised = min(1.0, shares.pop(label, 0.0))
    confused = dict(sorted(shares.items(), key=lambda each: -each[1]))
    summary = _summary(recognised, unknown, confused)
    return ClassHealth(label, takes, summary, warnings, recognised, unknown, confused)


def _why_untold(takes: int, has_features: bool) -> str:
    if not has_features:
        return "A fine-tuned network cannot leave a take out. Test it with cl-learner score."
    if takes > 1:
        return "Too little is kept of its takes to tell. Teach it again."
    return "One take is too few to tell. Teach it again, in another place or light."


def _summary(recognised: float, unknown: float, confused: dict[str, float]) -> str:
    parts = [f"Recognised in {recognised:.0%} of frames that were left out"]
    if worst := [f"{name} in {share:.0%}" for name, share in confused.items() if share >= 0.005]:
        parts.append(f"taken for {', '.join(worst[:_CONFUSIONS_SAID])}")
    if unknown >= 0.005:
        parts.append(f"called unknown in {unknown:.0%}")
    return "; ".join(parts) + "."
