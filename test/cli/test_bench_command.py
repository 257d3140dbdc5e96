import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import typer
from typer.testing import CliRunner

from cl_learner.cli.bench import bench
from cl_learner.errors import DamagedError, SettingsError, StorageError, StreamError
from cl_learner.evaluation import comparison, report
from cl_learner.evaluation.comparison import plan_rows


@pytest.fixture
def world(monkeypatch):
    """Swaps the Learner for a nearest-colour one, which counts its sessions and can be stopped."""
    world = SimpleNamespace(sessions=0, stop_at=None)

    class Colours:
        def __init__(self, **settings):
            self.colours = {}
            self.strategy = SimpleNamespace(state_bytes=lambda *more: 0)

        def learn(self, images, labels):
            self.colours |= {b: a.mean() for a, b in zip(images, labels, strict=True)}

        def end_session(self):
            world.sessions += 1
            if world.sessions == world.stop_at:
                raise KeyboardInterrupt

        def predict(self, images):
            known = self.colours
            labels = (min(known, key=lambda name: abs(known[name] - i.mean())) for i in images)
            return [SimpleNamespace(label=name, score=1, novelty=0, known=True) for name in labels]

        def save(self, path):
            path.write_text(json.dumps(self.colours))

        @classmethod
        def load(cls, path, **settings):
            if not path.exists():
                raise DamagedError(f"{path} is gone")
            learner = cls()
            learner.colours = json.loads(path.read_text())
            return learner

    monkeypatch.setattr(comparison, "Learner", Colours)
    monkeypatch.setattr(report, "_render", lambda *_: "")
    return world


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, label in enumerate(["[red]", "b", "c"]):
        folder = Path(f"data/session_{index}/{label}")
        folder.mkdir(parents=True)
        for frame in range(4):
            PIL.Image.fromarray(np.full((8, 8), 80 * index, np.uint8)).save(folder / f"{frame}.png")


def run(*arguments):
    app = typer.Typer()
    app.command()(bench)
    return CliRunner().invoke(app, ["data", "--out", "out", *arguments], catch_exceptions=False)


def results():
    return json.loads(Path("out/results.json").read_text())


def test_rows_and_seeds_and_holding_out(world):
    output = run("--strategy", "ncm,slda", "--seed", "1, 2", "--seed", "5").output
    assert "has no test set" in output and "66.7 ± 0.0" in output
    rows = {row["name"]: [one["seed"] for one in row["runs"]] for row in results()["rows"]}
    assert rows == {"ncm": [1, 2, 5], "slda": [1, 2, 5]}
    assert (results()["final_accuracy"], results()["stream"]) == (100, "data (held out)")


def test_the_console_shows_what_the_robot_would_say(world):
    table = run().output.partition("What the robot would say")[2]
    (line,) = (line for line in table.splitlines() if "analytic" in line)
    assert [cell.strip() for cell in line.split("│")[3:6]] == ["100.0", "0.0", "0.0"]
    assert (results()["right_and_known"], results()["wrong_and_known"]) == (100, 0)


@pytest.mark.parametrize(("snapshot_lost", "sessions"), [(False, 1), (True, 3)])
def test_an_interrupted_run_goes_on_from_its_last_session(world, snapshot_lost, sessions):
    world.stop_at = 3
    assert run().exit_code != 0
    (snapshot,) = Path("out").rglob("*.snapshot")
    if snapshot_lost:
        snapshot.unlink()
    assert run().exit_code == 0
    assert world.sessions == 3 + sessions
    assert results()["amca"] == pytest.approx(200 / 3)
    assert not list(Path("out").rglob("*.snapshot"))


def test_only_the_same_run_is_reused(world):
    def sessions_played(*arguments):
        before = world.sessions
        run(*arguments)
        return world.sessions - before

    assert [sessions_played(), sessions_played(), sessions_played("--fresh")] == [3, 0, 3]
    assert sessions_played("--set", "experience_size=2") == 3
    PIL.Image.new("L", (8, 8), 1).save("data/session_1/b/0.png")
    assert sessions_played() == 3


def test_bad_input_stops_it_before_any_training(world):
    with pytest.raises(SettingsError, match="whole numbers"):
        run("--seed", "x")
    with pytest.raises(SettingsError, match="strategy"):
        run("--strategy", "ncm,nope")
    Path("data/session_2/c/1.png").write_bytes(b"")
    with pytest.raises(StreamError, match=r"1\.png"):
        run()
    assert world.sessions == 0


def test_options_override_a_config():
    for name in ("one", "two"):
        Path(f"{name}.yaml").write_text("strategy: ncm\nseed: 4\nexperience_size: 3\n")
    rows = plan_rows(["one.yaml", "two.yaml"])
    assert list(rows) == ["one", "two"] and rows["two"][0].seed == 4
    ((name, (settings,)),) = plan_rows(["one.yaml"], ["slda"], {"experience_size": 7}, [0]).items()
    assert name == "one (slda)"
    assert (settings.strategy, settings.experience_size, settings.seed) == ("slda", 7, 0)


@pytest.mark.parametrize("name", ["results.csv", "results.json", "per_class.csv", "report.html"])
def test_a_users_own_file_is_never_overwritten(world, name):
    Path("out").mkdir()
    Path("out", name).write_text("epoch,loss\n1,0.5\n")
    with pytest.raises(StorageError, match=f"{name} is not from an earlier report"):
        run()
    assert world.sessions == 0 and Path("out", name).read_text() == "epoch,loss\n1,0.5\n"


def test_after_an_upgrade_it_runs_again(world, monkeypatch):
    run()
    monkeypatch.setattr("cl_learner.evaluation.comparison._code_digest", lambda: "another release")
    run()
    assert world.sessions == 6


def test_it_begins_with_what_it_read_and_warns_of_one_class(world):
    for session in (1, 2):
        shutil.rmtree(f"data/session_{session}")
    first, second, *rest = run().output.splitlines()
    assert (
        first == "Read data as a folder of classes: 4 pictures of 1 class to teach, in 1 session."
    )
    assert second == "Classes: [red] 4."
    assert "over one class" in "".join(rest) and "over one class" in results()["notes"][-1]
