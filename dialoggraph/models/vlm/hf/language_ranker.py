"""A decoder-only language model, with or without images, as a ranker."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from dialoggraph import hub
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.records import Round
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Prediction
from dialoggraph.models.ranker import Example, Ranker, checked_question, one_round
from dialoggraph.models.structure import Structure
from dialoggraph.models.vlm.hf.causal_model import CausalModel, with_fast_products
from dialoggraph.models.vlm.hf.hub_ranker import PROPOSALS, HubRanker
from dialoggraph.models.vlm.hf.prefix_tree import common_length
from dialoggraph.models.vlm.hf.prompts import Prompts
from dialoggraph.models.vlm.hf.protocol import PLAIN_PROMPT, protocol_of
from dialoggraph.vision.source import ImageSource

MAX_PROPOSED_TOKENS = 20
_SHOWN_DIALOG = Dialog("CAPTION", [("QUESTION 1", "ANSWER 1")])


@dataclass
class _Loaded:
    model: CausalModel | None = None
    hardware: Hardware | None = None
    shown: object = None


class LanguageRanker(HubRanker):
    """Scores a candidate by ``log p(prompt + candidate) - log p(prompt)``, with each text tokenized whole.

    Args:
        backbone: The model.
        hardware: Where it runs, unless a call names other hardware.
        options: The fields of `Protocol` that differ from the defaults.
    """

    def __init__(self, backbone: hub.Backbone, hardware: Hardware, options: dict[str, Any]) -> None:
        super().__init__(backbone, hardware)
        self.reads_photos = _reads_photos(backbone)
        self._loaded = _Loaded()
        self._ask_by(hub.load_processor(backbone, "AutoProcessor" if self.reads_photos else "AutoTokenizer"), options)

    def with_protocol(self, **options: Any) -> LanguageRanker:
        """Return a ranker with some fields of the protocol changed, which shares the weights and the current photo."""
        other = copy.copy(self)
        other._ask_by(self.prompts.processor, msgspec.structs.asdict(self.settings) | options)
        return other

    def _ask_by(self, processor: Any, options: dict[str, Any]) -> None:
        has_template = getattr(processor, "chat_template", None)
        self.settings = protocol_of(options if has_template else {"prompt": PLAIN_PROMPT} | options)
        self._graph: Ranker | None = None
        try:
            self.prompts = Prompts(processor, self.settings)
        except Exception as error:  # a chat template can raise anything
            raise InputError.at(self.name, None, f"no prompt can be written: {error}") from error

    @property
    def protocol(self) -> dict[str, Any]:
        """The model, and every choice that its scores depend on."""
        settings = msgspec.structs.asdict(self.settings)
        applies = {
            "instruction": self.settings.prompt == "chat",
            "history_model": self.settings.history == "graph",
            "tiles": self.reads_photos,
        }
        shown = replace(_SHOWN_DIALOG, history=[]) if self.settings.history == "none" else _SHOWN_DIALOG
        before, end = self.prompts.text(shown, "QUESTION")
        example = {"example": f"{before}CANDIDATE{end * self.settings.end_mark}"}
        return super().protocol | {name: value for name, value in settings.items() if applies.get(name, True)} | example

    def score_example(self, example: Example) -> np.ndarray:
        """Return each candidate's log-likelihood after the example's whole dialog, or its mean over the tokens."""
        tokens = self.prompts.tokens(example.dialog, str(example.question), example.candidates)
        prompt, *candidates = self.model_for(example).log_probs(tokens.shared, [tokens.prompt, *tokens.candidates])
        sums = np.array([values.sum(dtype=float) for values in candidates]) - prompt.sum(dtype=float)
        lengths = np.array([len(own) - common_length(own, tokens.prompt) for own in tokens.candidates])
        # Without an end mark an empty candidate has no token, and would be certain.
        return np.where(lengths == 0, -np.inf, sums / np.maximum(lengths, 1) if self.settings.score == "mean" else sums)

    def model_for(self, example: Example) -> CausalModel:
        """Return the model, loaded on the ranker's hardware and shown the example's photo."""
        shown = (self._photo_digest(example), self.settings.prompt, self.settings.tiles) if self.reads_photos else None
        loaded = self._loaded
        if loaded.model is None or loaded.hardware != self.hardware:
            loaded.model = None  # or both would be in memory
            kind = "AutoModelForImageTextToText" if self.reads_photos else "AutoModelForCausalLM"
            network = hub.load_model(self.backbone, kind, dtype="bfloat16" if self.hardware.bf16 else "float32")
            loaded.model = CausalModel(with_fast_products(network.to(self.hardware.device)))
            loaded.hardware = self.hardware
            loaded.shown = None
        if shown != loaded.shown:
            loaded.model.begin(self.prompts.opening(example.photo))
            loaded.shown = shown
        return loaded.model

    def edges_of(
        self, corpus: Corpus, rounds: np.ndarray, images: ImageSource | None = None, hardware: Hardware | None = None
    ) -> list[np.ndarray]:
        """Return, for each round, the weights ``[nodes, 1]`` of the caption and the earlier rounds.

        A node's weight is its share in how far the distribution of the answer's first token moves when one node is
        left out. That takes a pass over the dialog for each node.
        """
        self.hardware = hardware or self.hardware
        source = ImageSource.of(images)
        weights = []
        for round_, kept in zip(rounds, self._kept_rounds(corpus, rounds, source), strict=True):
            with self._naming(corpus, round_):
                weights.append(self._influence(self.example(corpus, round_, source), kept)[:, None])
        return weights

    def predict_round(
        self, corpus: Corpus, round_: int, images: ImageSource | None = None, hardware: Hardware | None = None
    ) -> Prediction:
        """As `Ranker.predict_round`, with the structure of `edges_of`."""
        prediction = super().predict_round(corpus, round_, images, hardware)
        return replace(prediction, structure=self._structure(corpus, round_, images, prediction.best))

    def structure(self, dialog: Dialog, question: str | None = None, image: Any = None) -> Structure:
        """Return the graph of `edges_of` for a question. The arguments are as for `answer`."""
        corpus, images = one_round(dialog, Round(checked_question(question), None, [""]), image)
        return self._structure(corpus, len(dialog.history), images, None)

    def _structure(self, corpus: Corpus, round_: int, images: ImageSource | None, best: str | None) -> Structure:
        (weights,) = self.edges_of(corpus, np.array([round_]), images)
        return Structure.of_round(corpus.before(round_), corpus.texts[corpus.question[round_]], weights, best)

    def _influence(self, example: Example, kept: list[int]) -> np.ndarray:
        model = self.model_for(example)

        def first_token(caption: str, numbers: list[int]) -> Any:
            dialog = Dialog(caption, [example.dialog.history[number] for number in numbers])
            return model.next_tokens(self.prompts.tokens(dialog, str(example.question), []).shared).exp()

        whole = first_token(example.dialog.caption, kept)
        moves = np.zeros(1 + len(example.dialog.history))
        # From the last round back, so that each prompt begins like the one before it.
        for number in reversed(kept):
            without = first_token(example.dialog.caption, [other for other in kept if other != number])
            moves[1 + number] = (without - whole).abs().sum()
        moves[0] = max((first_token("", kept) - whole).abs().sum(), 1e-9)
        return moves / moves.sum()

    def _propose(self, example: Example) -> list[str]:
        """The likeliest first tokens, each continued greedily to the end of its sentence."""
        model = self.model_for(example)
        prompt = self.prompts.tokens(example.dialog, str(example.question), []).shared
        firsts = model.next_tokens(prompt).topk(PROPOSALS + len(self.prompts.marks)).indices.tolist()
        answers = []
        for first in [token for token in firsts if token not in self.prompts.marks][:PROPOSALS]:
            tokens = [first]
            text = self.prompts.tokenizer.decode(tokens).lstrip()
            while len(tokens) < MAX_PROPOSED_TOKENS and "\n" not in text:
                tokens.append(int(model.next_tokens(prompt + tokens).argmax()))
                if tokens[-1] in self.prompts.marks:
                    break
                longer = self.prompts.tokenizer.decode(tokens).lstrip()
                if text.endswith((".", "!", "?")) and longer[len(text) :].startswith(" "):
                    break
                text = longer
            answers.append(text.partition("\n")[0].strip())
        return list(dict.fromkeys(filter(None, answers))) or [""]

    def _forget_dialog(self) -> None:
        if self._loaded.model is not None:
            self._loaded.model.forget()

    def examples(self, corpus: Corpus, rounds: np.ndarray, images: ImageSource) -> list[Example]:
        """Return some rounds of one dialog, each with the earlier rounds that the protocol's ``history`` keeps."""
        examples = super().examples(corpus, rounds, images)
        return [
            replace(example, dialog=replace(example.dialog, history=[example.dialog.history[row] for row in kept]))
            for example, kept in zip(examples, self._kept_rounds(corpus, rounds, images), strict=True)
        ]

    def _kept_rounds(self, corpus: Corpus, rounds: np.ndarray, images: ImageSource) -> list[list[int]]:
        """For each round, which of the earlier ones (from 0) the model reads."""
        if self.settings.history != "graph":
            return [list(range(corpus.position[round_] * (self.settings.history == "all"))) for round_ in rounds]
        edges = self._graph_model().edges_of(corpus, rounds, images)
        if not all(weights.size for weights in edges):
            raise InputError(f"the `history_model`, {self.settings.history_model}, infers no edges")
        # Those that weigh more than they would if all nodes were alike. Node 0 is the caption.
        return [np.flatnonzero(weights[1:, -1] > 1 / len(weights) + 1e-6).tolist() for weights in edges]

    def _graph_model(self) -> Ranker:
        from dialoggraph.models.loading import as_ranker, load

        if self._graph is None:
            self._graph = as_ranker(load(self.settings.history_model, str(self.hardware.device)), "answer")
        return self._graph


def _reads_photos(backbone: hub.Backbone) -> bool:
    """Whether a model takes images. One that is no decoder-only language model is refused."""
    from transformers.models.auto import modeling_auto as kinds

    config = hub.load_processor(backbone, "AutoConfig")
    sees = config.model_type in kinds.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    speaks = config.model_type in kinds.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    # BERT and its kin are listed as decoders too, and would read each candidate from both ends.
    is_encoder = config.model_type in kinds.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", 0)
    has_encoder = any(getattr(part, "is_encoder_decoder", False) for part in (config, config.get_text_config()))
    if not (sees or speaks) or is_encoder or has_encoder:
        cause = f"its type is {config.model_type}; only decoder-only language models and BLIP-VQA can rank answers"
        raise InputError.at(backbone.name, None, cause)
    return sees
