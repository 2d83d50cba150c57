"""Each way of turning a subject into C. Enter at `CONVERTERS`."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from benchmarks.cache import Cache, source_digest
from benchmarks.estimators import as_treelite
from benchmarks.subjects import Subject
from flashforest import layouts
from flashforest.boards import Board
from flashforest.building.generation import fingerprint, model_files
from flashforest.emit.templating import c_float
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import functions_of

FUNCTION = "model_predict"
PAPER_LOOP, EMLEARN_FLOAT, EMLEARN_INT16 = "paper-loop", "emlearn-float", "emlearn-int16"
EMLEARN_8_BIT, TL2CGEN_QUANTIZED = "emlearn-8-bit", "tl2cgen-quantized"
NO_DATA = "-no-data"
GENERATOR_SOURCES = ("layouts/**/*", "rewrites/**/*", "emit/**/*", "building/**/*", "forest/*")

_INT16_HIGHEST = 32_766
_DEEP_RECURSION = 20_000
_NOT_PREDICTION = ("-self-test.c", "-classes.c")


@dataclass(frozen=True)
class Port:
    """Sources that define `model_predict`, and the subject's rows in the type that it takes."""

    files: dict[str, str]
    rows: NDArray[Any]
    flags: tuple[str, ...] = ()
    #: Every public function that gives a result.
    functions: tuple[str, ...] = (FUNCTION,)


@dataclass(frozen=True)
class Converter:
    title: str
    convert: Callable[[Subject, Board, Cache], Port]
    reads: Callable[[Subject], bool] = lambda subject: subject.is_random_forest
    ours: bool = False
    #: Tracing is slow, so it covers as many rows as take about so many instructions; None for all.
    traced: int | None = 100_000
    #: If not, a usual run leaves it out of the ordinary forests, where no target depends on it.
    everywhere: bool = True


def _layout(layout: str, tuned: bool, subject: Subject, board: Board, cache: Cache) -> Port:
    rows = subject.tuning_rows if tuned else None
    request = Request("model", subject.forest, board, subject.input, rows=rows)
    model = (fingerprint(request), subject.forest.left_share)
    files = cache.get(
        "layouts",
        (layout, model, rows, repr(board), source_digest(*GENERATOR_SOURCES)),
        lambda: model_files(request, layout, layouts.generate(layout, request)),
    )
    needed = {name: text for name, text in files.items() if not name.endswith(_NOT_PREDICTION)}
    functions = tuple(function.symbol for function in functions_of(request))
    return Port(needed, subject.rows, functions=functions)


