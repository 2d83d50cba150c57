"""Decodes Thumb instructions, from the text that Capstone gives. Enter at `decode`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import capstone

from flashforest.architectures.instruction import (
    Flow,
    Instruction,
    Jump,
    Kind,
    Read,
    gather,
    signed,
)

_CAPSTONE = capstone.Cs(
    capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
)
_REGISTER = re.compile(r"\b([rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
_ALIASES = {"sb": 9, "sl": 10, "fp": 11, "ip": 12, "sp": 13, "lr": 14, "pc": 15}
_SP, _PC = 1 << 13, 1 << 15
_CONDITIONAL_BRANCH = re.compile("b(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)")
_SHIFT = re.compile(r"\b(lsl|lsr|asr|ror) #(\w+)|\brrx")
_CONSTANT = re.compile(r"#(-?(?:0x)?[\da-f]+)(\]!)?$")
_COMPARISONS = {"cmp", "cmn", "tst", "teq"}
_ARITHMETIC = {"add", "adc", "sub", "sbc", "rsb", "and", "orr", "orn", "eor", "bic", "mvn"}
_SHIFTS = {"lsl", "lsr", "asr", "ror"}
_MULTIPLY_CYCLES = {"mla": 2, "mls": 2, "mull": 5, "mlal": 7}  # The longest that each can take.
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


def decode(read: Read, address: int, conditional: bool) -> Instruction:
    code = read(address, 2)
    now = _decode(read(address, 4) if code[1] >= 0xE8 else code, conditional)
    if now.target is not None:
        return now._replace(address=address, target=address + now.target)
    if now.size == 2 and now.pc_relative:
        literal = read((address + 4 & ~3) + 4 * code[0], 4)
        return now._replace(
            address=address, constant=int.from_bytes(literal, "little", signed=True)
        )
    return now._replace(address=address)


@lru_cache(maxsize=1 << 16)
def _decode(code: bytes, conditional: bool) -> Instruction:
    """As if at address 0."""
    mask = code[0] & 0xF
    if code[1] == 0xBF and mask:  # Capstone would remember it, and apply it to unrelated code.
        return Instruction(0, 2, Kind.IF_THEN, guards=5 - (mask & -mask).bit_length())
    for _, size, mnemonic, text in _CAPSTONE.disasm_lite(code, 0, 1):
        name = mnemonic.partition(".")[0]
        fields = _jump(name, text) or _transfer(name, text) or _computation(name, text)
        if conditional and size == 2 and name not in _COMPARISONS:
            fields["sets_flags"] = False
        fields.setdefault("conditional", conditional)
        return Instruction(0, size, **fields)
    # Capstone lacks Armv8.1-M, in which only the end of a loop and its skipping change the flow.
    word = int.from_bytes(code[2:] + code[:2], "little")
    if word & 0xFF80F001 != 0xF000C001:
        return Instruction(0, len(code), Kind.ALU)
    distance = gather(word, (11, 1, 1), (1, 10, 2))
    target = 4 + (-distance if word >> 16 & 15 == 15 else distance)
    return Instruction(
        0, 4, Kind.BRANCH, jump=Jump.BRANCH, flow=Flow.JUMP, target=target, conditional=True
    )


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


def _constant(text: str) -> int | None:
    found = _CONSTANT.search(text)
    return signed(int(found[1], 0)) if found else None


def _jump(name: str, text: str) -> dict[str, Any] | None:
    flow = Flow.CALL if name in ("bl", "blx") else Flow.JUMP
    fields: dict[str, Any] = {"kind": Kind.BRANCH, "operands": _mask(text), "flow": flow}
    direct = fields | {"target": _constant(text)}
    if name in ("b", "bl"):
        return direct | {"jump": Jump.BRANCH if name == "b" else Jump.CALL}
    if _CONDITIONAL_BRANCH.fullmatch(name):
        return direct | {"jump": Jump.BRANCH, "conditional": True}
    if name in ("cbz", "cbnz"):
        return direct | {"jump": Jump.ON_ZERO, "conditional": True}
    if (name, text) in (("bx", "lr"), ("mov", "pc, lr")) or name == "udf":
        return fields | {
            "jump": Jump.RETURN if name == "bx" else Jump.REGISTER,
            "flow": Flow.RETURN,
        }
    if name in ("bx", "blx") or (name in ("mov", "add") and text.startswith("pc")):
        return fields | {"jump": Jump.REGISTER}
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
    stepped = addressing[0] if "!" in place or "]," in place else 0
    pushed = 0
    if pushes_or_pops or stepped == _SP:
        pushed = (-4 if loads else 4) * len(moved) if listed else -(_constant(place) or 0)
    jumps = loads and _PC in moved
    return {
        "kind": Kind.LOAD if loads else Kind.STORE,
        "operands": _SP if pushes_or_pops else _mask(place),
        "result": moved[-1] if loads else 0,
        "stepped": stepped,
        "jump": Jump.LOADED if jumps else None,
        "flow": (Flow.RETURN if pushed else Flow.JUMP) if jumps else None,
        "pushed": pushed,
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
    fields = {
        "kind": kind,
        "operands": _mask(text if compares or updates else others),
        "result": 0 if compares else _mask(first),
        "sets_flags": name in _COMPARISONS
        or "apsr" in first.lower()
        or (stem != name and stem in _ARITHMETIC | _SHIFTS | {"mov", "mul", "rrx"}),
        "shifted": stem in _ARITHMETIC | _COMPARISONS and _is_shifted(text),
    }
    if kind is Kind.MULTIPLY:
        fields["cycles"] = _MULTIPLY_CYCLES.get(name.lstrip("su"), 1)
    if name == "movs" and not fields["operands"]:
        fields["constant"] = _constant(text)  # A shift may follow, which understates a release.
    return fields | _frame(name, others) if fields["result"] == _SP else fields


def _frame(name: str, sources: str) -> dict[str, Any]:
    """Of a computation into SP. One from a frame pointer gives stack back, and may be ignored."""
    sign, registers = 1 if name.startswith("sub") else -1, _mask(sources) & ~_SP
    if not registers:
        return {"pushed": sign * (_constant(sources) or 0)}
    from_frame_pointer = "#" in sources or (name == "mov" and registers > 0xF)
    counted_by = _SP if name == "mov" else registers
    return {} if from_frame_pointer else {"pushed": sign, "counted_by": counted_by}


def _is_shifted(text: str) -> bool:
    if shift := _SHIFT.search(text):
        return shift[1] != "lsl" or int(shift[2], 0) > 3
    constant = _constant(text)
    if constant is None or "sp" in text:
        return False
    value = constant & 0xFFFFFFFF
    byte = value & 0xFF or value >> 8 & 0xFF
    return value not in (byte, byte * 0x01010101, byte * 0x00010001, byte * 0x01000100)
