import itertools
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialoggraph.nn.generation.cells import Cells
from dialoggraph.nn.generation.decoder import Decoder
from dialoggraph.nn.generation.search import Search

WORDS, LONGEST, SIZE = (2, 3, 4), 3, 6
TEXTS = [text for length in range(1, LONGEST + 1) for text in itertools.product(WORDS, repeat=length)]
seeds = st.integers(0, 10**6)


def tiny(seed, layers=2, games=3):
    torch.manual_seed(seed)
    decoder = Decoder(2 + len(WORDS), 4, SIZE, layers, longest=LONGEST).eval().requires_grad_(False)
    decoder.words.weight *= 8
    return decoder, 2 * torch.randn(games, SIZE)


def as_lstm(cells, w_ih):
    """torch's own LSTM with the same weights. Its gates are in the order input, forget, cell, output."""
    lstm = torch.nn.LSTM(w_ih.size(1), SIZE, len(cells.recurrent)).requires_grad_(False)
    inputs = [w_ih, *(layer.weight for layer in cells.upward)]
    for own, w, recurrent in zip(lstm.all_weights, inputs, cells.recurrent, strict=True):
        for target, source in zip(own, (w, recurrent.weight, recurrent.bias, 0 * recurrent.bias), strict=True):
            target.copy_(source.unflatten(0, (4, SIZE))[[0, 1, 3, 2]].flatten(0, 1))
    return lstm


def plain_steps(decoder, context, text, generating=True):
    """The log-probabilities ``[len(text) + 1, V]`` of the word after each prefix."""
    lstm = as_lstm(decoder.cells, decoder.word_gates.weight)
    start = context.expand(lstm.num_layers, -1).contiguous()
    logits = decoder.words(lstm(decoder.embedding(torch.tensor([0, *text])), (start, start))[0])
    logits[0, 0] = logits[LONGEST:, 1:] = -torch.inf
    if generating:
        logits[:, 1] = -torch.inf
    return logits.log_softmax(1)


def plain_log_p(decoder, context, text, generating=True):
    return plain_steps(decoder, context, text, generating)[range(len(text) + 1), [*text, 0]].sum().item()


def padded(texts):
    return torch.tensor([[*text, *[0] * (LONGEST - len(text))] for text in texts])


def texts_of(tokens):
    return [tuple(word for word in row if word) for row in tokens.tolist()]


def test_cells_equal_torchs_lstm_and_branch_from_parents():
    torch.manual_seed(0)
    cells, w_ih, x, h = Cells(SIZE, 2), torch.randn(4 * SIZE, 3), torch.randn(4, 3), torch.randn(2, SIZE)
    parent = torch.tensor([1, 1, 0, 1])
    start = h[parent].expand(2, -1, -1).contiguous()
    with torch.no_grad():
        expected = as_lstm(cells, w_ih)(x[None], (start, start))[0][0]
        torch.testing.assert_close(cells.output(cells(x @ w_ih.T, cells.start(h), parent)), expected)


@given(seeds, st.lists(st.tuples(st.integers(0, 2), st.sampled_from(TEXTS), st.booleans()), min_size=1, max_size=8))
def test_likelihoods_with_shared_prefixes_equal_plain_ones(seed, rows):
    decoder, contexts = tiny(seed)
    which, texts, generating = zip(*rows, strict=True)
    found = decoder(contexts, padded([*texts, ()]), torch.tensor([*which, 0]), torch.tensor([*generating, False]))
    expected = [plain_log_p(decoder, contexts[game], text, speaks) for game, text, speaks in rows]
    assert found.sum(1).tolist() == pytest.approx([*expected, 0], abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_beam_1_is_greedy(seed):
    decoder, contexts = tiny(seed, games=5)
    found = Search.named("beam", 1)(decoder, contexts)
    for context, result, log_p in zip(contexts, texts_of(found.tokens[:, 0]), found.log_p[:, 0], strict=True):
        text = ()
        while word := plain_steps(decoder, context, text)[-1].argmax().item():
            text += (word,)
        assert result == text
        assert log_p == pytest.approx(plain_log_p(decoder, context, text), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("blocked", [0, 4])
def test_a_wide_beam_is_exhaustive_search(seed, blocked):
    decoder, contexts = tiny(seed)
    log_p = [{text: plain_log_p(decoder, context, text) for text in TEXTS} for context in contexts]
    ordered = [sorted(TEXTS, key=known.get, reverse=True) for known in log_p]
    avoid = torch.stack([padded(texts)[:blocked] for texts in ordered])
    found, count = Search(len(TEXTS) + 3)(decoder, contexts, avoid), len(TEXTS) - blocked
    for game, known in enumerate(log_p):
        assert sum(torch.tensor(list(known.values())).exp()) == pytest.approx(1)
        assert texts_of(found.tokens[game, :count]) == ordered[game][blocked:]
        assert found.log_p[game, :count].tolist() == pytest.approx(
            [known[t] for t in ordered[game][blocked:]], abs=1e-4
        )
        assert (found.log_p[game, count:] == -torch.inf).all()


@given(seeds, st.integers(2, 6))
def test_a_narrow_beam_reports_true_likelihoods_and_a_batch_equals_single_games(seed, width):
    decoder, contexts = tiny(seed)
    found = Search(width)(decoder, contexts)
    for game, context in enumerate(contexts):
        texts = texts_of(found.tokens[game])
        assert texts == texts_of(Search(width)(decoder, context[None]).tokens[0])
        assert found.log_p[game].tolist() == pytest.approx([plain_log_p(decoder, context, t) for t in texts], abs=1e-4)


@pytest.mark.parametrize("blocked", [0, 3])
def test_samples_follow_the_distribution_without_the_blocked_texts(blocked):
    (decoder, contexts), draws = tiny(3), 20_000
    p = {text: torch.tensor(plain_log_p(decoder, contexts[0], text)).exp().item() for text in TEXTS}
    ordered = sorted(TEXTS, key=p.get, reverse=True)
    avoid = padded(ordered)[:blocked].expand(draws, -1, -1)
    counts = Counter(texts_of(Search(sample=True)(decoder, contexts[:1].expand(draws, -1), avoid).tokens[:, 0]))
    kept = ordered[blocked:]
    assert set(counts) <= set(kept)
    assert [counts[t] / draws for t in kept] == pytest.approx([p[t] / sum(map(p.get, kept)) for t in kept], abs=0.012)


@pytest.mark.parametrize("seed", range(3))
def test_greedy_search_with_blocking_says_every_text_once(seed):
    decoder, contexts = tiny(seed, games=1)
    said = []
    for _ in TEXTS:
        said += texts_of(Search()(decoder, contexts, padded(said)[None] if said else None).tokens[:, 0])
    assert sorted(said) == sorted(TEXTS)
