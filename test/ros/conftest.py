import pytest


@pytest.fixture
def graph(tmp_path):
    from harness.graph import Graph, start_ros

    start_ros()
    with Graph(tmp_path) as graph:
        yield graph


@pytest.fixture
def running(graph, tiny):
    """A tiny learner with a reliable camera; its process is `running.learner`."""
    from harness.tiny import THINGS, pictures

    graph.plug_camera()
    graph.learner = graph.start_learner(**tiny())
    graph.await_camera(pictures(THINGS[0], 1)[0])
    return graph
