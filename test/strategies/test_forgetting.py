"""After thirty real lessons, a class taught early must hold as well as one taught late."""

import itertools
import random

import numpy as np
import pytest

from cl_learner import Learner

pytestmark = pytest.mark.slow

MOST_FORGOTTEN = 0.1


@pytest.fixture(scope="module")
def encoded(grocery):
    """The features of each product's lesson, and of its test photos."""
    learner = Learner("cwr")

    def by_class(samples):
        rows = learner.encode(each.load() for each in samples)
        labels = np.array([each.label for each in samples])
        return {str(label): rows[labels == label] for label in sorted(set(labels))}

    return by_class(list(itertools.chain(*grocery.sessions))), by_class(grocery.test)


def accuracies(strategy, encoded, order):
    learner, (lessons, tests) = Learner(strategy), encoded
    for label in order:
        size, rows = learner.settings.experience_size, lessons[label]
        for batch in np.split(rows, range(size, len(rows), size)):
            learner.learn_encoded(batch, [label] * len(batch), take=label)
        learner.end_session()
    said = (learner.predict_encoded(tests[label]) for label in order)
    return np.array(
        [np.mean([e.label == n for e in each]) for n, each in zip(order, said, strict=True)]
    )


def early_and_late(strategy, encoded, seed):
    """Each order is taught both ways, so the same twenty products are first and last."""
    order = random.Random(seed).sample(sorted(encoded[0]), len(encoded[0]))
    both = np.array([accuracies(strategy, encoded, each) for each in (order, order[::-1])])
    return both[:, :10].mean(), both[:, -10:].mean()


@pytest.mark.parametrize("strategy", ["cwr", "bocl"])
def test_the_first_lessons_hold_as_well_as_the_last(strategy, encoded):
    for seed in range(2):
        early, late = early_and_late(strategy, encoded, seed)
        print(f"{strategy}: taught early {early:.1%}, taught late {late:.1%}")
        assert min(early, late) > 2 / 3 and abs(late - early) < MOST_FORGOTTEN


def test_that_check_catches_a_learner_that_forgets(encoded):
    early, late = early_and_late("naive", encoded, 0)
    print(f"naive: taught early {early:.1%}, taught late {late:.1%}")
    assert late - early > MOST_FORGOTTEN
