"""From files to batches of round graphs."""

from typing import TYPE_CHECKING

from dialoggraph.lazy import exports

if TYPE_CHECKING:
    from dialoggraph.data.collate import Collator as Collator
    from dialoggraph.data.collate import RoundBatch as RoundBatch
    from dialoggraph.data.rounds import RoundDataset as RoundDataset
    from dialoggraph.data.synthetic.game_scenes import make_game_scenes as make_game_scenes
    from dialoggraph.data.synthetic.game_scenes import write_game_scenes as write_game_scenes
    from dialoggraph.data.synthetic.scenes import make_scenes as make_scenes
    from dialoggraph.data.text.tokenizer import Tokenizer as Tokenizer

_HOMES = {
    "Collator": "collate",
    "RoundBatch": "collate",
    "RoundDataset": "rounds",
    "Tokenizer": "text.tokenizer",
    "make_game_scenes": "synthetic.game_scenes",
    "make_scenes": "synthetic.scenes",
    "write_game_scenes": "synthetic.game_scenes",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
