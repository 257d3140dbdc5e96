"""Serves the page for teaching from a browser."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.tools.web")


if __name__ == "__main__":
    main()
