"""A YAML file checked against a JSON Schema, with messages that give the line and the key.

Enter at `Document`. The schema decides which scalars are numbers or booleans and the rest stay
text, so a feature named `no` or `010` keeps its name and `1e-3` is a number. No tag is ever run.
"""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.support.sizes import format_size, parse_size
from flashforest.support.wording import suggestion

SCHEMAS = Path(__file__).parents[1] / "schemas"

Keys = tuple[str | int, ...]
Schema = dict[str, Any]

_TYPE_NAMES = {
    "array": "a list, such as [a, b]",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a mapping of keys to values",
    "string": "text",
}


class Document:
    """The values in a YAML file. `check` holds them to the schema."""

    def __init__(self, path: Path, schema: str, content: bytes | None = None) -> None:
        self.path = path
        self._schema: Schema = json.loads((SCHEMAS / f"{schema}.schema.json").read_bytes())
        self._lines: dict[Keys, int] = {}
        self._visits = 0
        root = self._compose(content)
        self._is_file = content is None
        self.values: Any = self._value(root, self._schema, ()) if root else None

    @classmethod
    def of_values(cls, values: object, schema: str) -> Document:
        """Values from a program, which are read as a file's would be."""
        text = json.dumps(values, default=_plain, ensure_ascii=False)
        return cls(Path("settings"), schema, text.encode())

    def where(self, keys: Keys) -> str:
        """The start of a message about a value, such as `forest.yml:7: models.door.input`."""
        known = (keys[:length] for length in range(len(keys), 0, -1))
        line = next((self._lines[place] for place in known if place in self._lines), 1)
        dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{_key(key)}" for key in keys)
        place = f"{self.path}:{line}: " if self._is_file else ""
        return f"{place}{dotted.removeprefix('.')}".removesuffix(": ")

    def error(self, keys: Keys, cause: str) -> FlashforestError:
        """An error about the value at `keys`."""
        return FlashforestError(f"{self.where(keys)}: {cause}")

    def size(self, *keys: str) -> int | None:
        """The size in bytes at `keys`, or None if it is not given."""
        value = self.values
        for key in keys:
            if key not in value:
                return None
            value = value[key]
        try:
            return parse_size(value)
        except FlashforestError as error:
            raise self.error(keys, str(error)) from None

    def check(self) -> None:
        """Raise the file's first departure from the schema."""
        from jsonschema import Draft7Validator

        errors = Draft7Validator(self._schema).iter_errors(self.values)
        # A missing key is most often a mistyped one, which makes the better message.
        first = min(
            errors,
            key=lambda e: (e.validator == "required", self._lines.get(tuple(e.path), 0)),
            default=None,
        )
        if first is not None:
            raise self._explain(first)

    def _explain(self, error: Any) -> FlashforestError:
        keys, value, schema = tuple(error.path), error.instance, error.schema
        if "propertyNames" in error.schema_path:
            keys += (value,)
        if error.validator == "additionalProperties":
            key = next(key for key in value if key not in schema["properties"])
            return self.error((*keys, key), f"unknown key; {suggestion(key, schema['properties'])}")
        if error.validator == "required":
            key = next(key for key in schema["required"] if key not in value)
            return self.error(keys, f"the key '{key}' is missing")
        if schema.get("type", "string") == "string" and "enum" in schema:
            hint = suggestion(value if isinstance(value, str) else "", schema["enum"])
            if not isinstance(value, str):
                return self.error(keys, f"found {_shown(value)}; {hint}")
            return self.error(keys, f"{_shown(value)} is not {schema['title']}; {hint}")
        expected = schema.get("title") or " or ".join(_TYPE_NAMES[t] for t in _types(schema))
        return self.error(keys, f"found {_shown(value)}; expected {expected}")

    def _compose(self, content: bytes | None) -> yaml.Node | None:
        if content is None:
            with self.path.open("rb") as file:
                content = file.read(limits.MAX_YAML_BYTES + 1)
        if len(content) > limits.MAX_YAML_BYTES:
            raise FlashforestError(
                f"{self.path}: larger than the limit of {format_size(limits.MAX_YAML_BYTES)} for a "
                "YAML file; is it the right file?"
            )
        try:
            self._check_shape(content)
            root: yaml.Node | None = yaml.compose(content, _Loader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = ", ".join(filter(None, (error.context, error.problem)))
            if "\xa0".encode() in content:
                cause += " (the file has a no-break space, which YAML does not take for a space)"
            elif "cannot start any token" in cause:
                cause += " (indent with spaces, not tabs; quote text that starts with @, % or `)"
            elif "escape" in cause or "hexdecimal" in cause:
                cause += " (write paths with / or in single quotes)"
            line = mark.line + 1 if mark else 1
            raise FlashforestError(f"{self.path}:{line}: not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise FlashforestError(
                f"{self.path}:{line}: not UTF-8 text; expected a YAML file saved as UTF-8"
            ) from None
        return root

    def _check_shape(self, content: bytes) -> None:
        """Stop at a limit while parsing, because composing recurses and holds everything."""
        depth = 0
        for count, event in enumerate(yaml.parse(content, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            line = event.start_mark.line if event.start_mark else 0
            self._check_limits(line, depth, count)
            if tag := getattr(event, "tag", None):
                raise FlashforestError(
                    f"{self.path}:{line + 1}: the YAML tag {_shown(tag)} is not "
                    "allowed; write plain values, in quotes if they start with !"
                )

    def _check_limits(self, line: int, depth: int, count: int) -> None:
        if depth > limits.MAX_YAML_NESTING:
            cause = f"nested deeper than the limit of {limits.MAX_YAML_NESTING} levels"
        elif count > limits.MAX_YAML_VALUES:
            cause = f"more than the limit of {limits.MAX_YAML_VALUES:,} values, aliases included"
        else:
            return
        raise FlashforestError(f"{self.path}:{line + 1}: {cause}")

    def _visit(self, node: yaml.Node, depth: int) -> None:
        self._visits += 1
        self._check_limits(node.start_mark.line, depth, self._visits)

    def _value(self, node: yaml.Node, schema: Schema, keys: Keys) -> Any:
        self._visit(node, len(keys))
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node.value, _types(schema)) if node.value or node.style else None
        if isinstance(node, yaml.SequenceNode):
            items = []
            for index, item in enumerate(node.value):
                self._lines[(*keys, index)] = item.start_mark.line + 1
                items.append(self._value(item, schema.get("items", {}), (*keys, index)))
            return items
        mapping = {}
        others = schema.get("additionalProperties") or {}
        for key, (line, item) in self._entries(node, keys, len(keys)).items():
            self._lines[(*keys, key)] = line
            inner = schema.get("properties", {}).get(key, others)
            mapping[key] = self._value(item, inner, (*keys, key))
        return mapping

    def _entries(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """Each key of a mapping with its line and value, after `<<` has merged others in."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(keys, "<< can only merge a mapping")
        own: dict[str, tuple[int, yaml.Node]] = {}
        for key, item in node.value:
            self._visit(key, depth)
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise FlashforestError(f"{self.path}:{line}: a key must be plain text")
            if key.value in own:
                self._lines[(*keys, key.value)] = line
                first = own[key.value][0]
                raise self.error((*keys, key.value), f"given twice; the first is on line {first}")
            own[key.value] = (line, item)
        if "<<" in own:
            merged = own.pop("<<")[1]
            for other in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                self._visit(other, depth)
                own = {**self._entries(other, keys, depth + 1), **own}
        return own


_Loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def _plain(value: Any) -> object:
    """An array or a path, as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _scalar(text: str, types: list[str]) -> str | float:
    if "boolean" in types and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if "integer" in types or "number" in types:
        with suppress(ValueError, OverflowError):
            number = float(int(text, 16) if text.lower().startswith("0x") else text)
            if math.isfinite(number):
                return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]{1,80}", key) else _shown(key)


def _shown(value: object) -> str:
    if value is None or value in ([], {}):
        return "nothing"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    text = repr(value)
    return text if len(text) <= 80 else text[:76] + "...'"
