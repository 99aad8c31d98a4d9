"""From two model folders and a file of captions to played games."""

import logging
from os import PathLike
from typing import Any, Literal

import torch

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import MAX_ROUNDS, Dialog
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.captions import CaptionSource, read_captions
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.errors import InputError
from dialoggraph.evaluation.games import Games
from dialoggraph.game.bot_states import ROUNDS
from dialoggraph.game.information_gain import TOP_QUESTIONS
from dialoggraph.game.players import as_answerer, as_questioner
from dialoggraph.game.search_play import play_searches
from dialoggraph.game.self_play import SelfPlay
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.loading import ModelSource, as_model, as_ranker, load
from dialoggraph.nn.generation.search import BEAM_WIDTH, Decoding, Search
from dialoggraph.vision.source import ImageSource

YES_OR_NO = ("yes", "no")

log = logging.getLogger(__name__)


def play(
    questioner: Guesser | StrPath,
    answerer: ModelSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    images: PhotoSource | None = None,
    strategy: Decoding | Literal["aqm"] = "greedy",
    answer_strategy: Decoding = "greedy",
    approx_answerer: Answerer | StrPath | None = None,
    captions: CaptionSource | None = None,
    block_repeats: bool = False,
    beam_width: int = BEAM_WIDTH,
    rounds: int = ROUNDS,
    whole_pool: bool = False,
    seed: int = 0,
    device: str = "auto",
    precision: Precision = "auto",
) -> Games:
    """Play a game about each dialog's image. Of a dialog only the caption is read, so a `Dialog` needs no rounds.

    Args:
        questioner: A model of the preset recap or qbot, or a finder such as ``builtin:guess``.
        answerer: A model of the preset abot. A finder's questions take yes or no, so it can play with any model that
            ranks answers, such as ``builtin:answer``.
        dialogs: A file of dialogs, or whatever else `read_dialogs` takes.
        features: The images' features. Without them they are computed from ``images``.
        images: A folder with the photos, for a player that reads photos.
        strategy: How a bot's questions are chosen. "aqm" is AQM+, which also ranks the pool by its own posterior.
            A finder always chooses by information gain, and never repeats itself.
        answer_strategy: How a bot's answers are chosen.
        approx_answerer: AQM+'s model of the answerer; by default the answerer itself.
        captions: Other captions for the images.
        block_repeats: Whether never to ask the same question twice in a game.
        beam_width: For the strategy "beam".
        rounds: The questions in a game. A finder stops earlier when nothing is worth asking.
        whole_pool: Whether to rank all images that have features, not only the dialogs' own.
        seed: For sampling.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "auto" for bf16 where the hardware has it, "fp32" or "bf16".
    """
    if not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(f"a game has 1 to {MAX_ROUNDS} rounds, not {rounds}")
    if approx_answerer is not None and strategy != "aqm":
        raise InputError("an approximate answerer serves only the strategy aqm")
    hardware = Hardware.choose(device, precision)
    asking = Search(TOP_QUESTIONS) if strategy == "aqm" else Search.named(strategy, beam_width)
    answering = Search.named(answer_strategy, beam_width)
    model = as_model(questioner)
    source = ImageSource.of(features, images)
    openings = _openings(dialogs, captions)
    if getattr(model, "searches", False):
        if (strategy, answer_strategy) != ("greedy", "greedy"):
            raise InputError("`strategy` and `answer_strategy` are for the bots: a finder asks by information gain")
        return _play_finder(model, answerer, openings, source, rounds, whole_pool, hardware)

    asker = as_questioner(model, questioner)
    replier = as_answerer(answerer)
    approximate = None
    if strategy == "aqm":
        if approx_answerer is None:
            log.info("With no approximate answerer, AQM+ has the answerer itself as its model: the best case")
        approximate = as_answerer(replier if approx_answerer is None else approx_answerer)

    pool = asker.pool_for(openings, source, whole_pool)
    with torch.random.fork_rng(devices=[hardware.device] if hardware.device.type == "cuda" else []):
        hardware.seed(seed)
        return SelfPlay(asker, replier, pool, asking, answering, approximate, block_repeats, rounds)(openings, hardware)


def _play_finder(
    finder: Any,
    answerer: ModelSource,
    openings: Corpus,
    images: ImageSource,
    rounds: int,
    whole_pool: bool,
    hardware: Hardware,
) -> Games:
    replier = as_ranker(
        load(answerer, str(hardware.device)) if isinstance(answerer, str | PathLike) else answerer, "answer"
    )
    if images.photos is not None:
        images.photos.check_covers(openings)
    pool = finder.pool_for(openings, images, whole_pool)

    def answer(dialog: Dialog, question: str) -> str:
        return replier.answer(dialog, question, YES_OR_NO, images).best

    with finder.evaluating(Hardware(hardware.device, bf16=False)):
        return play_searches(finder, answer, openings, pool, rounds)


def _openings(dialogs: DialogSource, captions: CaptionSource | None) -> Corpus:
    corpus = read_dialogs(dialogs, bare=True)
    texts = [corpus.texts[text] for text in corpus.caption]
    if captions is not None:
        texts = read_captions(captions, list(corpus.image_keys))
    return corpus_of_openings((Dialog(text, (), corpus.image_id(d)) for d, text in enumerate(texts)), corpus.source)
