"""The graph guesser on SigLIP, with what a search among one's own photos needs besides."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F
from msgspec import Meta
from msgspec.structs import replace
from torch import Tensor
from tqdm import tqdm

from dialoggraph import hub
from dialoggraph.data.collate import Collator
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.passages import CAPTION_WORDS
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.finder.probes import ProbeBank, Probes
from dialoggraph.models.finder.questions import QUESTIONS
from dialoggraph.models.finder.reading import Reading
from dialoggraph.models.finder.second_look import SecondLook
from dialoggraph.models.graph.graph_guesser import IMAGE_NODE, GraphGuesser, GraphGuesserSettings
from dialoggraph.models.guesser import Guess
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import ImageInput
from dialoggraph.models.structure import Structure
from dialoggraph.nn.aligned_sum import AlignedSum
from dialoggraph.nn.hubness import Hubness
from dialoggraph.nn.retrieval import ranks_among
from dialoggraph.nn.text.sentence_cache import encode_texts
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.retrieval_losses import ContrastiveRecipe
from dialoggraph.training.recipes import Weight
from dialoggraph.vision.source import ImageSource

_ALIGNED = GraphGuesser.presets["pretrained"]


class FinderSettings(GraphGuesserSettings, frozen=True):
    """The graph guesser's settings, and how the finder weighs its evidence.

    Args:
        questions: The yes-or-no questions that it can ask.
        sharpness: The factor from cosines to log-probabilities.
        hubness_weight: The share of an image's `Hubness` that is taken off its cosine.
        answer_weight: The factor on the log-probability of each answer that a probe models.
        least_cosine: If no photo's plain cosine to the description reaches this, nothing fits well.
        second_look: The VQA model for a second look, if there is one.
        look_weights: The factors on `SecondLook.agreement`.
    """

    questions: Annotated[tuple[str, ...], Meta(min_length=1)] = QUESTIONS
    sharpness: Annotated[float, Meta(gt=0)] = 80.0
    hubness_weight: Weight = 0.3
    answer_weight: Weight = 0.7
    least_cosine: float = 0.05
    second_look: hub.Backbone | None = None
    look_weights: tuple[float, float, float, float] = (1.4, 1.0, 0.5, 0.8)


@register("finder")
class Finder(GraphGuesser):
    """Scores photos by the graph's guess, by probes for yes-or-no answers, and on request by a second look.

    Scores are log-probabilities, up to a constant. The text encoder multiplies in 8 bits where that is faster.
    The arguments are those of `GraphGuesser`, with an encoder that matches images.
    """

    Settings: ClassVar[Any] = FinderSettings
    presets: ClassVar[dict[str, Preset]] = {"find": Preset(_ALIGNED.values | _ALIGNED.small)}
    searches = True
    corrects_sum = False
    aligned: AlignedSum

    def __init__(
        self,
        settings: FinderSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__(settings, tokenizer, image_input, sentence_encoder)
        if self.aligned is None:
            raise InputError("a finder needs `pretrained` to be a model of both texts and images, such as SigLIP")
        self.encoder.use_int8()
        self.bank = ProbeBank(settings.questions, self.image_input.width)
        self.hubness = Hubness(self.image_input.width)

    @classmethod
    def create(cls, settings: Any, tokenizer: Tokenizer, images: ImageSource) -> Self:
        """Features that do not say what made them are taken to come from the text encoder's own model."""
        model = super().create(settings, tokenizer, images)
        model.image_input = replace(model.image_input, extractor=model.image_input.extractor or settings.pretrained)
        return model

    def describe(self) -> dict[str, Any]:
        """As for any model, with the questions counted and not listed."""
        facts = super().describe()
        return facts | {"settings": facts["settings"] | {"questions": len(self.settings.questions)}}

    @property
    def encoder(self) -> SentenceEncoder:
        """The frozen text encoder."""
        assert self.pretrained_encoder is not None
        return self.pretrained_encoder

    @cached_property
    def second_look(self) -> SecondLook:
        """The second look, whose model is loaded when it is first needed."""
        if self.settings.second_look is None:
            raise InputError("this finder has no model for a `second_look`")
        return SecondLook(self.settings.second_look, self.settings.look_weights, self.device)

    def objective(self, data: TrainingData, recipe: ContrastiveRecipe) -> Objective:
        """The graph guesser's objective. A fresh model first fits its probes to the dialogs' answers."""
        objective = super().objective(data, recipe)
        if data.fresh:
            pool = self.pool_for(data.corpus, data.images)
            dialogs = zip(pool.rows_of(data.corpus).tolist(), data.corpus, strict=True)
            self.fit_probes(pool.vectors, ((row, *pair) for row, dialog in dialogs for pair in dialog.history))
        return objective

    def fit_scales(self, images: Tensor, collator: Collator) -> None:
        """As for the graph guesser, and then cluster the captions for `Hubness`."""
        super().fit_scales(images, collator)
        captions = self._text_vectors(collator)[0].float().to(self.device)
        self.hubness.fit(F.normalize(self.aligned.from_caption(captions)))

    def fit_probes(self, images: Tensor, rounds: Iterable[tuple[int, str, str]]) -> None:
        """Fit the probes anew. Each of the ``rounds`` is a row of ``images`` ``[N, C]``, a question and its answer."""
        texts = self._encoded(self.settings.questions)
        self.bank.fit(images.to(self.device), texts, self.aligned.whitening, rounds)

    def probes(self, questions: Iterable[str] = ()) -> Probes:
        """Return the model's own probes, and one made from the text of each other yes-or-no question."""
        own = self.bank()
        others = [question for question in questions if own.find(question) is None]
        return self.bank(others, self._encoded(others), self.aligned.whitening) if others else own

    def graph_guesses(self, readings: Sequence[Reading], hardware: Hardware | None = None) -> list[Tensor]:
        """Return for each reading the unit guesses ``[S, C]`` from its first 1 to S lines in the graph."""
        corpus = corpus_of_openings([reading.graph for reading in readings])
        dialogs = np.arange(len(corpus))
        with self.evaluating(hardware):
            guesses = F.normalize(self.guesses(self.tokenize(corpus, dialogs, hardware), dialogs))
        return list(guesses.to(self.device).split((corpus.answered + 1).tolist()))

    def scores(self, reading: Reading, guesses: Tensor, probes: Probes, images: Tensor, hubness: Tensor) -> Tensor:
        """Return the ``[T + 1, N]`` scores after the caption and after each round.

        Args:
            reading: A dialog of T rounds, as read with ``probes``.
            guesses: Its `graph_guesses`.
            probes: The model of the answers.
            images: ``[N, C]`` unit vectors.
            hubness: ``[N]``, what `hubness` gives for them.
        """
        settings = self.settings
        lines = len(reading.dialog.history) + 1
        by_graph = settings.sharpness * (F.linear(images, guesses).T - settings.hubness_weight * hubness)
        heard = np.searchsorted(reading.in_graph, np.arange(lines), side="right")
        scores = F.pad(by_graph, (0, 0, 1, 0))[heard.tolist()]
        if reading.answers:
            rows, said_yes = zip(*reading.answers.values(), strict=True)
            log_p = probes.log_likelihoods(rows, images)[range(len(rows)), list(map(int, said_yes))]
            # A later answer to the same question replaces the earlier one.
            counted: dict[int, Tensor] = {}
            for line, row, evidence in zip(reading.answers, rows, settings.answer_weight * log_p, strict=True):
                scores[line:] += evidence - counted.get(row, 0)
                counted[row] = evidence
        return scores

    def plain_cosines(self, descriptions: Sequence[str], images: Tensor) -> Tensor:
        """Return the text encoder's own ``[D, N]`` cosines, which tell whether a photo fits at all."""
        return F.linear(F.normalize(self._encoded(descriptions)), images.to(self.device))

    def structure_of(self, reading: Reading, scores: Tensor, best: str | None) -> Structure:
        """Return each line's weight, from the dialog's `scores`. ``best`` names the photo that won.

        The graph, and each answer that a probe models, get a share by how far they spread the photos' scores.
        The graph's share is divided by its edge weights.
        """
        answered = list(reading.answers)
        by_answers = scores[answered] - scores[[line - 1 for line in answered]]
        terms = torch.cat([(scores[-1] - by_answers.sum(dim=0)).unsqueeze(0), by_answers])
        spreads = terms.std(dim=1, correction=0).cpu().numpy() + 1e-6 if terms.numel() else np.ones(len(terms))
        weights = np.zeros((len(scores), self.settings.em_steps), np.float32)
        weights[answered] = spreads[1:, None]
        if reading.in_graph:
            with self.evaluating():
                collator = self.tokenize(corpus_of_openings([reading.graph]), np.zeros(1, int))
                weights[reading.in_graph] = spreads[0] * self._edge_weights(collator, "query")
        return Structure.around(IMAGE_NODE, reading.dialog, weights / weights.sum(axis=0).clip(1e-9), best)

    def target_ranks(
        self, corpus: Corpus, pool: Pool, hardware: Hardware | None = None, photos: Photos | None = None
    ) -> np.ndarray:
        """As for any guesser. With ``photos``, each dialog's last round gets a second look, if the model has one."""
        if photos is not None and self.settings.second_look is not None:
            photos.check_covers(corpus)
        probes = self.probes()
        readings = [Reading.of(corpus[dialog], probes) for dialog in corpus.by_image.tolist()]
        games = zip(
            readings, self.graph_guesses(readings, hardware), pool.rows_of(corpus)[corpus.by_image], strict=True
        )
        images = pool.vectors.to(self.device)
        hubness = self.hubness(images)
        ranks = []
        for reading, guesses, target in tqdm(games, "guessing", len(readings), leave=False, disable=None, delay=1):
            scores = self.scores(reading, guesses, probes, images, hubness)
            if photos is not None and self.settings.second_look is not None:
                scores[-1] = self.second_look(scores[-1], reading.dialog, lambda row: photos[pool.keys[row]])
            ranks.append(ranks_among(scores / self.settings.sharpness, np.full(len(scores), target), pool))
        return np.concatenate(ranks)

    def _guess(self, dialog: Dialog, pool: Pool, hardware: Hardware | None) -> Guess:
        probes = self.probes()
        reading = Reading.of(dialog, probes)
        images = pool.vectors.to(self.device)
        scores = self.scores(reading, self.graph_guesses([reading], hardware)[0], probes, images, self.hubness(images))
        cosines = scores.cpu() / self.settings.sharpness
        best = Guess(dialog, pool, cosines).best
        return Guess(dialog, pool, cosines, self.structure_of(reading, scores, f"image {best}"))

    def _encoded(self, texts: Sequence[str]) -> Tensor:
        spelled = [" ".join(normalise(text, self.tokenizer.rules)[:CAPTION_WORDS]) for text in texts]
        return torch.from_numpy(encode_texts(self.encoder, spelled)).float().to(self.device)