def _render(template: str, subject: Subject, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["c_float"] = c_float
    return environment.get_template(template).render(
        classes=len(subject.forest.labels),
        result="int" if subject.classifies else "float",
        features=len(subject.forest.feature_names),
        trees=len(subject.forest.roots),
        **values,
    )


def _baseline(template: str, keeps_leaves: bool, subject: Subject, *_: object) -> Port:
    """The paper's own two forms. Roots come first, and then each tree's other nodes."""
    trees = [each.tree_ for each in subject.estimator.estimators_]
    order = [(tree, 0) for tree in trees] + [
        (tree, node)
        for tree in trees
        for node in range(1, tree.node_count)
        if keeps_leaves or tree.children_left[node] >= 0
    ]
    place = {key: index for index, key in enumerate(order)}

    def described(tree: Any, node: int) -> dict[str, Any]:
        value = tree.value[node, 0]
        return {
            "is_leaf": tree.children_left[node] < 0,
            "place": place.get((tree, node)),
            "value": value.argmax() if subject.classifies else c_float(value[0]),
        }

    nodes = [
        described(tree, node)
        | {
            "feature": max(0, tree.feature[node]),
            "split": tree.threshold[node],
            "children": [
                described(tree, side[node] if side[node] >= 0 else node)
                for side in (tree.children_left, tree.children_right)
            ],
        }
        for tree, node in order
    ]
    return Port({"model.c": _render(template, subject, nodes=nodes)}, _floats(subject))


def _floats(subject: Subject) -> NDArray[np.float32]:
    return subject.rows.astype(np.float32)


def _emlearn(
    method: str, dtype: str, leaf_bits: int | None, subject: Subject, _: Board, cache: Cache
) -> Port:
    with np.errstate():  # Importing it makes numpy raise on every underflow.
        import emlearn

    # Converting a regressor takes most of a minute, so the forms share one conversion.
    converted = cache.get(
        "emlearn",
        (version("emlearn"), subject.key, leaf_bits),
        lambda: emlearn.convert(subject.estimator, leaf_bits=leaf_bits),
    )
    converted.method, converted.dtype = method, dtype
    rows: NDArray[Any] = _floats(subject)
    if dtype == "int16_t":
        scale = _int16_scales(subject)
        rows = np.round(subject.rows * scale).astype(np.int16)
        for node in converted.forest_[0]:
            # emlearn tests `<` and truncates, so this is the constant that errs least.
            node[1] = np.floor(node[1] * scale[node[0]] + 1e-3) + 1
    code = converted.save(name="peer", include_proba=False)
    source = _render("emlearn.c.j2", subject, code=code, input=dtype)
    return Port({"model.c": source}, rows, ("-I", emlearn.includedir))


def _int16_scales(subject: Subject) -> NDArray[np.float64]:
    """For each feature, the least power of ten that makes it whole, or else all that int16 allows.

    Small constants fit inside instructions, so this is the scaling that suits emlearn best.
    """
    forest, scales = subject.forest, []
    for feature, column in enumerate(np.vstack([subject.tuning_rows, subject.rows]).T):
        values = np.abs(column.astype(np.float64))
        most = (
            _INT16_HIGHEST
            / np.abs([1e-9, *values, *forest.threshold[forest.feature == feature]]).max()
        )
        whole = [
            scale
            for scale in (1, 10, 100, 1000)
            if scale <= most and np.allclose(values * scale, np.round(values * scale), 0, 1e-3)
        ]
        scales.append(whole[0] if whole else most)
    return np.array(scales, np.float64)


def _m2cgen(subject: Subject, _: Board, cache: Cache) -> Port:
    import m2cgen

    sys.setrecursionlimit(_DEEP_RECURSION)
    key = (version("m2cgen"), subject.key)
    code = cache.get("m2cgen", key, lambda: m2cgen.export_to_c(subject.estimator))
    source = _render("m2cgen.c.j2", subject, code=code)
    return Port({"model.c": source}, subject.rows.astype(np.float64))


def _micromlgen(subject: Subject, _: Board, cache: Cache) -> Port:
    import micromlgen

    key = (version("micromlgen"), subject.key)
    code = cache.get("micromlgen", key, lambda: micromlgen.port(subject.estimator, "Peer"))
    # It includes <cstdarg> and uses nothing from it, and a bare toolchain has no C++ headers.
    files = {"model.cpp": _render("micromlgen.cpp.j2", subject, code=code), "cstdarg": ""}
    return Port(files, _floats(subject), ("-fno-exceptions", "-fno-rtti"))


def _tl2cgen(quantize: bool, subject: Subject, _: Board, cache: Cache) -> Port:
    def generate() -> dict[str, str]:
        import tl2cgen
        import treelite

        if subject.estimator is None:
            model = as_treelite(subject.forest)
        elif hasattr(subject.estimator, "booster_"):
            model = treelite.frontend.from_lightgbm(subject.estimator.booster_)
        else:
            model = treelite.frontend.from_xgboost(subject.estimator.get_booster())
        with tempfile.TemporaryDirectory() as folder:
            tl2cgen.generate_c_code(model, folder, {"quantize": int(quantize)})
            return {path.name: path.read_text() for path in sorted(Path(folder).glob("*.[ch]"))}

    made = cache.get("tl2cgen", (version("tl2cgen"), subject.key, quantize), generate)
    # As one unit with no doubles, it is as fast as a user could make it.
    made = {name: re.sub(r"\bdouble\b", "float", text) for name, text in made.items()}
    files = {f"{name[:-2]}.h": text for name, text in made.items() if name.endswith(".c")}
    source = _render("tl2cgen.c.j2", subject, sources=list(files), quantize=quantize)
    files |= {"model.c": source, "header.h": f"#pragma once\n{made['header.h']}"}
    return Port(files, _floats(subject), ("-fwhole-program", "-fsingle-precision-constant"))


def _is_boosted(subject: Subject) -> bool:
    return not subject.is_random_forest


def _suits_m2cgen(subject: Subject) -> bool:
    """It cannot read the base score that XGBoost learns by default."""
    model = subject.estimator
    return model is not None and getattr(model, "base_score", 0) is not None


def _any(subject: Subject) -> bool:
    return True


def _has_soft_votes(subject: Subject) -> bool:
    return subject.forest.votes and bool((subject.forest.leaves % 1).any())


# Targets are measured against these, so they are traced at length.
_rival = partial(Converter, traced=400_000)

CONVERTERS = {
    **{
        layout + suffix: Converter(
            f"`{layout}`{note}", partial(_layout, layout, not note), _any, True, None, not note
        )
        for layout in ("code", "packed")
        for suffix, note in (("", ""), (NO_DATA, ", no `data`"))
    },
    "paper": Converter("`paper`", partial(_layout, "paper", False), ours=True, everywhere=False),
    PAPER_LOOP: _rival("the paper's loop", partial(_baseline, "paper_loop.c.j2", False)),
    "standard-rf": Converter(
        "standard RF", partial(_baseline, "standard_rf.c.j2", True), everywhere=False
    ),
    EMLEARN_FLOAT: _rival("emlearn inline, float", partial(_emlearn, "inline", "float", None)),
    EMLEARN_INT16: _rival("emlearn inline, int16", partial(_emlearn, "inline", "int16_t", None)),
    "emlearn-loadable": Converter(
        "emlearn loadable", partial(_emlearn, "loadable", "int16_t", None)
    ),
    EMLEARN_8_BIT: Converter(
        "emlearn loadable, 8-bit leaves",
        partial(_emlearn, "loadable", "int16_t", 8),
        _has_soft_votes,
    ),
    "m2cgen": Converter("m2cgen", _m2cgen, _suits_m2cgen, everywhere=False),
    "micromlgen": Converter("micromlgen", _micromlgen),
    "tl2cgen": _rival("tl2cgen", partial(_tl2cgen, False), _is_boosted),
    TL2CGEN_QUANTIZED: _rival("tl2cgen, quantized", partial(_tl2cgen, True), _is_boosted),
}
