"""Frozen vectors of texts and photos for a task of your own. Each is computed once, and kept in the cache."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from dialoggraph.data.images.decoding import Photo
from dialoggraph.data.text.normalise import normalise
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.hub import SIGLIP
from dialoggraph.nn.text.sentence_cache import encode_texts
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.vision.photo_features import photo_features


def embed_texts(texts: Sequence[str], model: str = SIGLIP, device: str = "auto") -> Tensor:
    """Return a unit vector for each of T texts, as ``[T, D]`` on the CPU. An interrupted call loses little work.

    The model reads the normalised words. On an x86 processor it multiplies in 8 bits.

    Args:
        texts: The texts.
        model: A text encoder on the Hugging Face Hub or in a folder. Those of SigLIP and CLIP match `embed_photos`.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
    """
    if isinstance(texts, str):
        raise InputError("`texts` must be a list of texts, not one text")
    encoder = SentenceEncoder.pretrained(model, fine_tune=False)
    encoder.use_int8()
    row_of: dict[str, int] = {}
    rows = [row_of.setdefault(" ".join(normalise(text)), len(row_of)) for text in texts]
    vectors = encode_texts(encoder, list(row_of), Hardware.choose(device, "fp32"))
    return F.normalize(torch.from_numpy(vectors).float())[rows]


def embed_photos(photos: Sequence[Photo], model: str = SIGLIP, device: str = "auto") -> Tensor:
    """Return a unit vector for each of P photos, as ``[P, D]`` on the CPU.

    Args:
        photos: Paths or PIL images.
        model: A backbone's name, as for `extract`.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
    """
    if isinstance(photos, str) or not isinstance(photos, Sequence) or not photos:
        raise InputError("`photos` must be a list of one or more paths or PIL images")
    features = photo_features(dict(enumerate(photos)), model, device, download=True)
    keys = [str(number) for number in range(len(photos))]
    features.check_content(keys)
    return features.vectors(keys)
