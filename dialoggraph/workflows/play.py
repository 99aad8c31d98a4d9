"""From two model folders and a file of captions to played games."""

import logging
from typing import Literal

import torch

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import MAX_ROUNDS, Dialog
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.captions import CaptionSource, read_captions
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.errors import InputError
from dialoggraph.evaluation.games import Games
from dialoggraph.game.bot_states import ROUNDS
from dialoggraph.game.information_gain import TOP_QUESTIONS
from dialoggraph.game.players import as_answerer, as_questioner
from dialoggraph.game.self_play import SelfPlay
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.nn.generation.search import BEAM_WIDTH, Decoding, Search

log = logging.getLogger(__name__)


def play(
    questioner: Questioner | StrPath,
    answerer: Answerer | StrPath,
    dialogs: DialogSource,
    features: FeatureSource,
    *,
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
        strategy: how questions are chosen. "aqm" is AQM+, which also ranks the pool by its own posterior.
        approx_answerer: AQM+'s model of the answerer; by default the answerer itself.
        captions: other captions for the images.
        block_repeats: never ask the same question twice in a game.
        whole_pool: rank all images that have features, not only the dialogs' own.
        seed: for sampling.
    """
    if not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(f"a game has 1 to {MAX_ROUNDS} rounds, not {rounds}")
    if approx_answerer is not None and strategy != "aqm":
        raise InputError("an approximate answerer serves only the strategy aqm")
    hardware = Hardware.choose(device, precision)
    asking = Search(TOP_QUESTIONS) if strategy == "aqm" else Search.named(strategy, beam_width)
    answering = Search.named(answer_strategy, beam_width)
    asker, replier, approximate = as_questioner(questioner), as_answerer(answerer), None
    if strategy == "aqm":
        if approx_answerer is None:
            log.info("With no approximate answerer, AQM+ has the answerer itself as its model: the best case")
        approximate = as_answerer(replier if approx_answerer is None else approx_answerer)

    openings = _openings(dialogs, captions)
    pool = Pool.of_dialogs(openings, features, whole_pool)
    with torch.random.fork_rng(devices=[hardware.device] if hardware.device.type == "cuda" else []):
        hardware.seed(seed)
        return SelfPlay(asker, replier, pool, asking, answering, approximate, block_repeats, rounds)(openings, hardware)


def _openings(dialogs: DialogSource, captions: CaptionSource | None) -> Corpus:
    corpus = read_dialogs(dialogs, bare=True)
    texts = [corpus.texts[text] for text in corpus.caption]
    if captions is not None:
        texts = read_captions(captions, list(corpus.image_keys))
    return corpus_of_openings((Dialog(text, (), corpus.image_id(d)) for d, text in enumerate(texts)), corpus.source)
