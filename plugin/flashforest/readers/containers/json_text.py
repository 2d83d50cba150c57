"""JSON within the limit on parsing. Enter at `parse_json`."""

from __future__ import annotations

import json
from typing import Any

from flashforest import limits
from flashforest.forest.checks import check_limit


def parse_json(content: bytes) -> Any:
    check_limit(content.count(b"[") + content.count(b"{"), limits.MAX_PARSE_STEPS, "lists")
    return json.loads(content)
