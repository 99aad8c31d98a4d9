"""A pretrained Hugging Face model as an encoder of whole texts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dialoggraph.errors import InputError
from dialoggraph.nn.attention import masked_mean

TEXTS_AT_ONCE, PADDED_AT_ONCE = 256, 32


class SentenceEncoder(nn.Module):
    """Texts to ``[T, size]``: the mean of the last layer's token states. It is frozen unless ``fine_tune``.

    Of a model that ``matches_images``, such as SigLIP or CLIP, it is the text tower's vector in the images' space.
    """

    def __init__(self, transformer: Any, tokenizer: Any, fine_tune: bool) -> None:
        super().__init__()
        if getattr(transformer, "pooler", None) is not None:
            transformer.pooler = None
        self.matches_images, config = hasattr(transformer, "get_text_features"), transformer.config
        if self.matches_images:
            transformer.vision_model = None
            self.size = getattr(config.text_config, "projection_size", None) or config.projection_dim
        else:
            self.size = config.hidden_size
        self.transformer, self.tokenizer = transformer.float().requires_grad_(fine_tune), tokenizer
        self.fine_tune = fine_tune

    @classmethod
    def pretrained(cls, name: str, fine_tune: bool) -> SentenceEncoder:
        """From the Hugging Face hub or a folder. No code that comes with a model is run, and nothing unpickled."""
        with _transformers(name) as library:
            transformer = library.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            return cls(transformer, library.AutoTokenizer.from_pretrained(name, trust_remote_code=False), fine_tune)

    @classmethod
    def described_in(cls, folder: Path, fine_tune: bool) -> SentenceEncoder:
        """What `describe_in` wrote, with weights still to be loaded."""
        options = {"local_files_only": True, "trust_remote_code": False}
        with _transformers(str(folder)) as library:
            config = library.AutoConfig.from_pretrained(folder, **options)
            transformer = library.AutoModel.from_config(config, trust_remote_code=False)
            return cls(transformer, library.AutoTokenizer.from_pretrained(folder, **options), fine_tune)

    def describe_in(self, folder: Path) -> None:
        self.transformer.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def train(self, mode: bool = True) -> SentenceEncoder:
        return super().train(mode and self.fine_tune)

    def forward(self, texts: Sequence[str]) -> Tensor:
        device = next(self.parameters()).device
        if self.matches_images:
            # SigLIP attends to its padding and reads the result off the last position, so none can be left out.
            length = self.transformer.config.text_config.max_position_embeddings
            padded = self.tokenizer(list(texts), padding="max_length", max_length=length, truncation=True)
            groups = torch.tensor(padded["input_ids"], device=device).split(
                PADDED_AT_ONCE if device.type == "cpu" else TEXTS_AT_ONCE
            )
            return torch.cat([self.transformer.get_text_features(ids).pooler_output.float() for ids in groups])
        pieces = self.tokenizer(list(texts), truncation=True)["input_ids"]
        # Texts of like length go together, so that little is padding.
        order = torch.tensor([len(piece) for piece in pieces]).argsort(stable=True)
        vectors = []
        for rows in order.split(TEXTS_AT_ONCE):
            group = [pieces[row] for row in rows.tolist()]
            width = len(group[-1])
            ids = torch.tensor([piece + [self.tokenizer.pad_token_id or 0] * (width - len(piece)) for piece in group])
            mask = (torch.arange(width) < torch.tensor([[len(piece)] for piece in group])).to(device)
            states = self.transformer(input_ids=ids.to(device), attention_mask=mask.long()).last_hidden_state
            vectors.append(masked_mean(states.float(), mask))
        return torch.cat(vectors).index_select(0, order.argsort().to(device))


@contextmanager
def _transformers(name: str) -> Iterator[Any]:
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError(f"text encoder {name} needs transformers: install the `pretrained` extra") from None
    try:
        yield transformers
    except Exception as error:  # transformers and the hub's client share no error type
        raise InputError(f"text encoder {name} cannot be loaded: {error}") from error
