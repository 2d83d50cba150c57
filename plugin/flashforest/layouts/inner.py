"""A forest that only a model's own C calls, such as one behind a window. Enter at `nested`."""

from __future__ import annotations

import re
from dataclasses import replace

from flashforest.emit.templating import render
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.functions import functions_of


def nested(outer: Request, inner: Request, generated: Generated) -> Generated:
    """What a layout made of `inner`, as files of `outer`.

    `inner.name` is `OUTER_PART`. Its functions keep that prefix, and `OUTER-PART.h` declares them.
    """
    stem = f"{outer.name}-{inner.name.removeprefix(f'{outer.name}_')}"
    header = render("layouts/templates/inner.h.j2", request=inner, functions=functions_of(inner))
    own_file = re.compile(rf'(#\s*include "){inner.name}(?=[-.])')
    files = {
        stem + name.removeprefix(inner.name): own_file.sub(rf"\g<1>{stem}", text)
        for name, text in {**generated.files, f"{inner.name}.h": header}.items()
    }
    return replace(generated, files=files)
