"""The trainer's inner loops. Enter at `load_kernels`.

numba compiles them once, in a process of its own, to an object file that is kept. Later runs only
link that file, so they pay neither the second that importing numba takes nor its memory.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from flashforest.errors import FlashforestError, import_extra
from flashforest.support.files import atomic_write

PREFIX = "flashforest_"

_PURPOSE = "training"
_DIGEST_BYTES = hashlib.sha256().digest_size
_COMPILE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__}.compiler import main; main()"
_loading = threading.Lock()


class Kernels:
    """Each function of `entries`, by name. A call releases the interpreter's lock."""

    def __init__(self, object_code: bytes) -> None:
        llvm = _llvm()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()

    def __getattr__(self, name: str) -> Callable[..., int]:
        place = self._engine.get_function_address(PREFIX + name)
        if not place:
            raise AttributeError(name)

        def call(*numbers: int) -> int:
            function = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(numbers))(place)
            setattr(self, name, function)
            return int(function(*numbers))

        return call


def load_kernels() -> Kernels:
    """The kernels, which the first call on a machine compiles."""
    with _loading:
        return _linked()


def is_compiled() -> bool:
    """Whether `load_kernels` will be quick."""
    return _kept_code() is not None


def target_machine() -> Any:
    """This processor, set up as numba sets it up for code that is linked in memory."""
    llvm = _llvm()
    processor, features = _processor()
    is_x86 = llvm.get_process_triple().startswith("x86")
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        processor, features, opt=2, reloc="static" if is_x86 else "default", jit=True
    )


@cache
def _linked() -> Kernels:
    code = _kept_code()
    if code is None:
        code = _compiled()
        # Where nothing can be kept, every run compiles.
        for path in _cache_paths():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(hashlib.sha256(code).digest() + code)
                break
    return Kernels(code)


def _compiled() -> bytes:
    if find_spec("numba") is None:
        import_extra("numba", "train", _PURPOSE)
    # numba would optimise each kernel again in every caller; `compiler` does it once at the end.
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-c", _COMPILE, *sys.path],
        env={**settings, "NUMBA_OPT": "0"},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip() or "it may have run out of memory"
        raise FlashforestError(f"numba could not compile the trainer: {cause}")
    return bytes.fromhex(done.stdout.split()[-1].decode())


def _kept_code() -> bytes | None:
    for path in _cache_paths():
        with suppress(OSError):
            content = path.read_bytes()
            code = content[_DIGEST_BYTES:]
            if content[:_DIGEST_BYTES] == hashlib.sha256(code).digest():
                return code
    return None


def _cache_paths() -> list[Path]:
    """Where the code for these sources and this processor may be kept, the first choice first."""
    here = Path(__file__).parent
    target = sys.platform, platform.machine(), _processor(), _llvm().llvm_version_info
    digest = hashlib.sha256(repr(target).encode())
    for source in sorted(here.glob("*.py")):
        digest.update(source.read_bytes())
    name = f"flashforest-kernels-{digest.hexdigest()[:16]}.bin"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, name)]
    user_cache = import_extra("platformdirs", "train", _PURPOSE).user_cache_dir("flashforest")
    return [here / "__pycache__" / name, Path(user_cache, name)]


def _processor() -> tuple[str, str]:
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list them on every system.
        features = _llvm().get_host_cpu_features().flatten()
    return _llvm().get_host_cpu_name(), features


def _llvm() -> Any:
    llvm = import_extra("llvmlite.binding", "train", _PURPOSE)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm
