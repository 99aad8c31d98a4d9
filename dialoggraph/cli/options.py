"""Flags that several commands share."""

import argparse


def add_hardware(parser: argparse.ArgumentParser, precision: str = "auto") -> None:
    parser.add_argument("--device", default="auto", help="auto (a GPU if there is one), cpu, cuda or cuda:N")
    parser.add_argument(
        "--precision",
        choices=("auto", "fp32", "bf16"),
        default=precision,
        help=f"auto is bf16 where the hardware has it (default: {precision})",
    )
