"""Updatable firmware of several kinds, and the models that each should take."""

from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from flashforest.boards import find_board
from flashforest.forest import Link
from flashforest.forest.input_type import InputType
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.contract import Request
from layouts.forests import anomalies, few_bits, margins, values, votes

HERE = Path(__file__).parent
OK, CUT_OFF, OTHER_VERSION, CORRUPT, OTHER_CLASSES, MALFORMED = 0, 2, 4, 5, 7, 8
NODES, LEAVES, FLAGS, SIZES, HEADER = 28, 29, 31, 84, 128
ITEM_BYTES, INDEX_BYTES, FOLLOW_BITS, SHIFT = 33, 34, 35, 37


def _classifiers(classes):
    voted, boosted = partial(votes, classes=classes), partial(margins, classes=classes)
    return [
        voted,
        partial(voted, impure=0.8, mixed=5, rows=60),
        partial(voted, impure=0.5, odd=1),
        partial(voted, impure=0.8, rows=3),
        partial(voted, weighted=True),
        boosted,
        partial(boosted, size=300),
        partial(boosted, link=Link.LOGISTIC),
        partial(few_bits, make=boosted),
        partial(few_bits, make=boosted, levels=900, fine_base=True),
    ]


def _regressors(outputs):
    plain = partial(values, outputs=outputs)
    return [
        partial(plain, mean=5),
        partial(plain, decades=8),
        partial(plain, link=Link.EXP),
        partial(plain, link=Link.IDENTITY, size=1e-6),
        partial(few_bits, make=plain, levels=200),
    ]


#: Each firmware's input, its count of features, and the kinds of model that it should take.
FIRMWARES = {
    "three classes": ("float32", 70, _classifiers(3)),
    "two classes": ("int16", 6, _classifiers(2)),
    "forty classes": ("uint8", 6, _classifiers(40)[:6]),
    "a value": ("float32", 6, _regressors(1)),
    "three values": ("int32", 6, _regressors(3)),
    "anomalies": ("float32", 20, [partial(few_bits, make=anomalies, levels=40), anomalies]),
}
_SHAPES = (
    {"count": 5, "features": 6},
    {"count": 14, "splits": 12, "features": 6, "thresholds": 500},
    {"count": 60, "splits": 24, "features": 2, "thresholds": 12, "nan": 0},
    {"count": 40, "splits": 20, "features": 3, "thresholds": 16, "cut": 16},
    {"count": 3, "splits": 500, "features": 70, "thresholds": 3, "nan": 0},
    {"count": 3, "splits": 300, "features": 6, "thresholds": 9000, "nan": 0},
    {"count": 4, "splits": 0},
    {"count": 2, "splits": 8, "features": 6},
    {"count": 14, "splits": 12, "features": 6, "thresholds": 500, "cut": 16},
)
#: Trees that need two bytes of step, and more of them than the usual shift of counts allows.
_LARGE_SHAPES = (
    {"count": 2, "splits": 1500, "features": 70, "thresholds": 3, "nan": 0},
    {"count": 2, "splits": 1500, "features": 12, "thresholds": 20},
    {"count": 2, "splits": 700, "features": 70, "thresholds": 9000},
    {"count": 2, "splits": 700, "features": 70, "thresholds": 9000, "nan": 0},
    {"count": 4, "splits": 700, "features": 12, "thresholds": 9000},
    {"count": 4, "splits": 900, "features": 12, "thresholds": 9000, "cut": 16},
    {"count": 140, "splits": 12},
)


@cache
def request_of(firmware, kind, shape):
    """A model with the firmware's features, given the places of its kind and its shape."""
    input_type, features, kinds = FIRMWARES[firmware]
    sized = (_SHAPES + _LARGE_SHAPES)[shape]
    sized = sized | {"features": min(sized.get("features", 5), features)}
    forest = kinds[kind](np.random.default_rng([kind, shape]), **sized)
    forest = replace(forest, feature_names=tuple(f"f{n}" for n in range(features)))
    # A tolerance gives leaves of other widths.
    settings = {"updatable": True, "tolerance": 0.01 * (kind == 2 and shape % 2)}
    return Request("model", forest, find_board("generic"), InputType(input_type), **settings)


def requests_for(firmware):
    """Models of every kind in each small shape, and of one kind in each large shape."""
    kinds = len(FIRMWARES[firmware][2])
    pairs = [*product(range(kinds), range(len(_SHAPES)))]
    pairs += [(min(1, kinds - 1), len(_SHAPES) + n) for n in range(len(_LARGE_SHAPES))]
    return [request_of(firmware, *pair) for pair in pairs]


@cache
def blob_of(request):
    return pack_blob("packed", request, 1234)
