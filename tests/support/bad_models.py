"""Model files that are refused or damaged: each gives a model or one line that names the cause."""

import random

import numpy as np
import pytest

from flashforest import FlashforestError, load


def refusal(source, **keys):
    """The one-line message with which `load` refuses."""
    with pytest.raises(FlashforestError) as caught:
        load(source, **keys)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def mutations(content, count, seed=0):
    """Copies of `content` that are cut, or have bytes changed, dropped or repeated."""
    generator = random.Random(seed)
    for _ in range(count):
        data = bytearray(content)
        for _ in range(generator.choice((1, 1, 1, 2, 5))):
            at = generator.randrange(len(data))
            kind = generator.random()
            if kind < 0.7:
                data[at] = generator.choice((*b"\0\1\x7f\xff-09", generator.randrange(256)))
            elif kind < 0.97:
                source = generator.randrange(len(data))
                data[at : at + generator.randrange(4)] = data[source : source + 2]
            else:
                del data[at + 1 :]
        yield bytes(data)


def model_or_message(path):
    """Whether `path` gives a forest that predicts. If not, it must give one line that names it."""
    try:
        forest = load(path)
    except FlashforestError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return False
    assert len(forest.predict(np.zeros((2, len(forest.feature_names))))) == 2
    return True


def assert_survives_damage(path, content, rounds):
    """Every cut-off copy of `content` is refused, and every mutation gives a model or a message."""
    for length in np.linspace(1, len(content) - 3, 20, dtype=int):
        path.write_bytes(content[:length])
        assert not model_or_message(path)
    for damaged in mutations(content, rounds):
        path.write_bytes(damaged)
        model_or_message(path)
