"""From new rows to a submission, with fitted state alone. A package's `predict.py` imports this and what it holds."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import repeat
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from medalist.competition.competition import Competition
from medalist.competition.metrics.decoding import Decoder
from medalist.competition.new_rows import load_new_rows
from medalist.competition.schema import Schema
from medalist.competition.source import TableLike
from medalist.ensemble.base import FittedCombination
from medalist.feature.data import Block, Data
from medalist.feature.engine.fitted import FittedFeatures
from medalist.packaging.fitted_model import FittedModel, SplitModel
from medalist.packaging.networks import InWorker
from medalist.runtime.errors import InputError
from medalist.runtime.machine import usable_cores
from medalist.runtime.resources import Resources, granting

Member: TypeAlias = FittedModel | FittedCombination

MOST_THREADS = 8
"""Each holds a matrix of all the rows. Further cores go to the libraries' own threads."""


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Some trials with all that they need to predict. It can be pickled.

    Args:
        features: Every feature output that a member takes, each once.
        block_keys: The key of each of those outputs.
        members: The trials and all that they build on, by key.
        precision: The float type in which the run stored predictions, and so in which stackers saw them.
    """

    features: FittedFeatures
    block_keys: Sequence[str]
    members: Mapping[str, Member]
    precision: type

    @property
    def models(self) -> list[FittedModel]:
        """The members that have a learner."""
        return [member for member in self.members.values() if isinstance(member, FittedModel)]

    def predict(self, data: Data, cores: int | None = None) -> dict[str, np.ndarray]:
        """Return every member's predictions in the target's units, by key.

        Args:
            data: The rows, from `Data.of_new`.
            cores: How many to use; by default all.
        """
        blocks, answers = self.transform(data), dict[str, np.ndarray]()
        order = TopologicalSorter({key: sources_of(member) for key, member in self.members.items()})
        order.prepare()
        while ready := order.get_ready():
            answers |= self.apply(ready, data, blocks, answers, cores)
            order.done(*ready)
        return answers

    def transform(self, data: Data) -> dict[str, Block]:
        """Return the features' outputs by key.

        Args:
            data: The rows, from `Data.of_new`.
        """
        return dict(zip(self.block_keys, self.features.transform(data), strict=True))

    def apply(
        self,
        keys: Sequence[str],
        data: Data,
        blocks: Mapping[str, Block],
        answers: Mapping[str, np.ndarray],
        cores: int | None = None,
    ) -> dict[str, np.ndarray]:
        """Return the predictions of some members that do not build on each other, by key.

        Args:
            keys: The members.
            data: The rows.
            blocks: From `transform`.
            answers: The predictions of the members that these build on.
            cores: How many to use; by default all.
        """
        models = [member for key in keys if isinstance(member := self.members[key], FittedModel)]
        by_split = _predict_splits(models, blocks, answers, cores or usable_cores())

        def joined(member: Member) -> np.ndarray:
            if isinstance(member, FittedModel):
                return member.average([by_split[split] for split in member.splits])
            return member(answers, data.all_rows)

        return {key: joined(self.members[key]).astype(self.precision) for key in keys}


@dataclass(frozen=True, eq=False)
class FittedSubmission:
    """All that turns a test file into a submission. It can be pickled, and needs no training file or output folder.

    Args:
        schema: How the run read its files.
        pipeline: The features and the models.
        final: The key of the member that is submitted.
        decoder: Its thresholds, cut points or clipping.
    """

    schema: Schema
    pipeline: Pipeline
    final: str
    decoder: Decoder

    def write(self, new: Competition, path: Path, cores: int | None = None) -> pd.DataFrame:
        """Score new rows, write them in the submission's format, and return what was written.

        Args:
            new: From `read_new_rows`.
            path: The CSV file.
            cores: How many to use; by default all.
        """
        answers = self.pipeline.predict(Data.of_new(new.rows, new.id_values, new.tables), cores)
        decoded = self.decoder(answers[self.final])
        new.layout.write(decoded, path)
        return new.layout.frame(decoded)


def read_new_rows(schema: Schema, new: TableLike, path: Path, say: Callable[[str], None]) -> Competition:
    """Read the rows to predict, and say what was found.

    Args:
        schema: How the run read its files.
        new: A test file, a DataFrame, or a folder laid out like the input folder.
        path: Where the predictions will go.
        say: Prints a line.
    """
    if not isinstance(new, pd.DataFrame) and path.resolve() == Path(new).resolve():
        raise InputError(f"{path} is the file to predict. Write the predictions to another.")
    rows = load_new_rows(schema, new)
    for line in dict.fromkeys([*rows.notes, *rows.doubts]):
        say(line)
    return rows


def sources_of(member: Member) -> list[str]:
    """Return the keys of the trials whose predictions a member needs.

    Args:
        member: A model or an ensemble.
    """
    return member.sources if isinstance(member, FittedModel) else list(member.weights)


def _predict_splits(
    models: Sequence[FittedModel], blocks: Mapping[str, Block], answers: Mapping[str, np.ndarray], cores: int
) -> dict[SplitModel, np.ndarray]:
    owners = {split: model for model in models for split in model.splits}

    def predict(split: SplitModel, share: int) -> np.ndarray:
        with granting(Resources(share)):
            return owners[split].predict_split(split, blocks, answers)

    apart = [split for split in owners if isinstance(split.predictor, InWorker)]
    here = [split for split in owners if split not in apart]
    with ThreadPoolExecutor(threads := min(cores, MOST_THREADS)) as waiting:
        from_workers = waiting.map(predict, apart, repeat(cores // threads))
        # A predictor imports its library when first called, and imports on two threads can see each other half done.
        firsts = {owners[split].learner: split for split in here}
        done = {split: predict(split, cores) for split in firsts.values()}
        done |= _side_by_side(predict, [split for split in here if split not in done], cores)
        return done | dict(zip(apart, from_workers, strict=True))


def _side_by_side(
    predict: Callable[[SplitModel, int], np.ndarray], splits: Sequence[SplitModel], cores: int
) -> dict[SplitModel, np.ndarray]:
    threads, libraries = max(1, min(cores, len(splits), MOST_THREADS)), ThreadpoolController()
    share = cores // threads
    # OpenMP keeps a limit for each thread, and BLAS one for the process.
    with (
        libraries.limit(limits=share),
        ThreadPoolExecutor(threads, initializer=lambda: libraries.limit(limits=share)) as pool,
    ):
        return dict(zip(splits, pool.map(predict, splits, repeat(share)), strict=True))
