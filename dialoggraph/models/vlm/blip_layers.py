"""BLIP's three towers as functions of their weights, on texts that are packed into one row without padding."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dialoggraph.nn.kernels.matmul import linear, product

ENCODER = "text_encoder"
DECODER = "text_decoder.bert"
_HEAD = "text_decoder.cls.predictions"


class Memory(NamedTuple):
    """What one attention layer reads: ``keys`` and ``values`` of shape ``[heads, positions, head_size]``."""

    keys: Tensor
    values: Tensor


class BlipLayers:
    """The arithmetic of transformers' ``BlipForQuestionAnswering``, with every key and value open to reuse.

    Args:
        weights: The checkpoint's tensors, by their names in transformers.
        config: The content of the checkpoint's ``config.json``.
    """

    def __init__(self, weights: Mapping[str, Tensor], config: Mapping[str, Any]) -> None:
        self.weights = weights
        self.vision = config["vision_config"]
        self.text = config["text_config"]

    def photo_states(self, pixels: Tensor) -> Tensor:
        """Turn normalised ``[3, size, size]`` pixels into ``[1 + patches, channels]`` states."""
        name = "vision_model.embeddings"
        kernel = self.weights[f"{name}.patch_embedding.weight"]
        bias = self.weights[f"{name}.patch_embedding.bias"]
        patches = functional.conv2d(pixels, kernel, bias, stride=self.vision["patch_size"])
        positions = self.weights[f"{name}.position_embedding"][0]
        side = round((len(positions) - 1) ** 0.5)
        grid = positions[1:].T.reshape(1, -1, side, side)
        patches = patches + functional.interpolate(grid, patches.shape[1:], mode="bicubic")[0]
        x = torch.cat([self.weights[f"{name}.class_embedding"][0] + positions[:1], patches.flatten(1).T])

        heads = self.vision["num_attention_heads"]
        for layer in range(self.vision["num_hidden_layers"]):
            name = f"vision_model.encoder.layers.{layer}"
            projected = self._linear(f"{name}.self_attn.qkv", self._norm(f"{name}.layer_norm1", x, self.vision))
            queries, keys, values = (_split(part, heads) for part in projected.chunk(3, dim=1))
            x = x + self._linear(f"{name}.self_attn.projection", _attend(queries, Memory(keys, values), None))
            hidden = self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.layer_norm2", x, self.vision))
            x = x + self._linear(f"{name}.mlp.fc2", functional.gelu(hidden))
        return self._norm("vision_model.post_layernorm", x, self.vision)

    def cross_memories(self, tower: str, states: Tensor) -> list[Memory]:
        """Project ``[positions, channels]`` states to what each layer of ``tower`` reads by cross-attention."""
        layers = range(self.text["num_hidden_layers"])
        return [self._memory(f"{tower}.encoder.layer.{layer}.crossattention", states) for layer in layers]

    def text_states(
        self,
        tower: str,
        tokens: Tensor,
        positions: Tensor,
        mask: Tensor,
        cross: Sequence[Memory],
        cross_mask: Tensor | None = None,
        past: Sequence[Memory] = (),
    ) -> tuple[Tensor, list[Memory]]:
        """Run a text tower.

        Args:
            tower: `ENCODER` or `DECODER`.
            tokens: ``[tokens]`` ids of any number of texts.
            positions: ``[tokens]`` places of the tokens in their own texts.
            mask: ``[tokens, past + tokens]``, true where a token may read another.
            cross: The result of `cross_memories`.
            cross_mask: ``[tokens, cross positions]``; without it every token reads every position.
            past: The memories that an earlier call returned.

        Returns:
            ``[tokens, channels]`` states, and each layer's memory of the past and the new tokens.
        """
        x = self.weights[f"{tower}.embeddings.word_embeddings.weight"][tokens]
        x = x + self.weights[f"{tower}.embeddings.position_embeddings.weight"][positions]
        x = self._norm(f"{tower}.embeddings.LayerNorm", x, self.text)
        memories = []
        for layer, other in enumerate(cross):
            name = f"{tower}.encoder.layer.{layer}"
            own = self._memory(f"{name}.attention", x)
            if past:
                own = Memory(*(torch.cat(pair, dim=1) for pair in zip(past[layer], own, strict=True)))
            memories.append(own)
            x = self._attention(f"{name}.attention", x, own, mask)
            x = self._attention(f"{name}.crossattention", x, other, cross_mask)
            x = self._residual(name, x, functional.gelu(self._linear(f"{name}.intermediate.dense", x)))
        return x, memories

    def answer_states(self, decoded: Tensor) -> Tensor:
        """Turn the decoder's ``[tokens, channels]`` states into those from which the next word is read."""
        hidden = functional.gelu(self._linear(f"{_HEAD}.transform.dense", decoded))
        return self._norm(f"{_HEAD}.transform.LayerNorm", hidden, self.text)

    def next_words(self, answer_states: Tensor) -> Tensor:
        """Return ``[tokens, vocabulary]`` log-probabilities of the next word piece."""
        return linear(answer_states, *self.word_readout).log_softmax(dim=1)

    @property
    def word_readout(self) -> tuple[Tensor, Tensor]:
        """The ``[vocabulary, channels]`` vectors and the ``[vocabulary]`` biases of the word pieces."""
        return self.weights[f"{DECODER}.embeddings.word_embeddings.weight"], self.weights[f"{_HEAD}.bias"]

    def _attention(self, name: str, x: Tensor, memory: Memory, mask: Tensor | None) -> Tensor:
        queries = _split(self._linear(f"{name}.self.query", x), self.text["num_attention_heads"])
        return self._residual(name, x, _attend(queries, memory, mask))

    def _memory(self, name: str, x: Tensor) -> Memory:
        heads = self.text["num_attention_heads"]
        return Memory(*(_split(self._linear(f"{name}.self.{part}", x), heads) for part in ("key", "value")))

    def _residual(self, name: str, x: Tensor, update: Tensor) -> Tensor:
        return self._norm(f"{name}.output.LayerNorm", x + self._linear(f"{name}.output.dense", update), self.text)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        # Every photo has the same number of patches.
        multiply = product if name.startswith("vision_model") else linear
        return multiply(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor, config: Mapping[str, Any]) -> Tensor:
        scale = self.weights[f"{name}.weight"]
        return functional.layer_norm(x, scale.shape, scale, self.weights[f"{name}.bias"], config["layer_norm_eps"])


def _split(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(1, (heads, -1)).transpose(0, 1)


def _attend(queries: Tensor, memory: Memory, mask: Tensor | None) -> Tensor:
    read = functional.scaled_dot_product_attention(queries[None], memory.keys[None], memory.values[None], mask)
    return read[0].transpose(0, 1).flatten(1)
