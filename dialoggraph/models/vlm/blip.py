"""BLIP-VQA, frozen: look at a photo once, then put any number of questions to it."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from dialoggraph import hub
from dialoggraph.errors import InputError
from dialoggraph.models.vlm.blip_decoding import AnswerTree
from dialoggraph.models.vlm.blip_layers import ENCODER, BlipLayers, Memory

BLIP_VQA = hub.BLIP_VQA
ARCHITECTURE = "BlipForQuestionAnswering"
PHOTO_SIZE = 256
FIRST_WORDS = 32
MAX_TEXT_PIECES = 64
# Attention over a packed row is quadratic in its length, so rows are kept short.
_QUESTIONS_AT_ONCE = 24
_ANSWERS_AT_ONCE = 256

Sight = list[Memory]
"""A photo as the question encoder reads it: the keys and values of each layer's cross-attention."""


class Evidence(NamedTuple):
    """What the model makes of some questions about a photo, before it has said a word.

    Args:
        pieces: ``[questions, FIRST_WORDS]`` ids of the likeliest first word pieces of the answer, best first.
        log_probs: ``[questions, FIRST_WORDS]`` log-probabilities of those.
        state: ``[questions, channels]`` states of the decoder, from which they were read.
    """

    pieces: Tensor
    log_probs: Tensor
    state: Tensor

    @classmethod
    def join(cls, parts: Sequence[Evidence]) -> Evidence:
        """Return the questions of all parts, one after another."""
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class Answer(NamedTuple):
    """An answer's ``text``, the ``log_prob`` of all of it with its end mark, and that of its first piece."""

    text: str
    log_prob: float
    first_log_prob: float


def as_prompt(question: str) -> str:
    """Write a question as the model saw questions in training.

    >>> as_prompt(" Is it  sunny")
    'is it sunny?'
    """
    return " ".join(question.lower().split()).rstrip("?!. ") + "?"


def squeezed(photo: Image.Image, size: int) -> Image.Image:
    """Return the square that the model sees of a photo."""
    return photo.resize((size, size), Image.Resampling.BICUBIC)


def word_pieces(tokenizer: Tokenizer, texts: Sequence[str]) -> list[tuple[int, ...]]:
    """As `Blip.pieces`, for a process that holds only the model's ``tokenizer``."""
    return [tuple(text.ids) for text in tokenizer.encode_batch(list(texts), add_special_tokens=False)]


class Blip:
    """A ``BlipForQuestionAnswering`` checkpoint, for inference.

    Args:
        source: ``OWNER/NAME``, a folder, or a reference.
        photo_size: The side, in pixels, of the square to which photos are squeezed.
        device: Where the model runs. On a CPU its weights are mapped from their file, not copied.
    """

    def __init__(
        self, source: hub.Source = BLIP_VQA, photo_size: int = PHOTO_SIZE, device: str | torch.device = "cpu"
    ) -> None:
        self.backbone = hub.reference(source)
        self.photo_size = photo_size
        self.device = torch.device(device)
        folder = hub.model_folder(self.backbone, needs=["tokenizer.json"])
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("architectures") != [ARCHITECTURE]:
            raise InputError.at(self.backbone.name, None, f"it is not a {ARCHITECTURE} model, such as {BLIP_VQA}")
        stored = [load_file(file, device=str(device)) for file in hub.weight_files(folder)]
        self.layers = BlipLayers({name: tensor.float() for part in stored for name, tensor in part.items()}, config)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TEXT_PIECES)
        # A "[SEP]" that somebody types is text.
        self.tokenizer.encode_special_tokens = True
        self._colours = json.loads((folder / "preprocessor_config.json").read_bytes())

    def photo_states(self, photo: Image.Image) -> Tensor:
        """Return the ``[1 + patches, channels]`` states of an RGB photo. This is most of the work."""
        square = squeezed(photo, self.photo_size)
        pixels = (np.asarray(square) / 255 - self._colours["image_mean"]) / self._colours["image_std"]
        return self.layers.photo_states(torch.from_numpy(pixels).permute(2, 0, 1).float().to(self.device))

    def sight(self, photo_states: Tensor) -> Sight:
        """Prepare `photo_states` for any number of questions."""
        return self.layers.cross_memories(ENCODER, photo_states.to(self.device).float())

    def look(self, photo: Image.Image) -> Sight:
        """Prepare an RGB photo for any number of questions."""
        return self.sight(self.photo_states(photo))

    def evidence(self, sight: Sight, questions: Sequence[str]) -> Evidence:
        """Return the distribution over the first word of the answer to each question."""
        parts = [_evidence(tree) for _, tree in self._read(sight, questions)]
        return Evidence.join(parts)

    def answers(self, sight: Sight, questions: Sequence[str], width: int = 4) -> tuple[list[list[Answer]], Evidence]:
        """Return up to ``width`` answers to each question by beam search, best first, and the `evidence`."""
        answers = []
        parts = []
        for _, tree in self._read(sight, questions):
            for first, beams in zip(tree.first_words, tree.beam_search(width, *self._marks_and_endings), strict=True):
                answers.append(
                    [Answer(self.tokenizer.decode(pieces), total, first[pieces[0]].item()) for pieces, total in beams]
                )
            parts.append(_evidence(tree))
        return answers, Evidence.join(parts)

    def log_likelihoods(self, sight: Sight, questions: Sequence[str], answers: Sequence[Sequence[str]]) -> list[Tensor]:
        """Return, for each question, the ``[answers]`` log-probabilities of its own answers, end mark included."""
        at_once = min(_QUESTIONS_AT_ONCE, max(1, _ANSWERS_AT_ONCE // max([1, *map(len, answers)])))
        found: list[Tensor] = []
        for numbers, tree in self._read(sight, questions, at_once):
            pairs = [(root, pieces) for root, number in enumerate(numbers) for pieces in self.pieces(answers[number])]
            found += tree.log_likelihoods(pairs).split([len(answers[number]) for number in numbers])
        return found

    def pieces(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Return the ids of each text's word pieces, without marks."""
        return word_pieces(self.tokenizer, texts)

    @cached_property
    def _marks_and_endings(self) -> tuple[Tensor, Tensor]:
        spelling = [self.tokenizer.id_to_token(piece) or "[]" for piece in range(self.layers.text["vocab_size"])]
        marks = [piece for piece, text in enumerate(spelling) if text.startswith("[")]
        endings = [piece for piece, text in enumerate(spelling) if text.startswith("##")]
        return torch.tensor(marks, device=self.device), torch.tensor(endings, device=self.device)

    def _read(
        self, sight: Sight, questions: Sequence[str], at_once: int = _QUESTIONS_AT_ONCE
    ) -> Iterator[tuple[range, AnswerTree]]:
        for start in range(0, len(questions), at_once):
            numbers = range(start, min(start + at_once, len(questions)))
            encoded = self.tokenizer.encode_batch([as_prompt(questions[number]) for number in numbers])
            rows = [(token, place, root) for root, text in enumerate(encoded) for place, token in enumerate(text.ids)]
            tokens, positions, question_of = torch.tensor(rows, device=self.device).T
            states, _ = self.layers.text_states(ENCODER, tokens, positions, question_of[:, None] == question_of, sight)
            yield numbers, AnswerTree(self.layers, states, question_of)


def _evidence(tree: AnswerTree) -> Evidence:
    best = tree.first_words.topk(min(FIRST_WORDS, tree.first_words.size(1)))
    return Evidence(best.indices, best.values, tree.first_states)
