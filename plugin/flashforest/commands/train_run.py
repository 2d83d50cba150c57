"""The stages of `flashforest train`, once its options are read. Enter at `Run`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from flashforest.commands.train_summary import data_lines, score_lines, size_line
from flashforest.forest import Task
from flashforest.scoring.score import Score
from flashforest.support.progress import Listener
from flashforest.support.sizes import format_size
from flashforest.training.budget import peak_memory
from flashforest.training.monitor import Monitor
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Files
from flashforest.training.storage import Scratch
from flashforest.training.trainer import Training, check_fits_a_file

_CAVEAT = (
    "That score is too high where rows are alike, as one person's windows are. "
    "For new people or machines, give --group or --test."
)


class Run:
    """`grow` and `fit` each write the model, and return the summary."""

    def __init__(
        self,
        source: Files,
        task: Task | None,
        recipe: Recipe,
        resources: Resources,
        listener: Listener,
    ) -> None:
        self._source, self._task, self._recipe, self._resources = source, task, recipe, resources
        self._listener, self._monitor = listener, Monitor(listener)
        self._scratches: list[Scratch] = []

    def grow(self, out: Path) -> list[str]:
        """A random forest."""

        def trial(training: Training) -> Score | None:
            training.grow(for_a_file=True)
            return training.held_out()

        training, scored = self._read(trial)
        training.grow(for_a_file=True)
        forest = training.forest()
        check_fits_a_file(forest.trees)
        if not scored and self._source.test:
            scored = self._test_lines(training.held_out(), training)
        scored = scored or self._out_of_bag_lines(training)
        training.release_table()
        self._monitor.begin("Writing", 0)
        forest.save(out)
        trees, size = len(forest.trees), size_line(forest, training.spare_memory)
        shape = f"{trees:,} trees of {forest.split_count / trees + 1:,.0f} leaves on average"
        return [f"Forest: {shape}", *scored, *self._usage_lines(training, out), size]

    def fit(self, flash: int, out: Path) -> list[str]:
        """The most accurate model within `flash`."""
        from flashforest.shrinking.sizing import flash_of
        from flashforest.training.to_size import held_out_score, shrinker_for

        plain = Recipe(seed=self._recipe.seed, class_weights=self._recipe.class_weights)
        if self._recipe != plain:
            print("--flash chooses the trees' number and shape, so those options are not used.")
        self._recipe = plain
        settings = flash, self._recipe.seed, self._listener

        def trial(training: Training) -> Score | None:
            shrinker = shrinker_for(training, *settings)
            return held_out_score(shrinker.for_trials(shrinker.examples).trial(flash), training)

        training, scored = self._read(trial)
        shrinker = shrinker_for(training, *settings)
        if not scored and not self._source.test:
            other, held = shrinker.holding_out()
            score = held.score(other.trial(flash), shrinker.model)
            rows = f"{score.rows:,} random rows, by a quicker trial without them"
            scored = [*score_lines("Held-out score", score, rows, shrinker.model), _CAVEAT]
            del other, held
        forest = shrinker.within(flash)
        scored = scored or self._test_lines(held_out_score(forest, training), training)
        forest.save(out)
        return [
            f"Forest: {len(forest.roots):,} trees with {len(forest.feature):,} splits in all, "
            f"learnt from {len(shrinker.examples):,} rows",
            *scored,
            *self._usage_lines(training, out),
            f"Packed size: {flash_of(forest):,} bytes of flash (estimate), on any 32-bit board",
        ]

    def _read(self, trial: Callable[[Training], Score | None]) -> tuple[Training, list[str]]:
        """All the data. If groups are to be held out, first the score of a `trial` without them."""
        source, training, lines = self._source, self._training(), list[str]()
        self._monitor.begin("", 0)
        print(*data_lines(training.intake, bool(source.held_out_groups)), sep="\n", flush=True)
        if source.held_out_groups and (score := trial(training)):
            groups = f"{len(source.held_out_groups):,} of the {source.group_count:,} groups"
            rows = f"the {score.rows:,} rows of {groups}, by a trial without them"
            lines = score_lines("Held-out score", score, rows, training.intake.description)
            del training
            source.held_out_groups = frozenset()
            training = self._training()
        return training, lines

    def _training(self) -> Training:
        training = Training(self._source, self._task, self._recipe, self._resources, self._monitor)
        self._scratches.append(training.scratch)
        return training

    def _test_lines(self, score: Score | None, training: Training) -> list[str]:
        assert score is not None
        rows = f"the {score.rows:,} rows of {self._source.test}"
        return score_lines("Held-out score", score, rows, training.intake.description)

    @staticmethod
    def _out_of_bag_lines(training: Training) -> list[str]:
        if not (score := training.out_of_bag()):
            return ["Out-of-bag score: none, because every tree saw every row"]
        rows = (
            "all rows"
            if score.rows == training.codebook.row_count
            else f"{score.rows:,} of the rows"
        )
        return [*score_lines("Out-of-bag score", score, rows, training.intake.description), _CAVEAT]

    def _usage_lines(self, training: Training, out: Path) -> list[str]:
        model, memory = out.stat().st_size, self._resources.memory
        read = self._source.read + sum(scratch.read for scratch in self._scratches)
        written = model + sum(scratch.written for scratch in self._scratches)
        budget = "" if memory is None else f" and a budget of {format_size(memory)}"
        return [
            f"Read {format_size(read)}. Written {format_size(written)}, of which "
            f"{format_size(model)} is the model. The encoded data take "
            f"{format_size(training.codebook.table_bytes)}.",
            f"Peak memory: {format_size(peak_memory())}, with the interpreter's floor{budget}",
        ]
