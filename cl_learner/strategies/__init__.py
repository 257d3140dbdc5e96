"""Learning methods, found by name. Each is imported on demand, as torch is slow to load."""

from pkgutil import resolve_name

from cl_learner.strategies.base import Strategy

_STRATEGIES = {
    "analytic": "additive.analytic:Analytic",
    "ncm": "additive.baselines:NearestClassMean",
    "slda": "additive.baselines:StreamingLda",
    "cwr": "gradient.cwr:Cwr",
    "replay": "gradient.replay:Replay",
    "bocl": "gradient.bocl:Bocl",
    "naive": "gradient.finetune:Naive",
    "cumulative": "gradient.finetune:Cumulative",
}


def strategy_class(name: str) -> type[Strategy]:
    return resolve_name(f"{__name__}.{_STRATEGIES[name]}")
