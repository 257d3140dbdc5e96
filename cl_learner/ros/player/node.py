"""Plays a stream to the learner, tests it after each session, and writes the report."""

from dataclasses import replace
from pathlib import Path

from rclpy.node import Node
from rich.progress import Progress as ProgressBar

from cl_learner.errors import StreamError
from cl_learner.evaluation import Progress, Row, RunResult, evaluate
from cl_learner.evaluation.report import check_report_folder, write_report
from cl_learner.ros.options import CameraOptions, PlayerOptions
from cl_learner.ros.parameters import read_options
from cl_learner.ros.player.remote import Interrupted, RemoteLearner
from cl_learner.ros.tools.camera import play
from cl_learner.streams import Stream, StreamOptions, check_stream, open_stream
from cl_learner.streams.bags import UnlabelledBagError
from cl_learner.streams.summary import describe, score_warnings


def run() -> int:
    node = Node("bag_player")
    options = read_options(node, PlayerOptions)
    if not options.bag:
        raise StreamError("give the parameter bag:=PATH")
    check_report_folder(Path(options.out).expanduser())
    topics = StreamOptions(
        image_topic=options.image_topic or None, label_topic=options.label_topic or None
    )
    try:
        stream = open_stream(options.bag, topics)
    except UnlabelledBagError:
        node.get_logger().warning("The bag has no labels, so it is played as a camera, unscored.")
        camera = CameraOptions(
            source=options.bag, rate=options.rate, loop=False, image_topic=options.image_topic
        )
        return play(node, camera, wait_for_subscriber=True)
    print(*describe(stream), sep="\n", flush=True)
    stream = replace(stream, notes=[*stream.notes, *score_warnings(stream)])
    check_stream(stream)
    try:
        result = _score(node, stream, options)
    except Interrupted:
        return 0
    page = write_report([Row(result.settings["strategy"], [result])], Path(options.out))
    print("\n".join([*_summary(result), f"Report: {page}"]), flush=True)
    return 0 if result.valid else 1


def _score(node: Node, stream: Stream, options: PlayerOptions) -> RunResult:
    learner = RemoteLearner(node, options.learner, options.rate, options.patience)
    node.get_logger().info(f"Waiting for {options.learner}, to play {stream.name}.")
    settings = learner.connect()
    with ProgressBar(transient=True) as bar:
        task = bar.add_task("starting")

        def show(progress: Progress) -> None:
            bar.update(
                task, completed=progress.done, total=progress.total, description=progress.activity
            )

        def announce(result: RunResult) -> None:
            print(_session_line(len(result.sessions), len(stream.sessions), result), flush=True)

        result = evaluate(learner, stream, settings.experience_size, show, on_session=announce)
    result.settings = settings.model_dump(mode="json")
    result.problems += learner.problems()
    return result


def _session_line(done: int, total: int, result: RunResult) -> str:
    """Under launch there is no terminal for the live bar, so each line draws its own."""
    filled = 20 * done // total
    score = "taught" if result.final_accuracy is None else f"accuracy {result.final_accuracy:.1f}%"
    return f"[{'#' * filled}{'.' * (20 - filled)}] session {done}/{total}: {score}"


def _summary(result: RunResult) -> list[str]:
    lines = list(result.notes)
    if result.amca is None:
        lines.append("The stream has no test set, so there is no score.")
    else:
        per_class = result.sessions[-1].per_class
        lines += [f"{accuracy:7.1f}%  {label}" for label, accuracy in per_class.items()]
        lines.append(f"AMCA {result.amca:.1f}%, top-1 {result.top1:.1f}%")
        lines.append(
            f"Right and known {result.right_and_known:.1f}%, "
            f"wrong and known {result.wrong_and_known:.1f}%, unknown {result.known_rejected:.1f}%"
        )
    return lines + [f"INVALID: {problem}" for problem in result.problems]
