"""A frozen sentence encoder's vectors, each computed once and kept on disk."""

import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenized import SentenceVectors
from dialoggraph.data.vector_cache import VectorCache
from dialoggraph.hardware import Hardware
from dialoggraph.nn.kernels.int8_linear import has_int8
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

TEXTS_AT_ONCE = 256
# Fewer texts are a live dialog. What people type is kept in memory, and not written to disk.
CACHED_FROM_TEXTS = 64
REMEMBERED_TEXTS = 4096
# Raise this when the same encoder starts to give other vectors.
VERSION = 1

log = logging.getLogger(__name__)
_remembered: dict[tuple[Path, str], np.ndarray] = {}


def sentence_vectors(
    encoder: SentenceEncoder, corpus: Corpus, ids: np.ndarray, hardware: Hardware | None = None
) -> SentenceVectors:
    """Return the vectors of the `Passages` with these ``ids``. The other arguments are those of `encode_texts`."""
    spelled = spelled_passages(corpus, ids)
    sentences = sorted(set(spelled), key=lambda sentence: (len(sentence), sentence))
    row_of = {sentence: row for row, sentence in enumerate(sentences)}
    row = np.zeros(ids.max() + 1, np.int32)
    row[ids] = [row_of[sentence] for sentence in spelled]
    return SentenceVectors(encode_texts(encoder, sentences, hardware), row)


def spelled_passages(corpus: Corpus, ids: np.ndarray) -> list[str]:
    """Return the `Passages` with these ``ids`` as the encoder reads them: normalised words, joined by spaces."""
    words = Passages(corpus).words(ids)
    lexicon = np.array(list(corpus.texts.lexicon), object)
    return [" ".join(lexicon[words[row]]) for row in range(len(words))]


def encode_texts(encoder: SentenceEncoder, texts: Sequence[str], hardware: Hardware | None = None) -> np.ndarray:
    """Return ``[T, size]`` vectors in fp16. Only the texts that the cache lacks are encoded.

    Args:
        encoder: A frozen encoder.
        texts: T texts.
        hardware: Where to compute. By default that is where the encoder lies, without bf16.
    """
    hardware = hardware or Hardware(next(encoder.parameters()).device, bf16=False)
    encoder.to(hardware.device).eval()
    with torch.no_grad(), hardware.autocast():
        precision = "int8" if encoder.int8 and has_int8(hardware.device) else hardware.precision
        cache = VectorCache(f"sentences {VERSION} {encoder.digest} {hardware.device.type} {precision}", encoder.size)
        keys = [sha256(text.encode()).digest() for text in texts]
        vectors, found = cache.read(keys)
        missing = np.flatnonzero(~found)
        if len(texts) < CACHED_FROM_TEXTS:
            for row in missing.tolist():
                vectors[row] = _remember(encoder, cache.path, texts[row])
            return vectors
        if len(missing):
            log.info("Encoding %d texts once with the frozen encoder", len(missing))
        for start in tqdm(range(0, len(missing), TEXTS_AT_ONCE), "encoding", leave=False, disable=None, delay=1):
            rows = missing[start : start + TEXTS_AT_ONCE]
            vectors[rows] = encoder([texts[row] for row in rows]).cpu().numpy()
            cache.write([keys[row] for row in rows], vectors[rows])
    return vectors


def _remember(encoder: SentenceEncoder, maker: Path, text: str) -> np.ndarray:
    vector = _remembered.get((maker, text))
    if vector is None:
        if len(_remembered) >= REMEMBERED_TEXTS:
            _remembered.clear()
        vector = _remembered[maker, text] = encoder([text])[0].half().cpu().numpy()
    return vector
