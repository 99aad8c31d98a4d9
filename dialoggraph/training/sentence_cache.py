"""A frozen sentence encoder's vectors for a whole corpus, computed once and kept on disk."""

import logging
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import torch
from tqdm import tqdm

from dialoggraph.data.cache import cached
from dialoggraph.data.collate import SentenceVectors
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.passages import Passages
from dialoggraph.hardware import Hardware
from dialoggraph.nn.sentence_encoder import SentenceEncoder

TEXTS_AT_ONCE = 8192

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Stored:
    vectors: np.ndarray


def sentence_vectors(encoder: SentenceEncoder, corpus: Corpus, hardware: Hardware) -> SentenceVectors:
    """Vectors, in fp16, for the corpus's texts, captions and QA pairs."""
    passages, lexicon = Passages(corpus), np.array(list(corpus.texts.lexicon), object)
    pairs = passages.pair(np.flatnonzero(corpus.answer != ABSENT))
    ids = np.concatenate([np.arange(len(corpus.texts)), passages.caption(np.arange(len(corpus))), pairs])
    words = passages.words(ids)
    spelled = [" ".join(lexicon[words[row]]) for row in range(len(words))]
    sentences = sorted(set(spelled), key=lambda sentence: (len(sentence), sentence))
    row_of = {sentence: row for row, sentence in enumerate(sentences)}
    row = np.zeros(ids[-1] + 1, np.int32)
    row[ids] = [row_of[sentence] for sentence in spelled]

    digest = sha256("\n".join([str(hardware), *sentences]).encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy())
    stored = cached(_Stored, digest.hexdigest(), lambda: _encode(encoder, sentences, hardware))
    return SentenceVectors(stored.vectors, row)


def _encode(encoder: SentenceEncoder, sentences: list[str], hardware: Hardware) -> _Stored:
    log.info("Encoding %d texts once with the frozen encoder", len(sentences))
    vectors = np.empty((len(sentences), encoder.size), np.float16)
    encoder.to(hardware.device).eval()
    with torch.no_grad(), hardware.autocast():
        for start in tqdm(range(0, len(sentences), TEXTS_AT_ONCE), "encoding", leave=False, disable=None):
            vectors[start : start + TEXTS_AT_ONCE] = encoder(sentences[start : start + TEXTS_AT_ONCE]).cpu().numpy()
    return _Stored(vectors)
