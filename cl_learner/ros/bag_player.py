"""The node that plays a stream to the learner and scores it."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.tools.player", "cl_learner.ros.options:PlayerOptions")


if __name__ == "__main__":
    main()
