"""The order of records, followed by a walker that knows only what the bytes mean."""

import numpy as np
import pytest

from flashforest.layouts.packed.stream import NodeRecord, headed, stream

ALWAYS = bytes(3)


def random_tree(random, splits, shared):
    """Children come before their parents. Each test is its node's number plus one."""
    loose, nodes = [~int(leaf) for leaf in random.integers(50, size=splits + 1)], []
    for number in range(splits):
        near, far = (loose.pop(random.integers(len(loose))) for _ in range(2))
        if far < 0 < number and random.random() < shared:
            far = int(random.integers(number))
        nodes.append(NodeRecord((number + 1).to_bytes(3, "big"), near, far))
        loose.append(number)
    return nodes


def laid_out(nodes):
    return stream([len(nodes) - 1], nodes, lambda leaf: headed(leaf, 2, leaf=True), ALWAYS)


def longest_path(records, nodes):
    """It also checks that each record leads to the records of its node's children."""
    data, width, references, lengths = records.data, records.step_bytes, {}, {}
    for at in reversed(records.starts):
        if data[at] & 0x80:
            references[at], lengths[at] = ~data[at + 1], 0
            continue
        number = int.from_bytes(data[at : at + 3], "big") - 1
        far = at + records.unit * int.from_bytes(data[at + 3 : at + 3 + width], "little")
        children = (far,) if number < 0 else (at + 3 + width, far)
        assert number < 0 or tuple(references[each] for each in children) == nodes[number][1:]
        references[at] = references[far] if number < 0 else number
        lengths[at] = 1 + max(lengths[each] for each in children)
    assert references[records.roots[0]] == len(nodes) - 1
    assert all(references[at] == each for each, at in records.places[0].items())
    return lengths[records.roots[0]]


@pytest.mark.parametrize("shared", [0, 0.3])
@pytest.mark.parametrize("splits", [1, 30, 110, 170, 260, 500, 3000])
def test_every_step_leads_to_its_child_within_the_bound(splits, shared):
    for seed in range(5):
        nodes = random_tree(np.random.default_rng(seed), splits, shared)
        records = laid_out(nodes)
        assert longest_path(records, nodes) <= records.most_nodes_visited


def test_one_byte_of_step_serves_a_tree_of_over_twice_its_reach():
    records = laid_out(random_tree(np.random.default_rng(0), 110, 0))
    assert (records.step_bytes, records.unit) == (1, 1)
    assert len(records.data) > 2 * 255
