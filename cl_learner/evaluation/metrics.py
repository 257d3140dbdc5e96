"""The measures, each in percent but for the AUROC, which runs from 0 to 1."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

NO_ANSWER = ""
"""Stands for "unknown", and for a learner that knows no class yet. No label is blank."""

Confusion = dict[str, dict[str, int]]
"""True class -> predicted class -> count."""


def confusion(truths: Iterable[str], answers: Iterable[str | None]) -> Confusion:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for truth, answer in zip(truths, answers, strict=True):
        counts[truth][answer or NO_ANSWER] += 1
    return {truth: dict(row) for truth, row in counts.items()}


def class_accuracies(counts: Confusion) -> dict[str, float]:
    return {truth: 100 * row.get(truth, 0) / sum(row.values()) for truth, row in counts.items()}


def share(flags: Sequence[bool]) -> float | None:
    return 100 * fmean(flags) if flags else None


def forgetting(history: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each class's best accuracy after any session, less its accuracy after the last."""
    last = history[-1] if history else {}
    return {name: max(past.get(name, 0.0) for past in history) - last[name] for name in last}


def auroc(known: Sequence[float], unknown: Sequence[float]) -> float | None:
    """The chance that an unknown object is more novel than a known one. A tie counts half."""
    if not known or not unknown:
        return None
    ranked = np.sort(known)
    beaten = np.searchsorted(ranked, unknown, "left") + np.searchsorted(ranked, unknown, "right")
    return float(beaten.mean() / (2 * len(known)))


def calibration_error(
    scores: Sequence[float], correct: Sequence[bool], bins: int = 15
) -> float | None:
    """The expected gap between score and accuracy, over score bins of equal width."""
    if not scores:
        return None
    confidence = np.clip(scores, 0, 1)
    gaps, _ = np.histogram(confidence, bins, (0, 1), weights=confidence - np.array(correct))
    return float(100 * np.abs(gaps).sum() / len(scores))
