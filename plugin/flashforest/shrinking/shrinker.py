"""`Shrinker`: one model and its rows, from which models of any size can be made.

numba and scikit-learn are imported only once there is work for them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING

from flashforest.errors import FlashforestError, import_extra
from flashforest.forest import Forest, silent_floats
from flashforest.shrinking.examples import Examples
from flashforest.shrinking.sizing import fits_as_it_is
from flashforest.support.progress import Listener
from flashforest.support.sizes import format_size

if TYPE_CHECKING:
    from flashforest.shrinking.lesson import Lesson

_FEWEST_ROWS = 10
#: The share of the full work that a trial gets.
_TRIAL_EFFORT = 0.25
#: Each step of the work takes longer with more rows, so beyond these there are fewer steps.
_ROWS_AT_FULL_EFFORT, _LEAST_EFFORT = 7_000, 0.5
#: Rows that leave fewer of a model's branches untaken are probably its training rows.
_NEARLY_NONE = 0.002


class Shrinker:
    def __init__(
        self, model: Forest, examples: Examples, seed: int = 0, progress: Listener | None = None
    ) -> None:
        """A model without splits only describes the task."""
        import_extra("numba", "train", "shrinking")
        from flashforest.shrinking.original import unreached_share

        if len(examples) < _FEWEST_ROWS:
            raise FlashforestError(
                f"there are {len(examples)} rows to learn from; give at least {_FEWEST_ROWS}, and "
                "if you can all that the model was trained on"
            )
        self.model, self.examples = model, examples
        self._seed, self._progress = seed, progress
        self._unreached = unreached_share(model, examples.X)
        self._effort = min(max(math.sqrt(_ROWS_AT_FULL_EFFORT / len(examples)), _LEAST_EFFORT), 1)
        self._trial_effort = _TRIAL_EFFORT * self._effort
        self._lesson: Lesson | None = None

    @property
    def covers_model(self) -> bool:
        """Whether the rows take every branch of the model, as those that it learnt from would."""
        return self._unreached < _NEARLY_NONE

    def for_trials(self, examples: Examples) -> Shrinker:
        """One that learns from these rows instead, with a quicker teacher too."""
        other = copy(self)
        other.examples, other._effort, other._lesson = examples, self._trial_effort, None
        return other

    def holding_out(self) -> tuple[Shrinker, Examples]:
        """One for trials, and the rows that it does not learn from."""
        held = self.examples.held_out(self._seed)
        return self.for_trials(self.examples[~held]), self.examples[held]

    def within(self, flash: int) -> Forest:
        """The best model found that fits, which is the model itself if that does."""
        return self._within(flash, self._effort, "Fitting")

    def trial(self, flash: int) -> Forest:
        """`within`, sooner and a little worse."""
        return self._within(flash, self._trial_effort, "Trying")

    def _within(self, flash: int, effort: float, verb: str) -> Forest:
        from flashforest.shrinking.lesson import prepare_lesson
        from flashforest.shrinking.schedule import learn

        if fits_as_it_is(self.model, flash):
            return self.model
        seed = self._seed % 2**31
        if self._lesson is None:
            sample = self.examples.sampled(seed)
            # On rows that it has learnt, a model looks better than it is. So it may teach only as
            # far as it knows of rows that the teacher does not see.
            trust = 0 if self.covers_model else min(10 * self._unreached, 1)
            if len(self.model.feature):
                trust = max(trust, (1 - len(sample) / len(self.examples)) ** 2)
            with self._stage("Teaching") as advance:
                self._lesson = prepare_lesson(
                    self.model, sample, trust, self._effort, seed, advance
                )
        with self._stage(f"{verb} {format_size(flash)}") as advance:
            return learn(self._lesson, flash, effort, seed, advance)

    @contextmanager
    def _stage(self, name: str) -> Iterator[Callable[[float], None]]:
        from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

        progress = self._progress or (lambda stage, done, total: None)
        progress(name, 0, 1)
        # Threads would add in another order on another number of cores.
        with threadpool_limits(1), silent_floats():
            yield lambda share: progress(name, share, 1)
        progress("", 0, 0)
