"""Made-up files with the sizes of VisDial v1.0 train, for measuring time and memory."""

from pathlib import Path

import h5py
import msgspec
import numpy as np

DIALOGS, QUESTIONS, ANSWERS, WORDS = 123_287, 376_082, 337_527, 30_000
REGIONS, WIDTH, FEATURE_BYTES = 36, 2048, 40 * 10**9


def zipf_texts(
    rng: np.random.Generator, count: int, mean_words: float, vocabulary: int = WORDS, exponent: float = 1.3
) -> list[str]:
    """Texts whose words follow Zipf's law."""
    letters = str.maketrans("0123456789", "abcdefghij")
    lexicon = np.array([f"w{number}".translate(letters) for number in range(vocabulary)], object)
    lengths = 1 + rng.poisson(mean_words - 1, count)
    words = lexicon[(rng.zipf(exponent, lengths.sum()) - 1) % vocabulary]
    return [" ".join(text) for text in np.split(words, lengths.cumsum()[:-1])]


def write_dialogs(path: Path, candidates: bool) -> None:
    """Of a round's 100 options 30 are the same everywhere, 20 are common, and 50 are drawn from all answers."""
    rng = np.random.default_rng(0)
    pools = {"questions": zipf_texts(rng, QUESTIONS, 6.5), "answers": zipf_texts(rng, ANSWERS, 6)}
    with path.open("wb") as file:
        file.write(b'{"version": "1.0", "data": ' + msgspec.json.encode(pools)[:-1] + b', "dialogs": [')
        for image, caption in enumerate(zipf_texts(rng, DIALOGS, 10.5)):
            popular = np.tile(ANSWERS - 1 - np.arange(30), (10, 1))
            options = np.hstack(
                [popular, ANSWERS - 1 - rng.zipf(1.2, (10, 20)) % ANSWERS, rng.integers(ANSWERS, size=(10, 50))]
            )
            rounds = [
                {"question": question, "answer": row[truth]}
                | ({"answer_options": row, "gt_index": truth} if candidates else {})
                for question, truth, row in zip(
                    rng.integers(QUESTIONS, size=10).tolist(),
                    rng.integers(100, size=10).tolist(),
                    options.tolist(),
                    strict=True,
                )
            ]
            record = msgspec.json.encode({"image_id": image, "caption": caption, "dialog": rounds})
            file.write(b", " * bool(image) + msgspec.json.format(record, indent=0))
        file.write(b"]}}")


def write_sparse_features(path: Path) -> None:
    """40 GB of which only every thousandth row, and the last, takes space on disk."""
    rows = FEATURE_BYTES // (REGIONS * WIDTH * 4) + 1
    with h5py.File(path, "w") as file:
        file["image_id"] = np.arange(rows)
        features = file.create_dataset("features", (rows, REGIONS, WIDTH), np.float32, fill_time="never")
        for row in (*range(0, rows, 1000), rows - 1):
            features[row] = np.random.default_rng(row).random((REGIONS, WIDTH))
