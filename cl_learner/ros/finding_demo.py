"""The first half of the demo."""

from cl_learner.ros.runner import run

if __name__ == "__main__":
    run("cl_learner.ros.tools.finding_demo")
