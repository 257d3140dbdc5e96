"""A camera node for a webcam, a video, a folder or a bag."""

from cl_learner.ros.runner import run


def main() -> None:
    run("cl_learner.ros.tools.camera")


if __name__ == "__main__":
    main()
