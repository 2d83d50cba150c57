"""Decodes Thumb instructions for the timing rules. Enter at `ThumbDecoder.block`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from flashforest.cycles.instruction import Instruction, Jump, Kind
from flashforest.errors import FlashforestError, import_extra

_REGISTER = re.compile(r"\b([rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
_ALIASES = {"sb": 9, "sl": 10, "fp": 11, "ip": 12, "sp": 13, "lr": 14, "pc": 15}
_SP, _PC = 1 << 13, 1 << 15
_CONDITIONAL_BRANCH = re.compile("b(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)")
_SHIFT = re.compile(r"\b(lsl|lsr|asr|ror) #(\w+)|\brrx")
_CONSTANT = re.compile(r"#(-?\w+)$")
_COMPARISONS = {"cmp", "cmn", "tst", "teq"}
_ARITHMETIC = {"add", "adc", "sub", "sbc", "rsb", "and", "orr", "orn", "eor", "bic", "mvn"}
_SHIFTS = {"lsl", "lsr", "asr", "ror"}
_KINDS = (
    (re.compile("[su]div"), Kind.DIVIDE),
    (re.compile("mul|ml[as]|[su]m[ulam]"), Kind.MULTIPLY),
    (re.compile("vdiv|vsqrt"), Kind.FLOAT_DIVIDE),
    (re.compile("vn?ml[as]|vfn?m[as]"), Kind.FLOAT_ACCUMULATE),
    (re.compile("vadd|vsub|vn?mul|vcvt"), Kind.FLOAT_ARITHMETIC),
    (re.compile("v"), Kind.FLOAT_MOVE),
    (re.compile("nop"), Kind.NOP),
    (re.compile(""), Kind.ALU),
)


class ThumbDecoder:
    """Decodes the blocks of one program, in the order in which they first run."""

    def __init__(self) -> None:
        capstone = import_extra("capstone", "report", "The cycle model")
        self._capstone = capstone.Cs(
            capstone.CS_ARCH_ARM,
            capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8,
        )
        self._decode = lru_cache(maxsize=None)(self._decode_alone)
        # A block may end inside an IT block, so the next one must know how much of it is left.
        self._left_in_if_then: dict[int, int] = {}

    def block(self, address: int, code: bytes) -> list[Instruction]:
        """The instructions of a straight run of code."""
        instructions = []
        left = self._left_in_if_then.get(address, 0)
        while code:
            size = 4 if code[1] >= 0xE8 else 2
            mask = code[0] & 0xF
            if code[1] == 0xBF and mask:
                instruction = Instruction(address, 2, Kind.IF_THEN)
                left = 5 - (mask & -mask).bit_length()
            else:
                instruction = self._decode(code[:size], left > 0)._replace(address=address)
                left = max(0, left - 1)
            instructions.append(instruction)
            address, code = address + size, code[size:]
        if left:
            self._left_in_if_then[address] = left
        return instructions

    def _decode_alone(self, code: bytes, conditional: bool) -> Instruction:
        for _, size, mnemonic, text in self._capstone.disasm_lite(code, 0, 1):
            name = mnemonic.partition(".")[0]
            fields = _jump(name, text) or _transfer(name, text) or _computation(name, text)
            if conditional and size == 2 and name not in _COMPARISONS:
                fields["sets_flags"] = False
            fields.setdefault("conditional", conditional)
            return Instruction(0, size, **fields)
        raise FlashforestError(f"the cycle model does not know the Thumb instruction {code.hex()}")


def _registers(text: str) -> list[int]:
    """A bit for each register named; a double-precision register is two."""
    bits = []
    for name in _REGISTER.findall(text):
        if name in _ALIASES:
            bits.append(1 << _ALIASES[name])
        elif name[0] == "d":
            bits += [1 << 16 + 2 * int(name[1:]) + half for half in (0, 1)]
        else:
            bits.append(1 << int(name[1:]) + (16 if name[0] == "s" else 0))
    return bits


def _mask(text: str) -> int:
    return sum(set(_registers(text)))


def _jump(name: str, text: str) -> dict[str, Any] | None:
    fields: dict[str, Any] = {"kind": Kind.BRANCH, "operands": _mask(text)}
    if name in ("b", "bl"):
        return fields | {"jump": Jump.BRANCH if name == "b" else Jump.CALL}
    if _CONDITIONAL_BRANCH.fullmatch(name):
        return fields | {"jump": Jump.BRANCH, "conditional": True}
    if name in ("cbz", "cbnz"):
        return fields | {"jump": Jump.ON_ZERO, "conditional": True}
    if name in ("bx", "blx") or (name in ("mov", "add") and text.startswith("pc")):
        return fields | {"jump": Jump.RETURN if (name, text) == ("bx", "lr") else Jump.REGISTER}
    if name in ("tbb", "tbh"):
        return fields | {"kind": Kind.LOAD, "jump": Jump.TABLE, "moved": 1}
    return None


def _transfer(name: str, text: str) -> dict[str, Any] | None:
    plain = name.removeprefix("v")
    if not plain.startswith(("ld", "st", "push", "pop")):
        return None
    listed = "{" in text
    place, _, data = text.partition("{") if listed else text.partition("[")[::-1]
    pushes_or_pops = plain in ("push", "pop")
    moved, addressing = _registers(data), _registers(place)
    loads = plain.startswith(("ld", "pop"))
    return {
        "kind": Kind.LOAD if loads else Kind.STORE,
        "operands": _SP if pushes_or_pops else _mask(place),
        "result": moved[-1] if loads else 0,
        "stepped": addressing[0] if "!" in place or "]," in place else 0,
        "jump": Jump.LOADED if loads and _PC in moved else None,
        "moved": len(moved),
        "multiple": listed or len(moved) > 1,
        "pushes_or_pops": pushes_or_pops,
        "pc_relative": _PC in addressing,
        "register_offset": len(addressing) > 1,
        "floating": name != plain,
    }


def _computation(name: str, text: str) -> dict[str, Any]:
    kind = next(kind for pattern, kind in _KINDS if pattern.match(name))
    stem = name.removesuffix("s")
    compares = name in _COMPARISONS or name.startswith("vcmp")
    first, _, others = text.partition(",")
    # With two operands, as in `adds r0, #1`, the destination is a source too.
    updates = name in ("movt", "bfi", "bfc") or (
        "," not in others and stem in (_ARITHMETIC | _SHIFTS) - {"mvn"}
    )
    return {
        "kind": kind,
        "operands": _mask(text if compares or updates else others),
        "result": 0 if compares else _mask(first),
        "sets_flags": name in _COMPARISONS
        or "apsr" in first.lower()
        or (stem != name and stem in _ARITHMETIC | _SHIFTS | {"mov", "mul", "rrx"}),
        "shifted": stem in _ARITHMETIC | _COMPARISONS and _is_shifted(text),
    }


def _is_shifted(text: str) -> bool:
    if shift := _SHIFT.search(text):
        return shift[1] != "lsl" or int(shift[2], 0) > 3
    constant = _CONSTANT.search(text)
    if not constant or "sp" in text:
        return False
    value = int(constant[1], 0) & 0xFFFFFFFF
    byte = value & 0xFF or value >> 8 & 0xFF
    return value not in (byte, byte * 0x01010101, byte * 0x00010001, byte * 0x01000100)
