"""The rows of each table that compare.py runs, and what is tuned for each."""

from dataclasses import dataclass, field, replace
from typing import Any

from cl_learner.settings import Recipe

Changes = dict[str, Any]
"""Settings, and perhaps a rival's `strength`."""


@dataclass(frozen=True)
class Round:
    """Held-out trials of these settings, at each value or at each times the best so far."""

    names: tuple[str, ...]
    values: tuple[float, ...]
    relative: bool = False


@dataclass(frozen=True)
class Method:
    name: str
    changes: Changes = field(default_factory=dict)
    rounds: tuple[Round, ...] = ()
    rival: str = ""
    """A key of paper_rivals.RIVALS, or `avalanche.` and a method of avalanche_rivals.py."""
    variant_of: str = ""
    """The method whose tuned settings it starts from."""
    seeds: int = 3


@dataclass(frozen=True)
class Comparison:
    stream: str
    config: str
    """Empty gives each strategy its own preset."""
    methods: list[Method]
    changes: Changes = field(default_factory=dict)


RATES = Round(("adapter_lr", "head_lr"), (0.1, 0.3, 1, 3), relative=True)
HEAD_RATE = Round(("head_lr",), (0.1, 0.3, 3, 10), relative=True)
ADAPTER_RATE = Round(("adapter_lr",), (0.1, 0.3, 3, 10), relative=True)
PLAIN = (RATES, HEAD_RATE, ADAPTER_RATE)
"""Among the rivals, every method gets three rounds of four trials."""


def ours(strategy: str, rounds: tuple[Round, ...] = (), **changes: Any) -> Method:
    return Method(strategy, {"strategy": strategy, **changes}, rounds)


def rival(name: str, key: str, *strengths: float) -> Method:
    """The first strength is where it starts."""
    if not strengths:
        return Method(name, {}, PLAIN, key)
    rounds = (RATES, Round(("strength",), strengths[1:]), HEAD_RATE)
    return Method(name, {"strength": strengths[0]}, rounds, key)


def variant(of: str, name: str, **changes: Any) -> Method:
    return Method(f"{of}, {name}", changes, variant_of=of)


def with_one_seed(methods: list[Method]) -> list[Method]:
    """For rows that take minutes each."""
    return [replace(method, seeds=1) for method in methods]


_PRESETS = [*map(ours, ("analytic", "cwr", "bocl", "replay", "naive", "cumulative", "slda", "ncm"))]
_FINE_TUNING_PRESETS = [
    Method(f"{strategy}, fine-tuning", {"strategy": strategy, "frozen_features": False})
    for strategy in ("cwr", "bocl")
]

_DISTILLATION = (1.0, 0.03, 0.1, 0.3, 3.0)
_EWC = (1.0, 10.0, 100.0, 1e3, 1e4)
# Avalanche clips SI's importances at 0.001.
_SI = (10.0, 100.0, 1e3, 1e4, 1e5)
_L2_TRANSFER = (0.001, 0.0, 0.01, 0.1, 1.0)
_SHRINKAGE = (
    Round(("shrinkage",), (0.01, 0.1, 1.0, 10.0)),
    Round(("shrinkage",), (0.2, 0.5, 2, 5), relative=True),
    Round(("shrinkage",), (0.7, 0.85, 1.2, 1.4), relative=True),
)
_FEATURES = {"normalize_contrast", "stages", "grids", "stage_weights", "pooling"}
_GAMMA = Round(("cpl_weight",), (0.1, 1.0, 10.0, 50.0))

_CWR_RIVALS = [
    ours("cwr", PLAIN),
    ours("replay", PLAIN),
    ours("naive", PLAIN),
    ours("cumulative", PLAIN, epochs=1, batch_size=10),
    ours("slda", _SHRINKAGE, **Recipe().model_dump(mode="json", include=_FEATURES)),
    rival("PRS", "prs", 0.0, -0.2, 0.2, 0.5, 1.0),
    rival("iCaRL", "icarl", *_DISTILLATION),
    rival("LwF with replay", "avalanche.lwf_replay", *_DISTILLATION),
    rival("SI with replay", "avalanche.si_replay", *_SI),
    rival("Replay by class", "avalanche.replay_balanced"),
    rival("Replay by session", "avalanche.replay"),
    rival("A-GEM", "avalanche.agem"),
    rival("LwF", "avalanche.lwf", *_DISTILLATION),
    rival("SI", "avalanche.si", *_SI),
    rival("EWC", "avalanche.ewc", *_EWC),
    rival("CWR*", "avalanche.cwr_star"),
    variant("cwr", "no replay memory", memory_size=0),
    variant("cwr", "no balanced memory", balanced_memory=False),
    variant("cwr", "no temporary memory", temporary_memory=False),
]
_CWR_FINE_TUNING = [
    ours("cwr"),
    *with_one_seed(
        [
            variant("cwr", "frozen backbone", backbone_lr=0.0),
            variant("cwr", "with flips", flip=True),
            variant("cwr", "Adam", optimizer="adam", backbone_lr=1e-4, head_lr=1e-3),
        ]
    ),
]

_BOCL_VARIANTS = [
    variant("bocl", "PLC only", cpl_weight=0.0),
    variant("bocl", "PLC without weights", cpl_weight=0.0, variance_weights=False),
    variant("bocl", "random pillars", pillar_selection="random"),
    variant("bocl", "random pillars, PLC only", pillar_selection="random", cpl_weight=0.0),
    *(
        variant(strategy, f"{sampling} tenth", sampling=sampling, sample_count=100)
        for strategy in ("bocl", "naive")
        for sampling in ("random", "hard", "misclassified")
    ),
]
_BOCL_RIVALS = [
    ours("bocl", (RATES, Round(("plc_weight",), (0.1, 1.0, 30.0, 100.0)), _GAMMA)),
    ours("naive", PLAIN),
    ours("cumulative", PLAIN, session_buffer=5000),
    rival("EEIL", "eeil", *_DISTILLATION),
    rival("Mean-IMM", "mean_imm", *_L2_TRANSFER),
    rival("Mode-IMM", "mode_imm", *_L2_TRANSFER),
    rival("A-GEM", "avalanche.agem"),
    rival("EWC", "avalanche.ewc", *_EWC),
    rival("SI", "avalanche.si", *_SI),
    *_BOCL_VARIANTS,
]
_BOCL_FINE_TUNING = [
    ours("bocl", (_GAMMA,)),
    ours("naive", (Round(("backbone_lr",), (0.002, 0.005, 0.01, 0.02)),)),
]
# The memory is the paper's heuristic for 1,000 pictures of 10 classes. A session trains at its
# end, so the size of an experience changes only the speed.
_BOCL_PROTOCOL = {"pillars": 64, "memory_size": 64, "experience_size": 100}

COMPARISONS = {
    "grocery": Comparison("grocery", "", _PRESETS + _FINE_TUNING_PRESETS),
    "signs": Comparison("signs", "", _PRESETS + with_one_seed(_FINE_TUNING_PRESETS[:1])),
    "cwr_rivals": Comparison("signs", "bench/cwr_signs_frozen", _CWR_RIVALS),
    "cwr_fine_tuning": Comparison("signs", "bench/cwr_signs", _CWR_FINE_TUNING),
    "bocl_rivals": Comparison(
        "cifar10_drift", "bench/bocl_cifar10_drift_frozen", _BOCL_RIVALS, _BOCL_PROTOCOL
    ),
    "bocl_fine_tuning": Comparison("cifar10_drift", "bench/bocl_cifar10_drift", _BOCL_FINE_TUNING),
}
