"""Pretrained models on VisDial: the choice of the default protocol, the speed of scoring, and the table of results.

    python -m benchmarks.language_models choose --dialogs TRAIN --images DIR --count 20 --rounds 3,8
    python -m benchmarks.language_models speed --dialogs VAL --images DIR --count 2
    python -m benchmarks.language_models table --dialogs VAL --images DIR --count 100 --rounds 3,8 --others MODEL...

Each takes the first dialogs of the file. `table` goes on where it stopped.
"""

import argparse
import copy
import time
from collections import defaultdict
from itertools import product

import numpy as np
import torch
from tqdm import tqdm

import dialoggraph as dg
from benchmarks.measuring import markdown
from dialoggraph import hub
from dialoggraph.cli.evaluate import round_numbers
from dialoggraph.evaluation.bootstrap import bootstrap_interval
from dialoggraph.evaluation.round_selection import with_only_rounds
from dialoggraph.evaluation.submissions import ready_to_rank
from dialoggraph.models.vlm.hf.causal_model import CausalModel
from dialoggraph.vision.source import ImageSource

HARDWARE = {"device": "cpu", "precision": "fp32"}
BATCH = 25


def choose(ranker, corpus, images, args):
    """MRR for each choice. One pass gives the tokens' log-probabilities for sum and mean, with and without end mark."""
    rounds = with_only_rounds(corpus, "answer", args.rounds, ()).ranked_rounds("answer")
    choices = product((False, True), ("all", "none"))
    rankers = {choice: ranker.with_protocol(sentences=choice[0], end_mark=True) for choice in choices}
    reciprocals = defaultdict(list)
    for round_, ((sentences, history), own) in tqdm(list(product(rounds, rankers.items())), mininterval=30):
        example = own.example(corpus, round_, images)
        dialog = example.dialog if history == "all" else dg.Dialog(example.dialog.caption)
        tokens = own.prompts.tokens(dialog, example.question, example.candidates)
        rows = own.model_for(example).log_probs(tokens.shared, tokens.candidates)
        for (score, reduce), end_mark in product({"sum": np.sum, "mean": np.mean}.items(), (True, False)):
            scores = np.array([reduce(row if end_mark else row[:-1]) for row in rows])
            truth = scores[corpus.answer_candidates.target[round_]]
            reciprocals[sentences, history, score, end_mark].append(1 / (scores >= truth).sum())
    table = [
        [*choice, with_interval(np.array(terms), corpus.dialog_of[rounds])] for choice, terms in reciprocals.items()
    ]
    print(markdown(["sentences", "history", "score", "end mark", f"MRR on {len(rounds)} rounds"], table))


def with_interval(terms, dialogs, digits=3):
    return "{1:.{0}f} [{2:.{0}f}, {3:.{0}f}]".format(
        digits, np.nanmean(terms), *bootstrap_interval(terms, dialogs, 0.95, 0)
    )


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


