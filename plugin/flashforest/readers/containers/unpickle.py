"""Reads a pickle or a joblib file as data. Enter at `unpickle`.

Python's unpickler is not involved, and nothing that a file names is imported or called. The
opcodes only build plain containers, arrays of numbers, and a `Saved` for everything else.
"""

from __future__ import annotations

import pickletools
import re
import warnings
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.readers.containers.compressed import Content, open_content
from flashforest.readers.containers.saved import Saved, element_count, number_array, object_array

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = frozenset(
    (
        *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
        *("UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
        *("STRING", "BINSTRING", "SHORT_BINSTRING"),
        *("SHORT_BINBYTES", "BINBYTES", "BINBYTES8"),
    )
)
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_CONSTRUCTORS = ("copyreg._reconstructor", "copy_reg._reconstructor", "copyreg.__newobj__")
_TYPE_CODE = re.compile(r"[biufcSUVOMm]\d{1,9}")
_LONGEST_ORIGIN = 500
_MOST_FIELDS = 64
_DEEPEST_NESTING = 16
# A step is one opcode, or this many bytes copied; one element of an object array is also one.
_BYTES_IN_A_STEP = 256


def unpickle(path: Path) -> Any:
    """What the file holds. Sets become lists, and dictionaries keep only their text keys."""
    with open_content(path) as content, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd escapes in a damaged file's text
        return _Machine(content, _Budget(), depth=0).run()


class _Budget:
    def __init__(self) -> None:
        self.steps = limits.MAX_PARSE_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise FlashforestError(
                f"the pickle takes more than the limit of {limits.MAX_PARSE_STEPS:,} steps to read"
            )


class _Machine:
    def __init__(self, content: Content, budget: _Budget, depth: int) -> None:
        self.content, self.budget, self.depth = content, budget, depth
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        #: The array or dtype that a `Saved` became once its state arrived.
        self.built: dict[Saved, Any] = {}

    def run(self) -> Any:
        stack, memo = self.stack, self.memo
        for opcode, argument, _ in pickletools.genops(cast(IO[bytes], self.content)):
            self.budget.spend(1)
            name = opcode.name
            if name in _LITERALS:
                stack.append(argument)
            elif name in ("BINGET", "LONG_BINGET", "GET"):
                value = memo[cast(int, argument) % 2**32]
                stack.append(self.built.get(value, value) if type(value) is Saved else value)
            elif name == "MEMOIZE":
                memo[len(memo)] = stack[-1]
            elif name in ("BINPUT", "LONG_BINPUT", "PUT"):
                memo[cast(int, argument) % 2**32] = stack[-1]
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif name == "MARK":
                self.marks.append(len(stack))
            elif not self._container_step(name):
                self._object_step(name, argument)
        return stack.pop()

    def _take(self, count: int | None = None) -> list[Any]:
        """Pop `count` values, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise ValueError("the pickle uses a value that it never made")
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    def _container_step(self, name: str) -> bool:
        stack = self.stack
        if name in _TUPLE_SIZES or name == "TUPLE":
            stack.append(tuple(self._take(_TUPLE_SIZES.get(name))))
        elif name in ("EMPTY_LIST", "EMPTY_SET", "LIST", "FROZENSET"):
            stack.append([] if name.startswith("EMPTY") else self._take())
        elif name in ("EMPTY_DICT", "DICT"):
            stack.append({} if name == "EMPTY_DICT" else _text_keyed(self._take()))
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._take(1 if name == "APPEND" else None)
            if isinstance(stack[-1], list):
                stack[-1].extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            items = self._take(2 if name == "SETITEM" else None)
            if isinstance(stack[-1], dict):
                stack[-1].update(_text_keyed(items))
        elif name in ("POP", "POP_MARK"):
            at_mark = name == "POP_MARK" or self.marks[-1:] == [len(stack)]
            self._take(None if at_mark else 1)
        else:
            return False
        return True

    def _object_step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in ("GLOBAL", "STACK_GLOBAL"):
            parts = argument.split(" ") if name == "GLOBAL" else self._take(2)
            stack.append(Saved(".".join(part[:_LONGEST_ORIGIN] for part in parts)))
        elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            callee, arguments, *_ = self._take(3 if name == "NEWOBJ_EX" else 2)
            if not isinstance(callee, Saved) or not isinstance(arguments, tuple):
                raise ValueError("the pickle calls something that is not a class or function")
            stack.append(self._called(callee.origin, arguments))
        elif name == "BUILD":
            target, state = self._take(2)
            if isinstance(target, Saved):
                target.state = state
                self.built[target] = self._finished(target)
                target = self.built[target]
            stack.append(target)
        elif name == "BYTEARRAY8":
            stack.append(bytes(argument))
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"no saved model uses the pickle opcode {name}")

    def _called(self, origin: str, arguments: tuple[Any, ...]) -> Any:
        """What the few calls that only carry data would give, or else a record of the call."""
        first = arguments[0] if arguments else None
        if origin in _CONSTRUCTORS and isinstance(first, Saved):
            return Saved(first.origin)
        if origin == "collections.OrderedDict":
            return {}
        if (origin == "_codecs.encode" or origin.endswith(".bytearray")) and isinstance(first, str):
            self.budget.spend(len(first) // _BYTES_IN_A_STEP)
            return first.encode("latin-1")
        if origin.endswith((".bytes", ".bytearray")) and isinstance(first, bytes | None):
            return first or b""
        if _is_numpy(origin, "scalar") and isinstance(first, np.dtype) and first.itemsize:
            self.budget.spend(first.itemsize // _BYTES_IN_A_STEP)
            return number_array(arguments[1], first, (), fortran=False)[()]
        if _is_numpy(origin, "_frombuffer") and isinstance(arguments[1], np.dtype):
            content, dtype, shape, order = arguments[:4]
            # "K" is an array of three or more axes in another order, which no model reads.
            if isinstance(order, str) and order != "K":
                return number_array(content, dtype, shape, fortran=order == "F")
        return Saved(origin, arguments)

    def _finished(self, saved: Saved) -> Any:
        if _is_numpy(saved.origin, "dtype"):
            return self._dtype(saved)
        if _is_numpy(saved.origin, "_reconstruct"):
            _, shape, dtype, fortran, content = saved.state
            if isinstance(dtype, np.dtype) and dtype.kind == "O":
                self.budget.spend(len(content))
                return object_array(content, shape)
            if isinstance(dtype, np.dtype) and dtype.itemsize:
                return number_array(content, dtype, shape, bool(fortran))
        if saved.origin == "joblib.numpy_pickle.NumpyArrayWrapper":
            return self._joblib_array(saved)
        return saved

    def _dtype(self, saved: Saved) -> Any:
        """A dtype made afresh, since numpy trusts the flags in a pickled one."""
        code = saved.arguments[0]
        if not isinstance(code, str) or not _TYPE_CODE.fullmatch(code):
            return saved
        _, byte_order, repeated, names, fields = saved.state[:5]
        if repeated is not None:
            item, shape = repeated
            is_plain = isinstance(item, np.dtype) and item.kind in "biuf"
            return np.dtype((item, (element_count(shape),))) if is_plain else saved
        if names is None:
            return np.dtype(object if code[0] == "O" else "<>"[byte_order == ">"] + code)
        if len(names) > _MOST_FIELDS or not all(isinstance(name, str) for name in names):
            return saved
        self.budget.spend(len(names))
        formats = [fields[name][0] for name in names]
        if not all(isinstance(each, np.dtype) and each.base.kind in "biuf" for each in formats):
            return saved
        offsets = [int(fields[name][1]) for name in names]
        return np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": int(code[1:])}
        )

    def _joblib_array(self, wrapper: Saved) -> Any:
        """joblib writes an array straight after its description: raw, or as another pickle."""
        dtype, shape = wrapper.get("dtype"), wrapper.field("shape", tuple)
        if not isinstance(dtype, np.dtype) or dtype.hasobject:
            if self.depth == _DEEPEST_NESTING:
                raise ValueError("arrays are nested too deeply")
            return _Machine(self.content, self.budget, self.depth + 1).run()
        if wrapper.get("numpy_array_alignment_bytes") is not None:
            self.content.read(self.content.read(1)[0])
        content = self.content.read(element_count(shape) * dtype.itemsize)
        return number_array(content, dtype, shape, wrapper.field("order", str) == "F")


def _is_numpy(origin: str, name: str) -> bool:
    """numpy's helpers moved between modules in version 2, and kept their names."""
    return origin.startswith("numpy.") and origin.endswith(f".{name}")


def _text_keyed(items: list[Any]) -> dict[str, Any]:
    # Other keys are never looked up, and hashing a nested one can overflow the stack.
    pairs = zip(items[::2], items[1::2], strict=True)
    return {key: value for key, value in pairs if type(key) is str}
