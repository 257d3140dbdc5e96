"""Remembers where the learner saw each object."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.object_map.node")


if __name__ == "__main__":
    main()