@torch.inference_mode()
def padded_batches(model, prompt, candidates):
    """The usual remedy: the prompt is cached, and the candidates follow it in padded batches of like length."""
    cache = model._run(prompt[:-1], 1, model._opened("cached"))[1]
    scores = np.zeros(len(candidates))
    for numbers in np.array_split(np.argsort([len(tokens) for tokens in candidates]), -(-len(candidates) // BATCH)):
        rows = [torch.tensor([prompt[-1], *candidates[number]]) for number in numbers]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        copies = copy.deepcopy(cache)
        copies.batch_repeat_interleave(len(rows))
        logits = model.network(input_ids=ids[:, :-1], **{model._cache_name: copies}).logits
        chosen = logits.log_softmax(dim=2).gather(2, ids[:, 1:, None])[..., 0]
        scores[numbers] = [values[: len(row) - 1].sum() for values, row in zip(chosen, rows, strict=True)]
    return scores


def speed(ranker, corpus, images, args):
    """CPU seconds a round, on one thread. All three sides score the same rounds with all of their history."""
    torch.set_num_threads(1)
    ranker = ranker.with_protocol(history="all", score="sum")
    rounds = corpus.ranked_rounds("answer")
    _, first_use = timed(ranker.score_rounds, corpus, rounds[-1:], images)
    fast = ranker.model_for(ranker.example(corpus, rounds[-1], images))
    # Forget the photo, which the timed run must pay for.
    ranker._loaded.shown = None
    scored, seconds = timed(ranker.score_rounds, corpus, rounds, images)
    ours = seconds / len(rounds)
    kind = "AutoModelForImageTextToText" if ranker.reads_photos else "AutoModelForCausalLM"
    models = {"Transformers as it is": CausalModel(hub.load_model(ranker.backbone, kind)), "our products": fast}
    table = [["one tree a round", "our products", f"{len(rounds)} rounds", f"{ours:.2f}", 1, ""]]
    rows = np.linspace(0, len(rounds), 2 * args.samples + 1)[1::2].astype(int)
    for name, model in models.items():
        costs = defaultdict(list)
        gaps = defaultdict(list)
        for row in rows:
            example = ranker.example(corpus, rounds[row], images)
            tokens = ranker.prompts.tokens(example.dialog, example.question, example.candidates)
            expected = scored.scores[row]
            model.begin(ranker.prompts.opening(example.photo))
            (values,), seconds = timed(model.plain, tokens.shared, tokens.candidates[:1])
            costs["a pass for each candidate"].append(seconds * len(expected))
            gaps["a pass for each candidate"].append(abs(values.sum() - expected[0]))
            with torch.inference_mode():
                _, photo = timed(model._opened, "cached")
            scores, seconds = timed(padded_batches, model, tokens.shared, tokens.candidates)
            # It too reads a photo only once a dialog.
            costs["cached prompt, padded batches"].append(seconds + photo * len(corpus) / len(rounds))
            gaps["cached prompt, padded batches"].append(np.abs(scores - expected).max())
        for (method, cost), unit in zip(costs.items(), ("candidates", "rounds"), strict=True):
            figures = f"{np.mean(cost):.2f}", f"{np.mean(cost) / ours:.1f}", f"{max(gaps[method]):.0e}"
            table.append([method, name, f"{len(rows)} {unit}", *figures])
    print(markdown(["method", "matrix products", "timed on", "CPU s a round", "ratio", "largest gap"], table))
    print(f"Loading the weights, checking the tree and scoring one round took {first_use:.1f} CPU s.")


def table(ranker, corpus, images, args):
    """The metrics of each kind of history and of other models, on the same rounds."""
    rankers = {f"{args.model}, history {history}": ranker.with_protocol(history=history) for history in args.history}
    options = {"images": images.photos, "rounds": args.rounds, **HARDWARE}
    # A dialog at a time, so that the histories share the photo. The whole evaluations below find these scores saved.
    for dialog, own in tqdm(list(product(range(len(corpus)), rankers.values())), mininterval=60):
        dg.evaluate(own, corpus[dialog : dialog + 1], **options)
    rows = []
    first = None
    for name, model in (rankers | {name: name for name in args.others}).items():
        result = dg.evaluate(model, corpus, **options)
        first = first or result
        terms = [result.terms[metric] for metric in ("mrr", "r1", "r5", "r10")]
        figures = [with_interval(values, result.dialog_of_term) for values in (*terms, terms[0] - first.terms["mrr"])]
        rows.append(
            [name, *figures[:4], with_interval(result.terms["mean_rank"], result.dialog_of_term, 1), figures[4]]
        )
    print(markdown(["model", "MRR", "R@1", "R@5", "R@10", "mean rank", "MRR less the first row's"], rows))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=("choose", "speed", "table"))
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--dialogs", required=True)
    parser.add_argument("--images", required=True)
    parser.add_argument("--count", type=int, default=100, help="how many dialogs")
    parser.add_argument("--rounds", type=round_numbers, default="all")
    parser.add_argument("--samples", type=int, default=4, help="on how many rounds `speed` times the slow methods")
    parser.add_argument("--history", nargs="*", default=["all", "none", "graph"])
    parser.add_argument("--others", nargs="*", default=[], metavar="MODEL", help="more rows of the table")
    args = parser.parse_args(arguments)
    corpus = ready_to_rank(dg.read_dialogs(args.dialogs), "answer")[0][: args.count]
    study = {"choose": choose, "speed": speed, "table": table}[args.study]
    study(dg.load(args.model, "cpu"), corpus, ImageSource.of(None, args.images), args)


if __name__ == "__main__":
    main()
