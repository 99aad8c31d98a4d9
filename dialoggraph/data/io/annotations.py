"""Files with one record for a round: dense relevance and antecedent labels."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.images.image_ids import ImageId, image_key
from dialoggraph.data.io.json_files import read_records
from dialoggraph.errors import InputError

log = logging.getLogger(__name__)


class RoundRecord(msgspec.Struct):
    """Records check themselves as they are decoded; the decoder reports a ValueError with the record's place."""

    image_id: ImageId
    round_id: int

    def __post_init__(self) -> None:
        cause = "round_id counts from 1" if self.round_id < 1 else self.fault()
        if cause:
            raise ValueError(f"{self.place}: {cause}")

    def fault(self) -> str | None:
        """What is wrong with the record's own keys, or None."""
        return None

    @property
    def place(self) -> str:
        """How messages name the record's round."""
        return f"image {self.image_id}, round {self.round_id}"


class DenseRecord(RoundRecord):
    """How relevant each answer option of a round is. The official files differ in the key."""

    gt_relevance: list[float] | None = None
    relevance: list[float] | None = None

    @property
    def values(self) -> list[float]:
        """The relevance of each option, under either key."""
        return self.gt_relevance or self.relevance or []

    def fault(self) -> str | None:
        """Why the values are no relevance, or None."""
        if not self.values:
            return "it has no values under 'gt_relevance' or 'relevance'"
        return None if all(0 <= value <= 1 for value in self.values) else "relevance must lie between 0 and 1"


class AntecedentRecord(RoundRecord):
    """The nodes that a round's pronouns refer to: 0 is the caption, and k the k-th QA pair."""

    nodes: list[int]

    def fault(self) -> str | None:
        """Why a node cannot be an antecedent, or None."""
        late = [node for node in self.nodes if not 0 <= node < self.round_id]
        return f"node {late[0]} does not come before this round" if late else None


def locate[Located: RoundRecord](
    records: Iterable[tuple[str, Located]], corpus: Corpus, path: StrPath, every: np.ndarray | None = None
) -> dict[int, tuple[str, Located]]:
    """Each record with its place, by the row of its round. Records of other images are passed over.

    ``every`` ``[R]`` marks the rounds that the file must cover. Where dialogs share an image, a round's k-th
    record then goes to the k-th of them. Without it that would be a guess, and such a record is refused.
    """
    dialogs_of: dict[str, list[int]] = defaultdict(list)
    for dialog, key in enumerate(corpus.image_keys):
        dialogs_of[key].append(dialog)
    starts, lengths = corpus.round_ptr.tolist(), np.diff(corpus.round_ptr).tolist()
    rows_of: dict[tuple[str, int], list[int]] = {}
    seen: Counter[tuple[str, int]] = Counter()
    located, foreign = {}, 0
    for place, record in records:
        key, round_id = slot = image_key(record.image_id), record.round_id
        place = f"{place}: {record.place}"
        if key not in dialogs_of:
            foreign += 1
            continue
        if slot not in rows_of:
            rows = [starts[dialog] + round_id - 1 for dialog in dialogs_of[key] if round_id <= lengths[dialog]]
            rows_of[slot] = [row for row in rows if every is None or every[row]] or rows
        rows = rows_of[slot]
        if not rows:
            raise InputError.at(path, place, f"its dialog in {corpus.source} has no such round")
        if every is None and len(rows) > 1:
            raise InputError.at(path, place, f"{len(rows)} dialogs in {corpus.source} share this image")
        if seen[slot] == len(rows):
            raise InputError.at(path, place, "this round is doubled: an earlier record has it too")
        located[rows[seen[slot]]] = place, record
        seen[slot] += 1
    if not located:
        raise InputError.at(path, None, f"none of its images is in {corpus.source}")
    if foreign:
        log.info("%s: passed over %d records of images that are not in %s", path, foreign, corpus.source)
    return located


def read_dense(path: StrPath, corpus: Corpus, task: Task = "answer") -> dict[int, np.ndarray]:
    """Each labelled round's relevance: one value for each answer option that the file itself gave it."""
    if task != "answer":
        raise InputError.at(path, None, f"dense relevance is for answers, and the task is {task}")
    options = corpus.answer_candidates.options.lengths
    relevance = {}
    for row, (place, record) in locate(read_records(path, DenseRecord, "relevance records"), corpus, path).items():
        values = record.values
        if len(values) != options[row]:
            cause = f"it has {len(values)} values, but the round has {options[row]} options in {corpus.source}"
            raise InputError.at(path, place, cause)
        if any(values):
            relevance[row] = np.array(values)
        else:
            log.warning("%s: %s: no option is relevant, so NDCG is undefined and the round is left out", path, place)
    if not relevance:
        raise InputError.at(path, None, "no round has a relevant option")
    covered = len(np.unique(corpus.dialog_of[list(relevance)]))
    if covered < len(corpus):
        log.warning("%s: its relevance covers %d of %d dialogs in %s", path, covered, len(corpus), corpus.source)
    return relevance


def read_antecedents(path: StrPath, corpus: Corpus) -> dict[int, list[int]]:
    """For each labelled round the nodes (0 the caption, k the k-th QA pair) that its pronouns refer to."""
    located = locate(read_records(path, AntecedentRecord, "antecedent records"), corpus, path)
    return {row: sorted(set(record.nodes)) for row, (_, record) in located.items()}
