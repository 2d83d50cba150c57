"""How the walk sees features as 32-bit integers. Enter at `Operands`."""

from __future__ import annotations

from dataclasses import dataclass

from flashforest.forest.input_type import InputType
from flashforest.layouts.code.steps import Branch, Pointer, Variable
from flashforest.rewrites.graph import Graph


@dataclass(frozen=True)
class Search:
    """One feature's binary search, done before the walk."""

    feature: int
    keys: list[int]
    #: Its first word in the frame, and what each of its words subtracts from the rank.
    word: int
    offsets: range

    @property
    def step_count(self) -> int:
        return len(self.halves)

    @property
    def halves(self) -> list[int]:
        """How far each step of the search may move."""
        halves, outcomes = [], len(self.keys) + 1
        while outcomes > 1:
            halves.append(outcomes // 2)
            outcomes -= halves[-1]
        return halves


class Operands:
    """Each feature is compared as it is, or ranked first so that its limits are small numbers.

    NaN ranks -1: above every rank when unsigned, below when signed. So each test's choice of
    comparison sends NaN its own way, at no cost.
    """

    def __init__(
        self, graph: Graph, input_type: InputType, ranked: list[int], window: int, first_word: int
    ) -> None:
        self.graph, self.input, self.window = graph, input_type, window
        self.searches: dict[int, Search] = {}
        self.words = first_word
        for feature in ranked:
            keys = graph.keys[feature].tolist()
            self.searches[feature] = Search(feature, keys, self.words, range(0, len(keys), window))
            self.words += len(self.searches[feature].offsets)
        self.direct = [feature for feature in graph.used_features if feature not in self.searches]
        #: Negative when the row has a NaN that the fronts must not see.
        self.nan_flag = Variable(Pointer.FRAME, self.words)
        self.words += bool(graph.nan_left_features)

    def branch(self, feature: int, rank: int, nan_left: bool, right: bool, target: str) -> Branch:
        """Go to `target` if this test goes right, or left."""
        if search := self.searches.get(feature):
            word, limit = divmod(rank, self.window)
            return Branch(
                Variable(Pointer.FRAME, search.word + word), limit, nan_left, right, target
            )
        value = Variable(Pointer.NAN_LEFT if nan_left else Pointer.NAN_RIGHT, feature)
        key = int(self.graph.keys[feature][rank])
        if key >= 0 or not self.input.is_float:
            return Branch(value, key, True, right, target)
        # The floats at or below a negative threshold are those whose unsigned bits are not below.
        return Branch(value, (key ^ 0x7FFFFFFF) - 1, False, not right, target)
