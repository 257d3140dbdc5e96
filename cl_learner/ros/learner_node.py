"""The learner node."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.learner.node")


if __name__ == "__main__":
    main()
