"""A terminal front end for teaching."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.tools.console")


if __name__ == "__main__":
    main()
