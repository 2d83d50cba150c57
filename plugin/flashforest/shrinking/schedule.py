"""Takes a student from nothing to a size. Enter at `learn`.

The price of a byte falls until the student is a little too large. It is then pruned and improved in
turn, given its codebook, and improved again. Work is counted and never timed, so that every run
gives the same model.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from flashforest.forest import Forest
from flashforest.shrinking.codebook import Format
from flashforest.shrinking.export import as_forest
from flashforest.shrinking.lesson import Lesson, class_counts, lifts
from flashforest.shrinking.losses import LEAST_SUM, LOGISTIC, SQUARED
from flashforest.shrinking.sizing import MOST_FLASH, costs_of, flash_of
from flashforest.shrinking.splits import best_split
from flashforest.shrinking.student import Change, Student
from flashforest.shrinking.trees import CODES, SPLIT_BYTES, Tests

#: In visits of one row to one tree, each weighed by `_Course._visit_cost`.
_WORK = 70e6
#: The work of refitting a tree's leaves, against that of a whole visit.
_LEAVES_SHARE = 0.25
#: While a sweep overshoots its size, the price rises by this power of the excess.
_BRAKE = 8
#: The student may answer a rare class more seldom than the teacher, by this factor.
_RARER = 0.6
_OVERGROWN = 1.15
_FEWEST_ROWS, _FEWEST_FOR_A_SPLIT, _MOST_FOR_A_SPLIT = 12_000, 40, 80
_FEWEST_POLISHES, _WANTED_POLISHES, _MOST_POLISHES = 2, 7, 12
#: A byte must save at least this much loss over all of the user's rows.
_LEAST_SAVING = 2.5e-3


def learn(
    lesson: Lesson, flash: int, effort: float, seed: int, advance: Callable[[float], None]
) -> Forest:
    """The best model found within `flash`. `advance` gets the share of the work that is done."""
    course = _Course(lesson, min(flash, MOST_FLASH), effort, seed, advance)
    course.grow()
    course.polish()
    return course.finished()


class _Course:
    def __init__(
        self, lesson: Lesson, flash: int, effort: float, seed: int, advance: Callable[[float], None]
    ) -> None:
        self._flash, self._effort, self._advance = flash, effort, advance
        costs = costs_of(lesson.model)
        room = flash - costs.least
        self._format = Format.within(room, lesson)
        #: The modelled size that fills the flash, as far as is known yet.
        self._goal = max(room - self._format.size, 0) + 10 + costs.test + costs.feature
        tests = Tests(lesson.cuts, CODES - self._format.count, costs)
        self._student = Student(lesson, tests, math.sqrt(flash / 2048), np.random.default_rng(seed))
        self._least_price = (
            _LEAST_SAVING / lesson.real_rows / (100 if lesson.loss == SQUARED else 1)
        )
        filled = len(lesson.bins.sparse) / len(lesson.targets)
        self._visit_cost = 0.3 + 0.025 * filled + 0.05 * lesson.targets.shape[1]
        self._work, self._done = _WORK * effort, 0.0

    def grow(self) -> None:
        student, top = self._student, self._goal * _OVERGROWN
        student.study(_FEWEST_ROWS)
        bins, tolls = student.lesson.bins, student.tests.tolls(0)
        gain = best_split(student.data, bins, student.rows, 0 * student.base, 1.0, tolls)[1]
        student.price = max(gain / len(student.rows) / 100, self._least_price)
        goal = 0.0
        while goal < top:
            goal = min(max(2 * student.size, 100), top)
            self._sweep(goal, self._rows(goal, self._work / 8), self._work / 8)
            if math.isclose(student.price, self._least_price):
                break
            self._steer(min(2 * goal, top))
            student.trim(top)

    def polish(self) -> None:
        student = self._student
        if not student.trees:
            return
        left = max(self._work - self._done, self._work / 4)
        rows = self._rows(self._goal, left / _WANTED_POLISHES)
        sweeps = left / (len(student.trees) * rows * self._visit_cost) - 1
        sweeps = round(max(min(sweeps, _MOST_POLISHES * self._effort), _FEWEST_POLISHES))
        each, coded = left / (sweeps + 1), 1 + (sweeps > 3)
        for excess in np.linspace(_OVERGROWN, 1, sweeps - coded + 1)[1:]:
            self._sweep(self._goal * excess, rows, each)
            self._steer(self._goal * excess)
            student.trim(self._goal * (excess + 0.03))
        if not student.trees:
            return
        self._format.choose_codes(student)
        for _ in range(coded):
            self._measure()
            self._sweep(self._goal, rows, each)
            self._steer(self._goal)
            self._measure()
            student.trim(self._goal)
        self._sweep(0, self._rows(2 * self._goal, math.inf), each, Change.TESTS)

    def finished(self) -> Forest:
        student = self._student
        while True:
            if student.lesson.model.labels:
                self._keep_rare_classes()
            forest = as_forest(student)
            excess = flash_of(forest) - self._flash
            if excess <= 0 or not student.trees:
                return forest
            student.trim(student.size - max(min(excess, student.size / 8), 1))

    def _rows(self, size: float, work: float) -> int:
        """As many rows as this work takes through every tree, within what the size can use."""
        splits, student = size / SPLIT_BYTES, self._student
        for_each_row = (len(student.trees) + 1) * self._visit_cost
        rows = max(
            min(work / for_each_row, _MOST_FOR_A_SPLIT * splits), _FEWEST_FOR_A_SPLIT * splits
        )
        # With many classes or features, one sweep of a large student could outlast all the work.
        growth = max(min(size, self._goal) / max(student.size, 100), 1)
        rows = max(min(rows, self._work / (for_each_row * growth)), _FEWEST_ROWS)
        return min(round(rows), len(student.lesson.targets))

    def _sweep(self, size: float, rows: int, work: float, change: Change = Change.ANY) -> None:
        """Add trees up to a size, and make this `change` to as many others as the `work` allows."""
        student, end = self._student, self._done + work
        student.study(rows)
        if student.step:
            self._format.refit_codes(student)
        older = list(student.trees)
        student.random.shuffle(older)
        for _ in student.add_trees(1.05 * size):
            self._count(1)
        price = student.price
        for tree in older:
            if size:
                student.price = price * min(max(student.size / size / 1.03, 1) ** _BRAKE, 3)
            if self._done < end:
                student.revise(tree, change)
                self._count(1)
            elif student.step:
                student.revise(tree, Change.LEAVES)
                self._count(_LEAVES_SHARE)
        student.price = math.sqrt(price * student.price)
        student.tests.ration()

    def _count(self, visits: float) -> None:
        self._done += visits * len(self._student.rows) * self._visit_cost
        self._advance(min(self._done / self._work, 1))

    def _steer(self, size: float) -> None:
        """Set the price that should bring the student to this size."""
        change = min(max((self._student.size / size / 1.02) ** 1.3, 0.3), 2)
        self._student.price = max(self._student.price * change, self._least_price)

    def _measure(self) -> None:
        """Correct the goal by what the layout really makes of the student."""
        student = self._student
        self._goal = max(
            student.size + self._flash - flash_of(as_forest(student)), student.size / 2, 1
        )

    def _keep_rare_classes(self) -> None:
        student = self._student
        student.study(4 * _FEWEST_ROWS)
        scores = np.log(student.data.rest[student.rows] + LEAST_SUM)
        targets = student.lesson.targets[student.rows]
        if student.lesson.loss == LOGISTIC:
            scores, targets = np.hstack([0 * scores, scores]), np.hstack([1 - targets, targets])
        lift = lifts(scores, class_counts(targets) * student.lesson.rare * _RARER)
        lift = np.ceil(lift / (student.step or 1)) * (student.step or 1)
        student.move_base(np.diff(lift) if student.lesson.loss == LOGISTIC else lift)
