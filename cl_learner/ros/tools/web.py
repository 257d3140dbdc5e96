"""The web node: ROS spins on this thread, and the page's server runs on another."""

import secrets

from rclpy.node import Node

from cl_learner.ros.client import LearnerClient, map_client
from cl_learner.ros.options import WebOptions
from cl_learner.ros.parameters import declare, given_values
from cl_learner.ros.runner import spin
from cl_learner.web.links import invitation
from cl_learner.web.server import serving

_PATIENCE, _MAP_PATIENCE = 5.0, 2.0
_IDLE_SECONDS = 0.5


def run() -> int:
    node = Node("web")
    options = WebOptions(**given_values(node, WebOptions))
    # The token stays out of the parameters and of /rosout, which the whole graph can read.
    declare(node, options.changed({"token": ""}))
    client = LearnerClient(node, options.learner, _PATIENCE)
    token = options.token or secrets.token_urlsafe(16)
    objects = map_client(node, options.learner, _MAP_PATIENCE)
    with serving(client, objects, options.host, options.port, token) as links:
        print(invitation(links), flush=True)
        spin(node, poll_seconds=_IDLE_SECONDS)
    return 0
