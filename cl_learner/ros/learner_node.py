"""The learner node."""

from cl_learner.ros.runner import run


def main() -> None:
    run(
        "cl_learner.ros.learner.node",
        "cl_learner.settings:Settings",
        "cl_learner.settings.node:LiveOptions",
    )


if __name__ == "__main__":
    main()
