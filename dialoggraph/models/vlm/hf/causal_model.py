"""Three ways to the log-probabilities that a decoder gives to continuations of a prompt, and the choice among them."""

import copy
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.errors import InputError
from dialoggraph.models.vlm.hf.full_precision import FullPrecision
from dialoggraph.models.vlm.hf.prefix_tree import PrefixTree, common_length, groups_of
from dialoggraph.nn.kernels.matmul import linear

# A tree's logits take this many times the vocabulary, and its mask the square.
MAX_NODES = 768
PROBE_TOKENS = 12
PROBE_BRANCHES = 8
# How far a path may be from a plain pass, in the mean over a probe's tokens.
TOLERANCE = 2e-4
# Past any of these lengths a model attends or counts positions in another way, which a tree's mask would override.
_WINDOWS = ("sliding_window", "attention_chunk_size", "original_max_position_embeddings", "index_topk")

Ids = list[int]
Path = Callable[[Ids, list[Ids]], list[np.ndarray]]

log = logging.getLogger(__name__)


class CausalModel:
    """A decoder-only Transformers model that keeps the keys and values of the dialog that it is reading.

    Each path takes the prompt's tokens after the opening, and continuations. It returns, for each continuation, the
    log-probabilities of its tokens.

    Args:
        network: The model, on its device.

    Attributes:
        context: The number of tokens that the model can read.
    """

    def __init__(self, network: Any) -> None:
        self.network = network
        config = network.config.get_text_config()
        limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
        self.context = next(filter(None, limits), sys.maxsize)
        settings = vars(config) | (getattr(config, "rope_parameters", None) or {})
        self._window = min((settings[name] for name in _WINDOWS if settings.get(name)), default=sys.maxsize)
        self._arguments = inspect.signature(network.forward).parameters
        self._cache_name = next(
            (name for name in ("cache", "cache_params") if name in self._arguments), "past_key_values"
        )
        # These count a token's place in the row, whatever its position is said to be.
        self._takes_trees = (
            "position_ids" in self._arguments and not settings.get("alibi") and "window_size" not in settings
        )
        self._agrees: dict[str, bool] = {}
        self.begin({})

    def begin(self, opening: dict[str, Any]) -> None:
        """Start on another photo. ``opening`` holds the inputs for the tokens that show it, or nothing."""
        self._opening = {name: self._placed(value) for name, value in opening.items()}
        self.opening_length = opening["input_ids"].size(1) if opening else 0
        self._openings: dict[str, Any] = {}
        self.forget()

    def forget(self) -> None:
        """Forget the dialog, but not its photo. The last bits of a result depend on what was read before it."""
        self._cache: Any = None
        self._read: Ids = []

    def log_probs(self, prompt: Ids, continuations: list[Ids]) -> list[np.ndarray]:
        """Take the path that `choose_path` gives."""
        return self.choose_path(prompt, continuations)(prompt, continuations)

    def choose_path(self, prompt: Ids, continuations: list[Ids]) -> Path:
        """Return the fastest path that has agreed with a plain pass. Each is checked when it is first needed."""
        start = self.opening_length + len(prompt)
        length = start + max(map(len, continuations))
        if length > self.context:
            cause = f"it takes {length:,} tokens, and the model reads at most {self.context:,}"
            raise InputError(f'{cause}; shorten the texts, or pass `history="none"`')
        window = min(self._window, self.context)
        if self._takes_trees and length <= window and self._is_sound(self.tree, prompt, continuations, window - start):
            return self.tree
        # Only a tree's mask makes sure that no token sees a later one.
        if not self._is_sound(self._token_by_token, prompt, [], min(2, self.context - start)):
            raise InputError("the model reads a text from both ends, so it gives no likelihood of an answer")
        return self.cached if self._is_sound(self.cached, prompt, [], self.context - start) else self.plain

    @torch.inference_mode()
    def tree(self, prompt: Ids, continuations: list[Ids]) -> list[np.ndarray]:
        """Run what is new in the prompt, and all continuations as one prefix tree under an attention mask."""
        found: dict[int, np.ndarray] = {}
        for group in groups_of(continuations, MAX_NODES):
            tree = PrefixTree.of(prompt[-1], [continuations[number] for number in group])
            logits = self._tree_logits(prompt[:-1], tree)
            nodes = [node for path in tree.paths for node in path]
            tokens = [token for number in group for token in continuations[number]]
            chosen = logits.log_softmax(dim=1, dtype=torch.float32)[nodes, tokens].cpu().numpy()
            found.update(zip(group, np.split(chosen, np.cumsum([len(path) for path in tree.paths])), strict=False))
        return [found[number] for number in range(len(continuations))]

    @torch.inference_mode()
    def cached(self, prompt: Ids, continuations: list[Ids]) -> list[np.ndarray]:
        """Run the prompt once, and then each continuation on a copy of the model's own cache."""
        cache = self._opened("cached")
        if len(prompt) > 1:
            cache = self._run(prompt[:-1], 1, cache)[1]
        return [
            _chosen(self._run([prompt[-1], *tokens[:-1]], len(tokens), copy.deepcopy(cache))[0], tokens)
            for tokens in continuations
        ]

    @torch.inference_mode()
    def plain(self, prompt: Ids, continuations: list[Ids]) -> list[np.ndarray]:
        """Run one whole forward pass, photo included, for each continuation."""
        return [_chosen(self._plain_logits(prompt + tokens[:-1], len(tokens)), tokens) for tokens in continuations]

    @torch.inference_mode()
    def next_tokens(self, prompt: Ids) -> Tensor:
        """Return the ``[vocabulary]`` log-probabilities of what follows a prompt."""
        path = self.choose_path(prompt, [prompt[-1:]])
        if path == self.tree:
            logits = self._tree_logits(prompt[:-1], PrefixTree.of(prompt[-1], []))
        elif path == self.cached:
            logits = self._run(prompt, 1, self._opened("cached"))[0]
        else:
            logits = self._plain_logits(prompt, 1)
        return logits[-1].log_softmax(dim=0, dtype=torch.float32).cpu()

    def _token_by_token(self, prompt: Ids, continuations: list[Ids]) -> list[np.ndarray]:
        """The last continuation by a pass for each token, in which no token can see a later one."""
        tokens = continuations[-1]
        return [np.concatenate([self.plain(prompt + tokens[:end], [[token]])[0] for end, token in enumerate(tokens)])]

    def _is_sound(self, path: Path, prompt: Ids, continuations: list[Ids], room: int) -> bool:
        name = path.__name__
        if name not in self._agrees:
            # The probe sorts last, and so lies behind other branches, where a wrong mask or position shows.
            length = min(PROBE_TOKENS, room)
            last = max(prompt + [token for tokens in continuations for token in tokens[:1]])
            probe = [last, *reversed(prompt)][:length]
            others = [[min(prompt), *prompt][:length], *continuations[:PROBE_BRANCHES]]
            with self._in_fp32():
                (expected,) = self.plain(prompt, [probe])
            try:
                with self._in_fp32():
                    gap = np.abs(path(prompt, [*others, probe])[-1] - expected).mean()
                self._agrees[name] = bool(gap <= TOLERANCE)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # an architecture refuses a mask or a cache in its own way
                log.debug("The %s path failed: %r", name, error)
                self._agrees[name] = False
            self.forget()
            if not self._agrees[name] and path in (self.tree, self.cached):
                log.warning("The %s path does not give this model's plain scores, so a slower one is used", name)
        return self._agrees[name]

    @contextmanager
    def _in_fp32(self) -> Iterator[None]:
        """Rounding to bf16 moves a token's score as far as a wrong mask may, so no check can be made in it."""
        if self.network.dtype == torch.float32:
            yield
            return
        self.begin(self._opening)
        try:
            with FullPrecision():
                yield
        finally:
            self.begin(self._opening)

    def _tree_logits(self, before: Ids, tree: PrefixTree) -> Tensor:
        """``[N, vocabulary]``. The tokens ``before`` the root stay in the cache."""
        if self._cache is None:
            self._cache = self._opened("tree")
        known = common_length(self._read, before)
        # If a pass is interrupted, the cache is half written and must not be used again.
        cache = self._cache
        self.forget()
        if surplus := cache.get_seq_length() - self.opening_length - known:
            cache.crop(-surplus)
        if len(before) - known > MAX_NODES:
            self._run(before[known:], 1, cache)
            known = len(before)
        new = len(before) - known
        past = self.opening_length + known
        sees = np.tri(new + len(tree.tokens), past + new + len(tree.tokens), past, dtype=bool)
        sees[new:, past + new :] = tree.sees
        dtype = self.network.dtype
        mask = torch.zeros(sees.shape, dtype=dtype).masked_fill_(torch.from_numpy(~sees), torch.finfo(dtype).min)
        positions = self._placed(torch.tensor([[*range(new), *(new + depth for depth in tree.depths)]])) + past
        # Models such as Qwen2-VL give a photo fewer positions than it has tokens.
        if (shift := getattr(self.network.base_model, "rope_deltas", None)) is not None:
            positions = positions + shift
        inputs = {"attention_mask": self._placed(mask)[None, None], "position_ids": positions}
        logits, self._cache = self._run(before[known:] + tree.tokens, len(tree.tokens), cache, **inputs)
        self._read = before
        return logits

    def _opened(self, path: str) -> Any:
        """A copy of the cache after the opening. A tree needs one that drops no token and can be cut back."""
        from transformers import DynamicCache

        if path not in self._openings:
            cache = DynamicCache() if path == "tree" else None
            self._openings[path] = self._run(None, 1, cache, **self._opening)[1] if self._opening else cache
        return copy.deepcopy(self._openings[path])

    def _plain_logits(self, tokens: Ids, count: int) -> Tensor:
        inputs = dict(self._opening)
        ids = self._placed(torch.tensor([tokens]))
        for name, value in self._opening.items():
            if name == "input_ids":
                ids = torch.cat([value, ids], dim=1)
            elif torch.is_tensor(value) and value.shape == (1, self.opening_length):
                inputs[name] = F.pad(value, (0, len(tokens)), value=int(name == "attention_mask"))
        return self._run(None, count, None, **inputs | {"input_ids": ids, "use_cache": False})[0]

    def _run(self, tokens: Ids | None, count: int, cache: Any, **inputs: Any) -> tuple[Tensor, Any]:
        """The logits of the last ``count`` tokens, and the cache after them."""
        count = max(count, 1)
        if tokens is not None:
            inputs["input_ids"] = self._placed(torch.tensor([tokens]))
        if "logits_to_keep" in self._arguments:
            inputs["logits_to_keep"] = count
        output = self.network(**{"use_cache": True, self._cache_name: cache} | inputs)
        return output.logits[0, -count:], getattr(output, self._cache_name, None)

    def _placed(self, value: Any) -> Any:
        if not torch.is_tensor(value):
            return value
        return value.to(self.network.device, self.network.dtype if value.is_floating_point() else value.dtype)


def _chosen(logits: Tensor, tokens: Ids) -> np.ndarray:
    return logits.log_softmax(dim=1, dtype=torch.float32)[list(range(len(tokens))), tokens].cpu().numpy()


class _FastLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x.reshape(-1, self.in_features), self.weight, self.bias).reshape(*x.shape[:-1], self.out_features)


def with_fast_products(network: Any) -> Any:
    """Let a frozen model's linear layers use the quicker fp32 product of `nn.kernels.matmul`, in place."""
    for module in network.modules():
        if type(module) is nn.Linear and module.weight.is_cpu:
            module.__class__ = _FastLinear
    return network
