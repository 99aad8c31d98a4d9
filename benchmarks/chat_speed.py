"""How long a chat takes: the command's first and later answers, and ten questions against transformers' `generate`."""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise

import torch

import dialoggraph as dg
from benchmarks.measuring import markdown, seconds
from dialoggraph import hub
from dialoggraph.models.vlm.blip import ARCHITECTURE, BLIP_VQA, PHOTO_SIZE, as_prompt

QUESTIONS = (
    "what is in the picture",
    "is it indoors or outdoors",
    "are there any people",
    "how many",
    "what is in the background",
    "what color is it",
    "is there an animal",
    "what time of day is it",
    "what is on the left",
    "can you see the sky",
)


def time_command(photo: str, model: str) -> list[tuple[str, str]]:
    """Each question is sent once the one before has its answer."""
    command = [sys.executable, "-m", "dialoggraph", "chat", photo, "--model", model, "--json", "--device", "cpu"]
    times = [time.perf_counter()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for question in QUESTIONS:
            print(question, file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise RuntimeError("the command gave no answer")
            times.append(time.perf_counter())
    later = [after - before for before, after in pairwise(times[1:])]
    return [
        ("from the command to the first answer", f"{times[1] - times[0]:.1f} s"),
        ("a later answer, median", f"{statistics.median(later):.2f} s"),
        ("a later answer, slowest", f"{max(later):.2f} s"),
        ("peak memory", f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB"),
    ]


def compare(photo: str, model: str, repeats: int) -> list[tuple[str, str, str]]:
    """Every way starts from the photo, with its model loaded and warm."""
    image = dg.vision.open_image(photo)
    ranker = dg.load(model, device="cpu")
    plain = hub.load_model(BLIP_VQA, ARCHITECTURE)
    processor = hub.load_processor(BLIP_VQA, "AutoProcessor")
    own_size = plain.config.vision_config.image_size

    def generate(size: int, questions: tuple[str, ...] = QUESTIONS) -> None:
        pixels = processor.image_processor(image, size={"height": size, "width": size}, return_tensors="pt")
        for question in questions:
            tokens = processor.tokenizer(as_prompt(question), return_tensors="pt").input_ids
            plain.generate(tokens, pixels.pixel_values, interpolate_pos_encoding=True, max_new_tokens=10)

    def chat() -> None:
        conversation = dg.chat(image, model=ranker)
        for question in QUESTIONS:
            conversation.ask(question)

    def together() -> None:
        blip = ranker.viewer(ranker.device).blip
        blip.answers(blip.look(image), QUESTIONS, width=1)

    ways = {
        f"`generate` for each, at its own {own_size} px": partial(generate, own_size),
        f"`generate` for each, at {PHOTO_SIZE} px": partial(generate, PHOTO_SIZE),
        "`dg.chat`, one after another": chat,
        "the VQA model alone, all ten at once": together,
    }
    generate(PHOTO_SIZE, QUESTIONS[:1])
    chat()
    taken = {name: min(seconds(way) for _ in range(repeats)) for name, way in ways.items()}
    baseline = next(iter(taken.values()))
    return [(name, f"{value:.2f} s", f"{baseline / value:.1f}x") for name, value in taken.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--model", default="builtin:answer")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    print(markdown((f"`chat`, {torch.get_num_threads()} threads", ""), time_command(args.photo, args.model)))
    print(markdown(("ten questions", "time", "speed"), compare(args.photo, args.model, args.repeats)))


if __name__ == "__main__":
    main()
