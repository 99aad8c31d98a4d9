"""The family of the preset ``vqa``: the graph network, with what a frozen VQA model sees as evidence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, RoundBatch, moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.data.io.records import Round
from dialoggraph.data.text.tokenizer import UNKNOWN, Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models import folder
from dialoggraph.models.graph.graph_ranker import PLUS, SMALL_PLUS, Model
from dialoggraph.models.outputs import Output, Prediction, Reading, Scored
from dialoggraph.models.ranker import checked_question, one_round
from dialoggraph.models.ranking_model import scored
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.models.structure import Structure
from dialoggraph.models.vlm.blip import BLIP_VQA, PHOTO_SIZE, squeezed
from dialoggraph.models.vlm.blip_cache import BlipCache
from dialoggraph.models.vqa.evidence_batches import EvidenceCollator, WordPieces
from dialoggraph.models.vqa.evidence_head import EvidenceHead
from dialoggraph.models.vqa.mentions import words_that_are_not_nouns
from dialoggraph.models.vqa.open_answers import BEAM_WIDTH, open_answers
from dialoggraph.models.vqa.rewriting import may_refer, rewrite
from dialoggraph.models.vqa.unanswerable import check_is_question, settled_reply
from dialoggraph.models.vqa.viewers import FrozenVqa, LiveViewer, VqaReference
from dialoggraph.models.vqa.vqa_objective import VqaObjective, VqaRecipe
from dialoggraph.nn import EncodedGraph, Inferred
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.graph_ranking import GraphRecipe
from dialoggraph.vision.source import ImageSource

if TYPE_CHECKING:
    from dialoggraph.game.conversation import Conversation

VQA_FILE = "vqa.json"


class VqaSettings(ModelSettings, frozen=True):
    """The settings of the preset ``vqa``, beside those of the graph network.

    Args:
        vqa: The BLIP-VQA checkpoint, as ``OWNER/NAME`` or a folder.
        photo_size: The side, in pixels, of the square to which photos are squeezed.
        rewrite: Whether a question's pronoun is replaced before the VQA model reads it.
    """

    vqa: str = BLIP_VQA
    photo_size: Annotated[int, Meta(ge=16, le=1024, multiple_of=16)] = PHOTO_SIZE
    rewrite: bool = True


@register("vqa")
class VqaModel(Model):
    """Ranks answers about a photo. The graph says what a question refers to, and a VQA model looks for the answer.

    A model that was trained without photos reads only text, and can be given photos by fine-tuning.

    Args:
        settings: The architecture, as ``VqaModel.Settings``.
        tokenizer: The vocabulary.
        image_input: Always None, since the model reads no features.
        sentence_encoder: The encoder that ``settings.pretrained`` names, if it is loaded already.
        vqa: The model that ``settings.vqa`` names, if it is known already.
    """

    Settings: ClassVar[Any] = VqaSettings
    Recipe: ClassVar[Any] = VqaRecipe
    tasks: ClassVar[tuple[str, ...]] = ("answer",)
    presets: ClassVar[dict[str, Preset]] = {"vqa": Preset(PLUS | {"caption_dropout": 0.1}, SMALL_PLUS)}

    not_noun: Tensor
    saw_photos: Tensor

    def __init__(
        self,
        settings: VqaSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
        vqa: FrozenVqa | None = None,
    ) -> None:
        super().__init__(settings, tokenizer, None, sentence_encoder)
        self.vqa = vqa or FrozenVqa(VqaReference.named(settings.vqa))
        self.head = EvidenceHead(settings.word_size, settings.hidden_size, self.vqa.reference.size, settings.dropout)
        self.register_buffer("not_noun", torch.zeros(len(tokenizer), dtype=torch.bool))
        self.register_buffer("saw_photos", torch.tensor(False))
        # Only a conversation's own copy of the model has these two.
        self._live: LiveViewer | None = None
        self._pieces: WordPieces | None = None

    @classmethod
    def create(cls, settings: ModelSettings, tokenizer: Tokenizer, images: ImageSource) -> Self:
        if images.features is not None:
            raise InputError("the preset vqa reads photos, not features: pass `images`")
        model = super().create(settings, tokenizer, ImageSource())
        if model.pretrained_encoder is None:
            model.text_encoder.start_from(model.word_pieces(model.device).word_vectors())
        return model

    def objective(self, data: TrainingData, recipe: GraphRecipe) -> Objective:
        self.saw_photos |= data.images.photos is not None
        if data.fresh:
            not_nouns = words_that_are_not_nouns(data.corpus.texts)
            self.not_noun[UNKNOWN + 1 :] = torch.tensor([word in not_nouns for word in self.tokenizer.words])
        return VqaObjective(self, data, recipe)

    def rate_factors(self, recipe: GraphRecipe) -> dict[nn.Parameter, float]:
        assert isinstance(recipe, VqaRecipe)
        factors = super().rate_factors(recipe)
        text = set(self.parameters()) - set(self.head.parameters())
        return {parameter: factors.get(parameter, 1.0) * recipe.text_rate for parameter in text}

    @property
    def answers_openly(self) -> bool:  # type: ignore[override]
        return bool(self.saw_photos)

    @property
    def reads(self) -> set[str]:
        return super().reads | ({"image"} if self.saw_photos else set())

    @property
    def backbones(self) -> dict[str, Any]:
        return super().backbones | {"vqa": self.vqa}

    @classmethod
    def read_backbones(cls, path: Path, settings: Any) -> dict[str, Any]:
        reference = decode(read_json_bytes(path / VQA_FILE), VqaReference, path / VQA_FILE)
        return super().read_backbones(path, settings) | {"vqa": FrozenVqa(reference)}

    def write(self, path: Path) -> None:
        folder.write_json(path / VQA_FILE, self.vqa.reference)
        super().write(path)

    def viewer(self, device: torch.device) -> BlipCache | LiveViewer:
        """What looks at photos: in a conversation with a memory of its own, and otherwise with the one on disk."""
        return self._live or BlipCache(self.vqa.loaded(self.settings.photo_size, device))

    def word_pieces(self, device: torch.device) -> WordPieces:
        """The bridge from this model's words to the VQA model's."""
        return self._pieces or WordPieces(self.vqa.loaded(self.settings.photo_size, device), self.tokenizer)

    def forward(self, batch: RoundBatch) -> Output:
        """As the graph network, with the `RoundEvidence` that `collator` puts into ``batch.images``."""
        graph = self.encode(batch)
        return self._output(graph, self.infer(graph), batch.images)

    def collator(
        self, corpus: Corpus, features: ImageSource | FeatureSource | None = None, hardware: Hardware | None = None
    ) -> EvidenceCollator:
        device = self.device if hardware is None else hardware.device
        photos = features.photos if isinstance(features, ImageSource) and self.saw_photos else None
        viewer = None if photos is None else self.viewer(device)
        pieces = None if photos is None else self.word_pieces(device)
        wide = device.type != "cpu"
        return EvidenceCollator(corpus, self.tokenizer, None, photos, viewer, pieces, spelled=True, wide=wide)

    def batch_scorer(self, collator: Collator, batches: list[np.ndarray]) -> Callable[[Batch], Scored]:
        if not self.saw_photos:
            return super().batch_scorer(collator, batches)
        assert isinstance(collator, EvidenceCollator)
        self._checked_photos(collator.photos).check_covers(collator.corpus)
        return partial(self._score_with_photos, collator)

    def reading(self, dialog: Dialog, question: str | None, weights: np.ndarray) -> Reading:
        asked = checked_question(question)
        if not (self.saw_photos and self.settings.rewrite and weights.any()):
            return Reading(asked)
        return rewrite(asked, dialog, weights, self.not_nouns)

    def answer(
        self, dialog: Dialog, question: str, candidates: Sequence[str] | None = None, image: Any = None
    ) -> Prediction:
        """As `Ranker.answer`. Without ``candidates``, the VQA model's answers and the stock replies are ranked."""
        if candidates is not None or not self.saw_photos:
            return super().answer(dialog, question, candidates, image)
        check_is_question(checked_question(question))
        corpus, images = one_round(dialog, Round(question, None, [question]), image)
        photo = self._checked_photos(images.photos)[corpus.image_ids[0]]
        reading = Reading(question)
        if may_refer(question):
            (weights,) = self.edges_of(corpus, np.array([len(dialog.history)]))
            reading = self.reading(dialog, question, _mean_over_steps(weights))
        if settled := settled_reply(question, dialog, reading, self.not_nouns):
            return settled
        offsets = open_answers(self.viewer(self.device).answers(photo, reading.question, BEAM_WIDTH))
        ranked = super().answer(dialog, question, list(offsets), image)
        weighed = ranked.probabilities * np.exp(list(offsets.values()))
        reply = replace(ranked, probabilities=weighed / weighed.sum())
        return replace(reply, structure=reply.structure and replace(reply.structure, prediction=reply.best))

    def structure(self, dialog: Dialog, question: str | None = None, image: Any = None) -> Structure | None:
        """The edges come from the text alone, so this needs no photo."""
        found = Model.structure(self._blind(), dialog, question)
        if found is None:
            return None
        reading = self.reading(dialog, question, found.matrix()[-1, :-1])
        settled = self._live and settled_reply(str(question), dialog, reading, self.not_nouns)
        return settled.structure if settled else replace(found, read_as=reading.question)

    def edges_of(
        self, corpus: Corpus, rounds: np.ndarray, images: ImageSource | None = None, hardware: Hardware | None = None
    ) -> list[np.ndarray]:
        return Model.edges_of(self._blind(), corpus, rounds, None, hardware)

    def converse(
        self,
        caption: str,
        candidates: Sequence[str] | None = None,
        image: Any = None,
        image_id: int | str | None = None,
    ) -> Conversation:
        """As `Ranker.converse`. The photo is read and encoded now, and nothing about it is written to disk."""
        if not self.saw_photos:
            return super().converse(caption, candidates, image, image_id)
        images, name = ImageSource.of_image(image, image_id)
        size = self.settings.photo_size
        photo = squeezed(self._checked_photos(images.photos).image(name, size), size)
        twin = copy(self)
        twin._live = LiveViewer(self.vqa.loaded(size, self.device))
        twin._pieces = self.word_pieces(self.device)
        twin._live.look(photo)
        return Model.converse(twin, caption, candidates, photo, image_id)

    @cached_property
    def not_nouns(self) -> set[str]:
        """The words that the training dialogs showed not to be nouns."""
        return set(compress(self.tokenizer.words, self.not_noun[UNKNOWN + 1 :].tolist()))

    def _blind(self) -> Self:
        twin = copy(self)
        twin._buffers = self._buffers | {"saw_photos": torch.tensor(False)}
        return twin

    def _checked_photos(self, photos: Photos | None) -> Photos:
        if photos is None:
            raise InputError("the model looks at photos: pass `images`, or a photo as `image`")
        return photos

    def _score_with_photos(self, collator: EvidenceCollator, graphs: Batch) -> Scored:
        batch = collator.texts_of(graphs)
        graph = self.encode(batch.to(self.device))
        inferred = self.infer(graph)
        source, target = graphs.edge_index.numpy()
        into_query = _mean_over_steps(inferred.alpha.T.float().cpu().numpy()) * ~graphs.observed.numpy()[target]
        weights = np.split(np.bincount(source, into_query, graphs.num_nodes), graphs.ptr[1:-1].tolist())
        corpus, rounds = collator.corpus, graphs.round.numpy()
        questions = [
            self.reading(corpus.before(round_), corpus.texts[corpus.question[round_]], own[:-1]).question
            for round_, own in zip(rounds, weights, strict=True)
        ]
        # The VQA model always computes in fp32, so that its cache serves runs of any precision.
        with torch.autocast(self.device.type, enabled=False):
            evidence = moved(collator.evidence(batch, collator.see(rounds, questions)), self.device)
        return scored(graphs, graphs.candidates >= 0, self._output(graph, inferred, evidence))

    def _output(self, graph: EncodedGraph, inferred: Inferred, evidence: Any) -> Output:
        scores = self.score(graph, inferred, graph.candidates)
        if evidence is None:
            return Output(scores, inferred.alpha)
        rounds = evidence.rounds
        candidates = graph.candidates._replace(row=graph.candidates.row[rounds])
        embeddings = self.text_encoder.embedding.weight
        with torch.autocast(scores.device.type, enabled=False):
            seen = self.head(scores[rounds], inferred.state[rounds], evidence, embeddings, candidates)
        return Output(scores.index_copy(0, rounds, seen), inferred.alpha)


def _mean_over_steps(weights: np.ndarray) -> np.ndarray:
    """``[E, steps]`` to ``[E]``. A model without edges has no steps."""
    return weights.sum(axis=1) / max(weights.shape[1], 1)
