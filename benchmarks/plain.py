"""The paper's model written plainly: round by round, every text through a packed nn.LSTM, fp32, nothing shared.

It borrows a model's parameters and none of its code. It is the tests' oracle and the benchmarks' baseline.
"""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence

import dialoggraph as dg
from dialoggraph.data.collate import moved
from dialoggraph.data.images.features import Features


class Plain:
    """For the `paper` preset, on dialogs of equal length with equally many candidates."""

    def __init__(self, model: dg.Model, corpus: dg.Corpus, features: Features | None) -> None:
        self.model, self.corpus, self.features = model, corpus, features
        self.tokens = [model.tokenizer.encode(text) for text in corpus.texts.raw]

    def round_scores(self, dialogs: list[int]) -> list[tuple[Tensor, Tensor]]:
        """For each round, the dialogs' scores ``[B, K]`` and true positions ``[B]``."""
        corpus, tokens = self.corpus, self.tokens
        first = corpus.round_ptr[dialogs]
        images = None if self.features is None else self.features.read([corpus.image_keys[d] for d in dialogs])
        images, results = moved(images, self.model.device), []
        for t in range(corpus.round_ptr[dialogs[0] + 1] - first[0]):
            nodes = [[tokens[text][:40] for text in corpus.caption[dialogs]]]
            for k in range(t):
                pairs = zip(corpus.question[first + k], corpus.answer[first + k], strict=True)
                nodes.append([tokens[question][:20] + tokens[answer][:20] for question, answer in pairs])
            nodes.append([tokens[text][:20] for text in corpus.question[first + t]])
            states = [self.read(texts) for texts in nodes]
            if images is not None:
                regions = self.model.image_encoder.project(images.regions.to(states[0].dtype)).tanh()
                states = [self.fuse(state, regions, images.mask) for state in states]
            answer = self.infer(torch.stack(states[:-1], dim=1), states[-1])

            candidates = corpus.answer_candidates
            options = self.read([tokens[text][:20] for row in first + t for text in candidates.options[row]])
            scores = torch.bmm(options.unflatten(0, (len(dialogs), -1)), answer.unsqueeze(2)).squeeze(2)
            results.append((scores, torch.from_numpy(candidates.target[first + t]).long().to(scores.device)))
        return results

    def loss(self, dialogs: list[int]) -> Tensor:
        return torch.stack([F.cross_entropy(*result) for result in self.round_scores(dialogs)]).mean()

    def read(self, texts: list[list[int]]) -> Tensor:
        encoder, lengths = self.model.text_encoder, [len(text) for text in texts]
        longest = max(lengths)
        padded = torch.tensor([text + [0] * (longest - len(text)) for text in texts], device=self.model.device)
        packed = pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
        return encoder.lstm(packed._replace(data=encoder.embedding(packed.data)))[1][0][-1]

    def fuse(self, text: Tensor, regions: Tensor, mask: Tensor) -> Tensor:
        fusion = self.model.fusion
        attention = fusion.glimpse.attention
        logits = attention.logit((attention.item(regions) + attention.guide(text).unsqueeze(1)).tanh()).squeeze(2)
        image = (logits.masked_fill(~mask, -torch.inf).softmax(dim=1).unsqueeze(2) * regions).sum(dim=1)
        joined = F.dropout(torch.cat([text, image], dim=1), self.model.settings.dropout, self.model.training)
        return fusion.join(joined)

    def infer(self, history: Tensor, query: Tensor) -> Tensor:
        conv = self.model.reasoner.conv
        for _ in range(conv.em_steps):
            logits = torch.bmm(conv.link.layers(history), conv.link.layers(query).unsqueeze(2)) / conv.channels
            weights = logits.softmax(dim=1)
            query = conv.gru((weights * history).sum(dim=1), query)
        return query
