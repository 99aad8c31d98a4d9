"""The base of models that score candidates from a batch of round graphs."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from tqdm import tqdm

from dialoggraph.data.collate import Collator, RoundBatch
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.ragged import Ragged, in_runs, pointers
from dialoggraph.data.rounds import Edges, History, RoundDataset
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import BaseModel
from dialoggraph.models.outputs import Output, Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.ranking import RankingObjective, RankingRecipe
from dialoggraph.vision.source import ImageSource

NODES_AT_ONCE = 7200


class RankingModel(BaseModel, Ranker):
    """Subclass this for a model of your own that ranks answers or next questions, and define `forward`.

    It is trained by cross-entropy unless you override `objective`. The arguments are those of `BaseModel`.
    """

    Recipe: ClassVar[Any] = RankingRecipe
    history_layout: History = "pairs"

    def forward(self, batch: RoundBatch) -> Output | Tensor:
        """The candidates' scores ``[B, K]``, either alone or with the edges' weights as an `Output`."""
        raise NotImplementedError(f"{type(self).__name__} has no forward")

    def objective(self, data: TrainingData, recipe: Any) -> Objective:
        return RankingObjective(self, data, recipe)

    def outputs(self, batch: RoundBatch) -> Output:
        """`forward` as an `Output`, in which padding has the score -inf."""
        output = self(batch)
        scores, alpha = output if isinstance(output, tuple) else (output, None)
        if not torch.is_tensor(scores) or scores.shape != batch.candidate_row.shape:
            gave = list(scores.shape) if torch.is_tensor(scores) else type(scores).__name__
            raise InputError(f"{type(self).__name__} gave {gave} for scores of {list(batch.candidate_row.shape)}")
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        return Output(scores.masked_fill(batch.candidate_row < 0, -torch.inf), alpha)

    def dataset(self, corpus: Corpus, edges: Edges = "query") -> RoundDataset:
        """The corpus's rounds that have candidates, as graphs with edges into each "query" or between "all" nodes."""
        return RoundDataset(corpus, self.task, edges, self.history_layout)

    def collator(
        self, corpus: Corpus, features: ImageSource | FeatureSource | None = None, hardware: Hardware | None = None
    ) -> Collator:
        """What turns the graphs of `dataset` into the batches that `forward` takes.

        Args:
            corpus: The dialogs.
            features: Their images' features, which must be of this model's kind.
            hardware: Where the batches will be used, by default on a CPU.
        """
        return Collator(
            corpus,
            self.tokenizer,
            self.checked_features(features, corpus.source),
            spelled=self.pretrained_encoder is not None,
            wide=hardware is not None and hardware.device.type != "cpu",
        )

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        images: ImageSource | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        dataset = self.dataset(corpus, edges)
        batches = _batches(dataset, rounds)
        parts = []
        with self.evaluating(hardware) as hardware:
            score = self.batch_scorer(self.collator(corpus, images, hardware), [rounds[batch] for batch in batches])
            for batch in tqdm(batches, "scoring", unit="batch", leave=False, disable=None, delay=1):
                graphs = dataset.graphs(rounds[batch])
                if cut is not None:
                    removed = graphs.ptr[:-1] + torch.from_numpy(cut[batch])
                    graphs.edge_index = graphs.edge_index[:, ~torch.isin(graphs.edge_index[0], removed)]
                parts.append(score(graphs))
        return Scored.join(parts)

    def batch_scorer(self, collator: Collator, batches: list[np.ndarray]) -> Callable[[Batch], Scored]:
        """What scores each of the ``batches`` of rounds in evaluation. Override it to share work between them."""
        return lambda graphs: scored(graphs, graphs.candidates >= 0, self.outputs(collator(graphs).to(self.device)))


def scored(graphs: Batch, real: Tensor, output: Output, attention: Tensor | None = None) -> Scored:
    """A batch's results without their padding. ``real`` ``[B, K]`` marks its candidates."""
    result = Scored.alone(Ragged.from_padded(output.scores.cpu().numpy(), real.numpy()))
    if output.alpha is not None:
        edges = graphs.batch[graphs.edge_index[1]].bincount(minlength=len(real))
        result = result._replace(weights=Ragged(output.alpha.T.float().cpu().numpy(), pointers(edges.numpy())))
    if attention is not None:
        values = attention.float().cpu().numpy()
        before_padding = values[:, ::-1].cumsum(axis=1)[:, ::-1] > 0
        result = result._replace(attention=Ragged.from_padded(values, before_padding))
    return result


def _batches(dataset: RoundDataset, rounds: np.ndarray) -> list[np.ndarray]:
    """Positions in ``rounds``, in runs that take about the memory of 64 ten-round dialogs, whatever their shape."""
    corpus = dataset.corpus
    nodes = corpus.position[rounds] + 2
    options = corpus.candidates(dataset.task).options.lengths[rounds]
    new_image = np.diff(corpus.dialog_of[rounds], prepend=-1) != 0
    cost = nodes + 30 * new_image + options // 50 + (dataset.edges == "all") * nodes**2 // 8
    # A batch is padded to its longest list, so a run ends where the lists get much longer or shorter.
    size_class = np.log2(np.maximum(options, 256)).astype(int)
    alike = np.split(np.arange(len(rounds)), np.flatnonzero(np.diff(size_class)) + 1)
    return [run for part in alike for run in in_runs(part, cost[part], NODES_AT_ONCE)]
