import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cl_learner import Learner
from harness.cli import assignments, photos, run
from harness.compare import contents, teach
from harness.rig import Rig
from harness.tiny import RELEASED, THINGS, pictures


def test_teach_add_merge_predict_and_inspect(tiny, tmp_path):
    a, b, both = tmp_path / "a", tmp_path / "b", tmp_path / "both"
    run("teach", photos(tmp_path / "one", THINGS[0]), "--snapshot", a, *assignments(tiny()))
    run("teach", photos(tmp_path / "two", THINGS[1]), "--snapshot", a)
    run("teach", photos(tmp_path / "three", THINGS[2]), "--snapshot", b, *assignments(tiny()))
    run("merge", a, b, a, "--out", both)
    assert Learner.load(both).classes == dict.fromkeys(THINGS[:3], 8)
    lines = run("predict", both, tmp_path / "three", tmp_path / "one" / THINGS[0] / "0.JPG")
    assert [line.split("\t")[1] for line in lines.splitlines()] == [THINGS[2]] * 8 + [THINGS[0]]
    report = run("inspect", both, "--sheet", tmp_path / "sheet.png")
    assert all(part in report for part in ("8  red ring", "image_size: 32", "16 stored pictures"))


def test_predict_does_not_print_certainty_for_what_was_never_taught(tmp_path):
    run("teach", photos(tmp_path / "taught", THINGS[0]), "--snapshot", tmp_path / "file")
    lines = run("predict", tmp_path / "file", photos(tmp_path / "new", "black burst")).splitlines()
    assert len(lines) == 8
    for _, _, confidence, verdict in (line.split("\t") for line in lines):
        assert verdict == "unknown" and float(confidence) < 0.5


def test_the_contact_sheet_shows_stored_pictures(tiny, tmp_path):
    folder = photos(tmp_path / "photos", *THINGS[:2])
    run("teach", folder, "--snapshot", tmp_path / "file", *assignments(tiny("cwr")))
    assert "32 stored" in run("inspect", tmp_path / "file", "--sheet", tmp_path / "sheet.png")
    assert np.asarray(Image.open(tmp_path / "sheet.png"))[30:90, :500].std() > 20


def test_erase_removes_all_that_a_node_stored_and_nothing_else(tiny, tmp_path):
    with Rig(tmp_path, tiny()) as rig:
        rig.teach("mug", pictures(THINGS[0], 3))
        rig.save("").result(60)
        rig.reset().result(60)
    (tmp_path / "notes.txt").touch()
    run("erase", tmp_path, "--yes")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def cl_learner(*words, limit_mb=2000):
    capped = ["sh", "-c", f'ulimit -d {limit_mb * 1024}; exec "$@"', "sh", sys.executable]
    command = [*capped, "-m", "cl_learner.cli.main", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["inspect", "absent"], "No such file"), (["bench", "synthetic", "--set", "sed=1"], "seed")],
)
def test_bad_input_gives_one_line_and_a_failure(words, cause, tmp_path):
    done = cl_learner(*words, *(["--out", tmp_path] if "bench" in words else []))
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr


def test_input_past_a_limit_is_refused_under_a_memory_cap(tiny, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(50 << 30)
    assert "max_snapshot_mb" in cl_learner("inspect", tmp_path / "huge").stderr
    Learner(**tiny()).save(tmp_path / "file")
    Image.new("1", (30_000, 30_000)).save(tmp_path / "bomb.png")
    assert "limit" in cl_learner("predict", tmp_path / "file", tmp_path / "bomb.png").stderr


def test_erase_lists_its_own_files_first_and_takes_no_other(tiny, tmp_path):
    shutil.copytree(RELEASED / "folders/analytic", tmp_path, dirs_exist_ok=True)
    Rig(tmp_path, {"weights": tiny()["weights"]}).close(60)
    ours = set(contents(tmp_path))
    shutil.copy(tiny()["weights"], tmp_path / "weights.safetensors")
    for name in ("autosave/notes.odt", "autosave/analytic/notes.odt", "empty.safetensors"):
        (tmp_path / name).touch()
    before = set(contents(tmp_path))
    asked = run("erase", tmp_path, typed="n\n", status=1)
    assert set(map(Path, asked.partition("Erase these")[0].splitlines())) == ours
    assert set(contents(tmp_path)) == before
    run("erase", tmp_path, typed="y\n")
    assert set(contents(tmp_path)) == before - ours


def test_commands_that_teach_one_file_at_once_all_count(tiny, tmp_path):
    file, teachers = tmp_path / "out" / "file", []
    for number, thing in enumerate(THINGS[:3]):
        words = ["teach", photos(tmp_path / str(number), thing), "--snapshot", file]
        command = [sys.executable, "-m", "cl_learner.cli.main", *words, *assignments(tiny())]
        teachers.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    assert [teacher.wait() for teacher in teachers] == [0, 0, 0]
    assert Learner.load(file).classes == dict.fromkeys(THINGS[:3], 8)
    assert list(file.parent.iterdir()) == [file]


def test_merge_takes_pictures_when_asked_and_never_drops_those_of_its_output(new, tmp_path):
    def kept(name):
        return {take.label for take in Learner.load(tmp_path / name).history if take.pictures}

    a, b = tmp_path / "a", tmp_path / "b"
    for path, thing in ((a, THINGS[0]), (b, THINGS[1])):
        teach(learner := new(), thing)
        learner.save(path)
    run("merge", a, b, "--out", tmp_path / "both", "--pictures")
    assert f"pictures in {a} were left out" in run("merge", a, b, "--out", b)
    assert (kept("both"), kept("b")) == (set(THINGS[:2]), {THINGS[1]})


@pytest.mark.parametrize(("strategy", "said"), [("analytic", "\n8 of"), ("cwr", "At least 8 of")])
def test_teach_says_what_it_read_and_what_it_had_been_taught_before(tiny, tmp_path, strategy, said):
    options = ["--snapshot", tmp_path / "s.safetensors", *assignments(tiny(strategy))]
    first = run("teach", photos(tmp_path / "one", THINGS[0]), *options)
    assert first.startswith("Read one as a folder of classes: 8 pictures of 1 class to teach")
    assert "already taught" not in first
    again = run("teach", photos(tmp_path / "two", *THINGS[:2]), *options)
    assert f"{said} these pictures were already taught ({THINGS[0]} 8)" in again
