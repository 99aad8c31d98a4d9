"""What earlier releases stored, in today's terms."""

from typing import Any


def family_of_version_1(settings: dict[str, Any]) -> str:
    """Version 1 had one set of settings for all models, and told them apart by task and reasoner."""
    is_bot = settings.get("reasoner") in ("hierarchical", "recap")
    if settings.get("task") == "guess":
        return "questioner" if is_bot else "graph-guesser"
    return "answerer" if is_bot else "graph"
