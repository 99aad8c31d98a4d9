"""A pretrained Hugging Face model as an encoder of whole texts."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from dialoggraph import hub
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.errors import InputError
from dialoggraph.nn.attention import masked_mean
from dialoggraph.nn.kernels.int8_linear import with_int8

TEXTS_AT_ONCE = 256
PADDED_AT_ONCE = 4  # On a CPU, more texts of 64 positions no longer fit its caches.
BACKBONE = "backbone.json"


class SentenceEncoder(nn.Module):
    """Maps texts to the mean of a pretrained model's last token states.

    For a model that ``matches_images``, such as SigLIP or CLIP, the result is the text tower's vector in the images'
    space. An encoder with a ``backbone`` leaves the pretrained weights out of its state dict, so that no model folder
    or checkpoint holds a copy of them.

    Args:
        transformer: A Transformers model.
        tokenizer: Its tokenizer.
        fine_tune: Whether the weights are trained. Otherwise they are frozen.
        backbone: Where the frozen weights came from.
    """

    def __init__(self, transformer: Any, tokenizer: Any, fine_tune: bool, backbone: hub.Backbone | None = None) -> None:
        super().__init__()
        if getattr(transformer, "pooler", None) is not None:
            transformer.pooler = None
        config = transformer.config
        self.matches_images = hasattr(transformer, "get_text_features")
        if self.matches_images:
            transformer.vision_model = None
            self.size = getattr(config.text_config, "projection_size", None) or config.projection_dim
        else:
            self.size = config.hidden_size
        self.transformer = transformer.float().requires_grad_(fine_tune)
        self.tokenizer = tokenizer
        self.fine_tune = fine_tune
        self.backbone = None if fine_tune else backbone
        self.int8 = False
        self.register_state_dict_post_hook(_leave_out_backbone)
        self.register_load_state_dict_pre_hook(_fill_in_backbone)

    @classmethod
    def pretrained(cls, name: str, fine_tune: bool) -> SentenceEncoder:
        """Load a model from the Hugging Face Hub or from a folder, with the guards of `hub`."""
        return cls._load(name, fine_tune)

    @classmethod
    def _load(cls, source: hub.Source, fine_tune: bool) -> SentenceEncoder:
        tokenizer = hub.load_processor(source)
        return cls(hub.load_model(source), tokenizer, fine_tune, hub.reference(source))

    @classmethod
    def described_in(cls, folder: Path, fine_tune: bool) -> SentenceEncoder:
        """Open what `describe_in` wrote. Weights that are no frozen backbone's are still to be loaded."""
        if (file := folder / BACKBONE).exists():
            return cls._load(decode(read_json_bytes(file), hub.Backbone, file), fine_tune)
        return cls(hub.build_described(folder), hub.load_described(folder, "AutoTokenizer"), fine_tune)

    def describe_in(self, folder: Path) -> None:
        """Write the reference to a frozen backbone, or else the configuration and the tokenizer."""
        if self.backbone is not None:
            (folder / BACKBONE).write_bytes(msgspec.json.format(msgspec.json.encode(self.backbone)) + b"\n")
            return
        self.transformer.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def use_int8(self) -> None:
        """From now on, multiply in 8 bits on processors where that is faster. The encoder must be frozen."""
        with_int8(self.transformer)
        self.int8 = True

    @cached_property
    def digest(self) -> str:
        """A digest of a frozen encoder's vocabulary and weights."""
        digest = sha256(msgspec.json.encode(sorted(self.tokenizer.get_vocab().items())))
        if self.backbone is not None:
            digest.update(self.backbone.digest.encode())
        else:
            for weights in self.transformer.state_dict().values():
                digest.update(weights.cpu().contiguous().numpy())
        return digest.hexdigest()

    def train(self, mode: bool = True) -> SentenceEncoder:
        """Set the mode. A frozen encoder stays in evaluation mode."""
        return super().train(mode and self.fine_tune)

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Return ``[T, size]`` for T texts."""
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


def _digest_tensor(backbone: hub.Backbone) -> Tensor:
    return torch.tensor(list(bytes.fromhex(backbone.digest)), dtype=torch.float32)


def _leave_out_backbone(encoder: SentenceEncoder, state: dict[str, Tensor], prefix: str, _: object) -> None:
    if encoder.backbone is not None:
        for name in [name for name in state if name.startswith(f"{prefix}transformer.")]:
            del state[name]
        state[f"{prefix}backbone_digest"] = _digest_tensor(encoder.backbone)


def _fill_in_backbone(encoder: SentenceEncoder, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    vars(encoder).pop("digest", None)
    if encoder.backbone is None:
        return
    own = encoder.transformer.state_dict(prefix=f"{prefix}transformer.", keep_vars=True)
    digest = state.pop(f"{prefix}backbone_digest", None)
    if digest is None:
        # A checkpoint may hold a copy. If the backbone has changed since, the copy is the one to keep.
        if not all(name in state and torch.equal(state[name].cpu(), own[name].cpu()) for name in own):
            encoder.backbone = None
    elif torch.equal(digest.cpu(), _digest_tensor(encoder.backbone)):
        state.update(own)
    else:
        raise InputError.at(encoder.backbone.name, None, "its files are not those that the model was trained with")
