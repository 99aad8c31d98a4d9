"""Whether dense fine-tuning raises NDCG, by cross-validation over the annotated dialogs.

    python -m benchmarks.dense MODEL --dialogs F --dense F [--features F]

Each fold is ranked by a copy of the model that was fine-tuned on the other folds.
"""

import argparse
import tempfile
from pathlib import Path

import msgspec
import numpy as np

import dialoggraph as dg
from benchmarks.measuring import markdown
from dialoggraph.cli import options
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.io.annotations import DenseRecord
from dialoggraph.data.io.json_files import read_records
from dialoggraph.data.ragged import Ragged
from dialoggraph.evaluation.submissions import Submission


def held_out_ranks(args: argparse.Namespace, corpus: dg.Corpus, weight: float, scratch: Path) -> Ragged:
    features, ranks = options.features(args.features, args.feature_ids), []
    records = [record for _, record in read_records(args.dense, DenseRecord, "relevance records")]
    for fold in np.array_split(np.arange(len(corpus)), args.folds):
        held_out = corpus[fold[0] : fold[-1] + 1]
        # Only dialogs with a relevance record are trained on, so withholding the records withholds the fold.
        withheld = set(held_out.image_keys)
        kept = [record for record in records if image_key(record.image_id) not in withheld]
        (scratch / "dense.json").write_bytes(msgspec.json.encode(kept))
        model = dg.train(
            corpus,
            scratch / "model",
            features=features,
            init=args.model,
            dense=scratch / "dense.json",
            dense_weight=weight,
            config=args.config,
            overwrite=True,
        )
        ranks.append(dg.evaluate(model, held_out, features).submission.ranks)
    return Ragged.join(ranks)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    options.add_dialogs(parser)
    options.add_features(parser)
    parser.add_argument("--dense", required=True, metavar="F")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--weights", type=float, nargs="+", default=[0, 0.5, 0.9, 1])
    parser.add_argument("--config", metavar="YAML", help="settings for the fine-tuning")
    args = parser.parse_args(argv)
    corpus = options.dialogs(args.dialogs, args.slice)
    before = dg.evaluate(args.model, corpus, options.features(args.features, args.feature_ids), dense=args.dense)
    rows = [("not fine-tuned", f"{before['ndcg']:.3f}", "", f"{before['mrr']:.3f}", "")]
    for weight in args.weights:
        with tempfile.TemporaryDirectory() as scratch:
            ranks = held_out_ranks(args, corpus, weight, Path(scratch))
        gaps = dg.compare(dg.Evaluation(Submission(corpus, "answer", ranks, False), before.relevance), before)
        cells = [
            text.format(**gaps.loc[metric])
            for metric in ("ndcg", "mrr")
            for text in ("{a:.3f}", "{difference:+.3f} [{low:+.3f}, {high:+.3f}]")
        ]
        rows.append((f"{weight:g}", *cells))
    print(markdown(("dense weight", "NDCG", "change", "MRR", "change"), rows))
    print(f"\n{len(before.relevance)} annotated rounds in {len(corpus)} dialogs, {args.folds} folds")


if __name__ == "__main__":
    main()
