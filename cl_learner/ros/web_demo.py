"""Starts a learner, a synthetic camera and the web page, on this machine alone."""

import os
import signal
import sys
import tempfile
from contextlib import nullcontext

from cl_learner.ros.runner import running, stay_on_this_machine

_PAGE = ("host", "port", "token")


def main() -> int:
    """Takes name=value: the camera's source, the page's host and port, or the learner's own."""
    if not all("=" in argument for argument in sys.argv[1:]):
        sys.exit("Give each argument as name=value, such as source=0, host=0.0.0.0 or find=false.")
    given = dict(argument.split("=", 1) for argument in sys.argv[1:])
    page = {name: given.pop(name) for name in _PAGE if name in given}
    source = given.pop("source", "synthetic:room/display")
    finds = not given.keys() & {"strategy", "config", "keep_pictures"}
    has_pose = finds and source.startswith("synthetic:room")
    stay_on_this_machine()
    # A handler, so that the nodes are ended in order. Ctrl-C reaches them too.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print("On the page, drag a box around a shape, name it, and press Teach. Ctrl-C ends it.")
    if "snapshot_dir" not in given:
        print("Nothing is kept afterwards, unless you give snapshot_dir=FOLDER.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"snapshot_dir": folder, **({"find": True} if finds else {}), **given}
        with (
            running("learner_node", **settings) as learner,
            running("camera_node", source=source) as camera,
            running("web_node", **page) as web,
            running("object_map_node", snapshot_dir=settings["snapshot_dir"])
            if has_pose
            else nullcontext(),
        ):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
    nodes = {"learner": learner, "camera": camera, "web node": web}
    if failed := [name for name, node in nodes.items() if node.returncode > 0]:
        sys.exit(f"The {failed[0]} has ended; its reason is above.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
