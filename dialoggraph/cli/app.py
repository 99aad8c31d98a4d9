"""Find photos and ask about them in the browser, through a server on this machine."""

import argparse
import logging
from contextlib import suppress

import dialoggraph as dg
from dialoggraph.cli.terminal import show

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="?", metavar="PHOTOS", help="a folder to search; without one, drop photos in")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the port to listen on (default: a free one)")
    parser.add_argument("--answer-model", default="builtin:answer", metavar="M", help="the model that answers")
    parser.add_argument("--guess-model", default="builtin:guess", metavar="M", help="the model that searches")
    parser.add_argument("--device", default="auto", help="auto (a GPU if there is one), cpu, cuda or cuda:N")


def run(args: argparse.Namespace) -> None:
    def ready(address: str) -> None:
        log.info("Open this address in your browser, and keep it to yourself. Ctrl-C stops the server.")
        show(address)

    models = {"answer_model": args.answer_model, "guess_model": args.guess_model}
    with suppress(KeyboardInterrupt):
        dg.serve(args.photos, port=args.port, device=args.device, ready=ready, **models)
