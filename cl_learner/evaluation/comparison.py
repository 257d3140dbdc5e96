"""The runs that a comparison consists of. Each keeps its progress on disk, to be resumed."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cl_learner.disk import write_atomically
from cl_learner.errors import IncompatibleError, StorageError
from cl_learner.evaluation.results import RunResult
from cl_learner.evaluation.run import Progress, evaluate
from cl_learner.learner import Learner
from cl_learner.settings import Settings, read_config, resolve
from cl_learner.streams.stream import Stream


def plan_rows(
    configs: Sequence[str] = (),
    strategies: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = (),
) -> dict[str, list[Settings]]:
    """Return a row for each config with each strategy, holding the settings of each seed.

    `overrides` win over a config, and `strategies` and `seeds` over both.
    """
    rows = {}
    for title, values in _read_configs(configs).items():
        for strategy in _choices("strategy", strategies):
            chosen = {**values, **(overrides or {}), **strategy}
            runs = [resolve(**{**chosen, **seed}) for seed in _choices("seed", seeds)]
            name = runs[0].strategy
            rows[f"{title} ({name})" if title and strategy else title or name] = runs
    return rows


def _read_configs(configs: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Name each by its file's stem, or by its whole path where two stems are the same."""
    stems = {config: Path(config).stem for config in configs}
    distinct = len(set(stems.values())) == len(stems)
    named = {stem if distinct else config: read_config(config) for config, stem in stems.items()}
    return named or {"": {}}


def _choices(name: str, values: Sequence[object]) -> list[dict[str, object]]:
    return [{name: value} for value in dict.fromkeys(values)] or [{}]


_LIBRARIES = ("numpy", "timm", "torch")
_NO_SIZE_LIMIT = {"max_snapshot_mb": 2**30}
"""A run needs no snapshot to finish, so one that outgrows the limit goes on without."""


class ResumableRun:
    """Its files are named by a digest of stream, settings and code, so no other run sees them."""

    def __init__(
        self, stream: Stream, stream_digest: str, settings: Settings, folder: Path
    ) -> None:
        self._stream = stream
        self._settings = settings
        self._values = settings.model_dump(mode="json")
        self._folder = folder
        identity = [
            stream.name,
            stream.notes,
            stream_digest,
            self._values,
            _code_digest(),
            _stamp(settings.weights),
            _stamp(settings.joined_weights),
        ]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self._record = folder / f"{settings.strategy}-{digest[:20]}.json"

    def kept(self) -> RunResult | None:
        """What an earlier attempt got through."""
        try:
            return RunResult.model_validate(json.loads(self._record.read_bytes()))
        except (OSError, ValueError):
            return None

    def finish(
        self, kept: RunResult | None, on_progress: Callable[[Progress], None] | None = None
    ) -> RunResult:
        """Play the sessions that `kept` lacks: all of them, if it is None."""
        result = kept
        if result is None or len(result.sessions) < len(self._stream.sessions):
            result = self._play(kept, on_progress)
        self._remove_snapshots()
        return result

    def _play(
        self, kept: RunResult | None, on_progress: Callable[[Progress], None] | None
    ) -> RunResult:
        restored = self._restore(len(kept.sessions)) if kept else None
        values: dict[str, Any] = self._values | _NO_SIZE_LIMIT
        learner = Learner(**values) if restored is None else restored
        start = RunResult(
            stream=self._stream.name, notes=list(self._stream.notes), settings=self._values
        )
        if restored is None:
            self._write(start)  # A folder that cannot be written shows now, not after a session.
        return evaluate(
            learner,
            self._stream,
            self._settings.experience_size,
            on_progress,
            on_session=lambda result: self._checkpoint(learner, result),
            resume=start if restored is None else kept,
        )

    def _restore(self, sessions: int) -> Learner | None:
        try:
            return Learner.load(self._snapshot(sessions), **self._values | _NO_SIZE_LIMIT)
        except (StorageError, IncompatibleError):
            return None  # Starting again costs only time.

    def _checkpoint(self, learner: Learner, result: RunResult) -> None:
        # In this order, an interruption at any point leaves a record together with its snapshot.
        snapshot = self._snapshot(len(result.sessions))
        fits = learner.strategy.state_bytes(0, 0) <= self._settings.max_snapshot_mb << 20
        if fits and len(result.sessions) < len(self._stream.sessions):
            learner.save(snapshot)
        self._write(result)
        self._remove_snapshots(but=snapshot)

    def _write(self, result: RunResult) -> None:
        write_atomically(self._record, json.dumps(result.model_dump()).encode())

    def _snapshot(self, sessions: int) -> Path:
        return self._record.with_suffix(f".{sessions}.snapshot")

    def _remove_snapshots(self, but: Path | None = None) -> None:
        for path in self._folder.glob(f"*{self._record.stem}.*.snapshot*"):
            if path != but:
                path.unlink(missing_ok=True)


@cache
def _code_digest() -> str:
    """Of this package and the libraries that compute, as an upgrade may change any score."""
    digest = hashlib.sha256(repr(list(map(version, _LIBRARIES))).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _stamp(weights: str) -> tuple[int, int] | None:
    """Tells one weights file from the next that is saved under the same name."""
    try:
        status = Path(weights).expanduser().stat() if weights else None
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status else None
