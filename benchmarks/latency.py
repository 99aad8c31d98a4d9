"""The time of one turn of a live conversation, against answering from scratch.

    python -m benchmarks.latency MODEL --dialogs F [--features F]

It replays the file's first 20 dialogs, each with its first round's candidates as the known ones.
"""

import argparse
import statistics

import dialoggraph as dg
from benchmarks.measuring import markdown, seconds
from dialoggraph.cli import options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    options.add_dialogs(parser)
    options.add_features(parser)
    args = parser.parse_args()
    model, features = dg.load(args.model, device="cpu"), options.features(args.features, args.feature_ids)
    corpus = dg.build_candidates(options.dialogs(args.dialogs, args.slice))[:20]
    times: dict[str, list[float]] = {"conversation": [], "`answer` from scratch": []}
    for number, dialog in enumerate(corpus):
        candidates = [corpus.texts[text] for text in corpus.answer_candidates.options[corpus.round_ptr[number]]]
        image = None if features is None else features.read([corpus.image_keys[number]]).regions[0]
        chat = model.converse(dialog.caption, candidates, image)
        chat.answer(dialog.history[0][0])  # makes the candidates known
        for question, answer in dialog.history:
            times["conversation"].append(seconds(chat.answer, question))
            times["`answer` from scratch"].append(seconds(model.answer, chat.dialog, question, candidates, image))
            chat.add(question, answer)
    rows = [
        (way, *(f"{1000 * statistics.quantiles(taken, n=20)[cut]:.1f} ms" for cut in (9, 18)))
        for way, taken in times.items()
    ]
    print(markdown(("one turn", "median", "95th percentile"), rows))


if __name__ == "__main__":
    main()
