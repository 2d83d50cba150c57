"""The kinds of model file, and how each is known. Enter at `format_of`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.readers.containers.compressed import content_start


class Format(NamedTuple):
    title: str
    #: The reader's module, within `readers`.
    module: str
    #: The module in `verifying.oracles` that asks the library; None where no library reads it.
    oracle: str | None
    suffixes: tuple[str, ...]
    #: A pattern for how its content starts, where that tells it from other files.
    signature: bytes | None = None


_JSON_KEY = rb'(\xef\xbb\xbf)?\s*\{\s*"'
_CATBOOST_KEYS = b"(ctr_data|features_info|model_info|oblivious_trees|scale_and_bias)"

FORMATS = (
    Format(
        "pickle",
        ".containers.pickled",
        "pickled",
        (".joblib", ".pkl", ".pickle"),
        rb"\x80[\x02-\x05]|\(*c[\w.]+\n[\w.]+\n|\([dl]p\d+\n|[}\]]q[\0\1]",
    ),
    Format("skops", ".containers.skops", "skops", (".skops",)),
    Format("flashforest", "..forest.file", None, (".forest",), rb"\x89FOREST\n"),
    Format("XGBoost", ".xgboost", "xgboost", (".json", ".ubj"), rb"\{L|" + _JSON_KEY + b"learner"),
    Format("CatBoost", ".catboost", "catboost", (".json",), _JSON_KEY + _CATBOOST_KEYS),
    Format("LightGBM", ".lightgbm", "lightgbm", (".txt",), rb"(\xef\xbb\xbf)?tree\r?\n"),
    Format("ONNX", ".onnx", "onnx", (".onnx",), rb"\x08[\x03-\x20]\x12.(skl2onnx|OnnxMLTools)"),
    Format("R", ".r.rds", "rds", (".rds",), rb"[XA]\n[\0\d]"),
    Format("R forest CSV", ".r.csv_export", None, (".csv",)),
    Format("rforest", ".rforest", None, (".rforest",)),
)

OLD_XGBOOST = (
    "load it with the XGBoost that wrote it, or another from 1.0 to 2.1, and call "
    "save_model('model.json')"
)
_NO_TREES = "and flashforest builds models made of decision trees"
#: Sound files that we do not read, by how their content starts.
_OTHERS = {
    rb"version https://git-lfs": "a git-lfs pointer, not the model; run `git lfs pull`",
    rb"binf|bs64|.{136}\0*[^\0]\0{7}[\w:]+[^\0]\0{7}(gbtree|dart|gblinear)": (
        f"XGBoost's old binary format; {OLD_XGBOOST}"
    ),
    rb"booster\[0\]|0:\[": "XGBoost's dump_model() text; write a .json file with save_model()",
    rb"CBM1": "CatBoost's binary format; load it and call save_model('model.json', format='json')",
    rb"RD[XA][23]\n": "a workspace from R's save(); load it and write the model with saveRDS()",
    rb"ZF0x": "a file of joblib before 0.10; load it and save it with a later joblib",
    rb"[^\0]*<PMML": "PMML; use the training library's own file, or ONNX",
    rb"\x89HDF\r\n": f"an HDF5 file, as of Keras, {_NO_TREES}",
    rb"....TFL3": f"a TensorFlow Lite network, {_NO_TREES}",
}


def format_of(path: Path) -> Format:
    """The format of a model file, once it is known to be there and of a size to read."""
    if not path.is_file():
        raise FlashforestError("not a file" if path.exists() else "no such model file")
    size = path.stat().st_size
    if size == 0:
        raise FlashforestError("the file is empty; save the model again")
    if size > limits.MAX_MODEL_BYTES:
        raise FlashforestError(
            f"the file has {size:,} bytes; the limit is {limits.MAX_MODEL_BYTES:,}"
        )
    start, is_compressed = content_start(path)
    named = [each for each in FORMATS if path.suffix.lower() in each.suffixes]
    signed = [each for each in FORMATS if each.signature and re.match(each.signature, start, re.S)]
    for signature, what in _OTHERS.items():
        if re.match(signature, start, re.S):
            raise FlashforestError(f"this is {what}")
    # A format with no signature of its own may start like any other.
    if named and (named[0].signature is None or not signed):
        return named[0]
    if not signed:
        if not start:
            raise FlashforestError("the file is compressed, and cut off or damaged")
        if start.startswith(b"PK\3\4"):
            raise FlashforestError("this is a zip archive; unpack the model, or name it *.skops")
        suffixes = ", ".join(dict.fromkeys(end for each in FORMATS for end in each.suffixes))
        raise FlashforestError(f"not a known kind of model file; expected one of {suffixes}")
    if is_compressed and signed[0].title not in ("pickle", "R"):
        raise FlashforestError(f"this is a compressed {signed[0].title} file; unpack it first")
    return signed[0]
