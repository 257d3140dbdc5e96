"""The bag player's parameters."""

from cl_learner.settings import Options, setting


class PlayerOptions(Options):
    bag: str = setting("", "A bag, or any other stream that `cl-learner bench` takes.")
    out: str = setting("results", "The folder for the report.")
    rate: float = setting(0.0, "Training frames a second. 0 is lock step.", ge=0)
    learner: str = setting("learner", "The learner node's name.")
    patience: float = setting(300.0, "Seconds of silence after which it counts as gone.", gt=0)
    image_topic: str = setting("", "The bag's image topic, if it has several.")
    label_topic: str = setting("", "The bag's label topic, if it has several.")
