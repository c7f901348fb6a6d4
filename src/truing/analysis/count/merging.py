"""Merging the batches' sums into those of each group and of the whole table."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from truing.analysis.count.batches import CountJob
from truing.analysis.count.clusters import Shards
from truing.analysis.partitions import Partitions
from truing.analysis.periods import Key, Register, require_few_groups
from truing.errors import StorageError
from truing.stats.arrays import Floats, Ints
from truing.stats.counting.design import Design
from truing.stats.counting.sums import Adder, Clusters, Sums


class Merged(NamedTuple):
    """As in a batch's `Summary`, with `order` listing the groups as they should be read."""

    keys: list[Key]
    order: list[int]
    sizes: Floats
    sums: list[Sums]
    naive: Floats

    def regroup(self, group: Ints, keys: list[Key], slots: int) -> Merged:
        """Merge the groups that share a number."""
        cells = Adder((group[:, None] * slots + np.arange(slots)).ravel(), len(keys) * slots)
        sizes, sums = Adder(group, len(keys)).sum(self.sizes), [s.regroup(cells) for s in self.sums]
        return Merged(keys, [*range(len(keys))], sizes, sums, cells.sum(self.naive))

    def beside(self, other: Merged) -> Merged:
        """List another's groups after these."""
        return self._replace(
            sizes=np.hstack([self.sizes, other.sizes]),
            sums=[Sums.join(pair) for pair in zip(self.sums, other.sums, strict=True)],
            naive=np.hstack([self.naive, other.naive]),
        )


def merge(parts: Partitions, job: CountJob) -> tuple[Merged, Merged]:
    """Give the sums of the whole table and of its groups, with one slot for each answer."""
    try:
        groups, days, clusters = _sum_batches(parts, job)
    except OSError as error:
        raise StorageError(
            f"Cannot keep the clusters' working files: {error}. Set TMPDIR to a folder with room."
        ) from error
    whole = groups.regroup(np.zeros(len(groups.keys), np.intp), [()], job.slots)
    if job.design is not None:
        _check_labels_are_random(
            job.design, groups, days, clusters[1][0].drawn_together if clusters else 1.0
        )
    if clusters:
        groups, whole = (
            each._replace(sums=list(map(Clusters.widen, found, each.sums)))
            for each, found in zip((groups, whole), clusters, strict=True)
        )
    if job.basis == "top_class_only":
        return _with_misclassified(whole, job), _with_misclassified(groups, job)
    return whole, groups


def _sum_batches(
    parts: Partitions, job: CountJob
) -> tuple[Merged, dict[Key, Floats], list[list[Clusters]] | None]:
    register, merged, days = Register(), None, dict[Key, Floats]()
    with TemporaryDirectory(prefix="truing-") as folder:
        each_row = {"class_probabilities": job.slots, "top_class_only": 2}.get(job.basis, 1)
        measures = 1 if parts.reader.layout.amount is None else 2  # items, and perhaps money
        shards = Shards(Path(folder), parts.rows * each_row, job.slots, measures)
        for batch in parts.each(job.summarise):
            known, numbers = np.arange(len(register)), register.number(batch.keys)
            require_few_groups(len(register) * len(job.answers))
            new = Merged([], [], batch.sizes, batch.sums, batch.naive)
            merged = merged.beside(new) if merged else new
            merged = merged.regroup(np.concatenate([known, numbers]), register.keys, job.slots)
            for day, sizes in zip(batch.days[0], batch.days[1].T, strict=True):
                days[day] = days.get(day, 0) + sizes
            if batch.links is not None:
                shards.add(batch.links, numbers)
        assert merged is not None
        clusters = shards.clusters(len(register)) if job.cluster else None
    return merged._replace(order=register.order()), days, clusters


def _check_labels_are_random(
    design: Design, groups: Merged, days: dict[Key, Floats], together: float
) -> None:
    """Refuse labels that leave out, or dwell on, some scores, some groups or a span of time."""
    design.check_scores(together)
    design.check(groups.sizes[:3], lambda at: f" in {', '.join(groups.keys[at])!r}", together)
    if dated := sorted(day for day in days if day[0]):
        sizes = np.transpose([days[day] for day in dated])
        design.check(sizes.cumsum(axis=1), lambda at: f" up to {dated[at][0]}", together)
        design.check(sizes[:, ::-1].cumsum(axis=1), lambda at: f" from {dated[~at][0]}", together)


def _with_misclassified(merged: Merged, job: CountJob) -> Merged:
    """Let each class gain the items that were predicted as another, or refused."""
    labels = len(job.answers)

    def split(field: Floats) -> tuple[Floats, Floats]:
        slots = field.reshape(*field.shape[:-1], -1, job.slots)
        return slots[..., :labels], slots[..., labels:]

    def joined(name: str, field: Floats) -> Floats:
        own, strays = split(field)
        if name == "largest":
            both = np.maximum(own, strays.max(axis=-1, keepdims=True))
        elif np.isinf(strays).any():
            both = own + strays.sum(axis=-1, keepdims=True)
        else:
            others = strays.sum(axis=-1, keepdims=True) - strays[..., :labels]
            if job.design is None and name in ("estimate", "modelled"):
                others /= max(labels - 1, 1)
            elif job.design is None and labels != 2:
                others[1] = 0  # the errors may all belong elsewhere
            both = own + others
        return np.asarray(both.reshape(*field.shape[:-1], -1))

    sums = [Sums(*map(joined, Sums._fields, each)) for each in merged.sums]
    return merged._replace(sums=sums, naive=split(merged.naive)[0].reshape(len(sums), -1))
