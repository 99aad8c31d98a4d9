"""A frozen sentence encoder's vectors for a corpus, computed once and kept on disk."""

import logging
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import torch
from tqdm import tqdm

from dialoggraph.data.cache import cached
from dialoggraph.data.collate import SentenceVectors
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.text.passages import Passages
from dialoggraph.hardware import Hardware
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

TEXTS_AT_ONCE, CACHED_FROM_TEXTS = 2048, 64

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Stored:
    vectors: np.ndarray


def sentence_vectors(
    encoder: SentenceEncoder, corpus: Corpus, ids: np.ndarray, hardware: Hardware | None = None
) -> SentenceVectors:
    """Vectors, in fp16, for the `Passages` with these ids; without ``hardware``, from fp32 where the encoder lies."""
    hardware = hardware or Hardware(next(encoder.parameters()).device, bf16=False)
    words, lexicon = Passages(corpus).words(ids), np.array(list(corpus.texts.lexicon), object)
    spelled = [" ".join(lexicon[words[row]]) for row in range(len(words))]
    sentences = sorted(set(spelled), key=lambda sentence: (len(sentence), sentence))
    row_of = {sentence: row for row, sentence in enumerate(sentences)}
    row = np.zeros(ids.max() + 1, np.int32)
    row[ids] = [row_of[sentence] for sentence in spelled]
    if len(sentences) < CACHED_FROM_TEXTS:
        return SentenceVectors(_encode(encoder, sentences, hardware).vectors, row)

    digest = sha256("\n".join([str(hardware), *sentences]).encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.cpu().contiguous().numpy())
    stored = cached(_Stored, digest.hexdigest(), lambda: _encode(encoder, sentences, hardware))
    return SentenceVectors(stored.vectors, row)


def _encode(encoder: SentenceEncoder, sentences: list[str], hardware: Hardware) -> _Stored:
    if len(sentences) >= CACHED_FROM_TEXTS:
        log.info("Encoding %d texts once with the frozen encoder", len(sentences))
    vectors = np.empty((len(sentences), encoder.size), np.float16)
    encoder.to(hardware.device).eval()
    with torch.no_grad(), hardware.autocast():
        for start in tqdm(range(0, len(sentences), TEXTS_AT_ONCE), "encoding", leave=False, disable=None, delay=1):
            vectors[start : start + TEXTS_AT_ONCE] = encoder(sentences[start : start + TEXTS_AT_ONCE]).cpu().numpy()
    return _Stored(vectors)
