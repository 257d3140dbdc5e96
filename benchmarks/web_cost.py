"""What the web page and a check of health cost, behind a 30 Hz, 640 x 480 camera.

python benchmarks/web_cost.py [--seconds N]

The camera and the viewer share the machine's cores. The viewer draws nothing.
"""

import asyncio
import multiprocessing
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil
import typer
from node_speed import Camera

from harness.graph import Graph, Process, start_ros
from harness.tiny import THINGS, pictures

PAUSES = {"A page is open": 0.0, "A page that takes a frame every 10 s": 10.0}


def watch(link: str, pause: float) -> None:
    async def ask_for_ever() -> None:
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{link}api/live") as live,
        ):
            while True:
                await live.send_str("next")
                await asyncio.sleep(pause)
                await live.receive()

    asyncio.run(ask_for_ever())


def measure(title: str, camera: Camera, seconds: int, nodes: dict[str, Process]) -> None:
    processes = {name: psutil.Process(each.popen.pid) for name, each in nodes.items()}
    for process in processes.values():
        process.cpu_percent()
    camera.play(THINGS[:4], seconds, labelled=False)
    loads = [f"{name} {each.cpu_percent():.1f}%" for name, each in processes.items()]
    camera.report(title, seconds)
    print(f"  of one core: {', '.join(loads)}")


def main(seconds: int = 20) -> None:
    start_ros()
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        camera = Camera(graph)
        graph.plug_camera()
        nodes = {"learner": graph.start_learner()}
        graph.await_camera(pictures(THINGS[0], 1)[0])
        for seed in range(5):
            for thing in THINGS[:4]:
                graph.teach(thing, pictures(thing, 20, seed))
        measure("No web node", camera, seconds, nodes)
        nodes["web"] = graph.start_web()
        measure("No page is open", camera, seconds, nodes)
        for title, pause in PAUSES.items():
            spawn = multiprocessing.get_context("spawn")
            (viewer := spawn.Process(target=watch, args=[nodes["web"].link, pause])).start()
            graph.until(lambda: graph.node.count_subscribers("learner/view"))
            measure(title, camera, seconds, nodes)
            viewer.kill()
            graph.until(lambda: not graph.node.count_subscribers("learner/view"))
        print(f"The web node's peak memory: {nodes['web'].peak_mb} MB")
        start = time.monotonic()
        takes = sum(each.takes for each in graph.call("check_health").classes)
        print(f"Health of {takes} takes: {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    typer.run(main)
