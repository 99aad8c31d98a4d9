"""From a dialog and its candidates to a language model's tokens. What users wrote never becomes a special token."""

import json
import re
from functools import cached_property
from typing import Any, NamedTuple

from PIL.Image import Image
from tokenizers import Encoding, Tokenizer

from dialoggraph.data.dialog import Dialog
from dialoggraph.errors import InputError
from dialoggraph.models.vlm.hf.prefix_tree import common_length
from dialoggraph.models.vlm.hf.protocol import Protocol

# Two characters of private use. The first holds a text's place. The second keeps a special token from being matched.
_PLACE = "\U0010fffc"
_BREAK = "\U0010fffd"


class Tokens(NamedTuple):
    """One round, without the `Prompts.opening` that holds the photo.

    Attributes:
        shared: The tokens with which the prompt and all candidates' texts begin.
        prompt: The rest of the prompt. It is empty unless a candidate's first token merges with the prompt's last.
        candidates: The rest of each candidate's text, with the end mark if that is scored.
    """

    shared: list[int]
    prompt: list[int]
    candidates: list[list[int]]


class Prompts:
    """Writes and tokenizes the prompts of one model.

    Args:
        processor: The model's processor or, for a model without images, its tokenizer.
        protocol: How the model is asked.
    """

    def __init__(self, processor: Any, protocol: Protocol) -> None:
        self.processor = processor
        self.protocol = protocol
        self.sees = hasattr(processor, "image_processor")
        self.tokenizer = processor.tokenizer if self.sees else processor
        if not hasattr(self.tokenizer, "backend_tokenizer"):
            raise InputError("its tokenizer is not one of the `tokenizers` library")
        self._plain = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        self._plain.no_truncation()
        self._plain.no_padding()
        self.marks = {
            number: token.content
            for number, token in self._plain.get_added_tokens_decoder().items()
            if token.special or re.fullmatch(r"<.+>|\[.+\]", token.content)
        }
        self._any_mark = re.compile("|".join(map(re.escape, self.marks.values())) or "(?!)")
        # The processor reads the prompt up to the last mark before any user's text, which covers the photo.
        before = self._write(_PLACE, [(_PLACE, _PLACE)]).partition(_PLACE)[0]
        self._opening = before[: self._last_mark(self._encode(before))[2]] if self.sees else ""
        self._skipped = len(self._encode(self._opening))
        if self.sees and not self._opening:
            raise InputError("its prompt must show the photo before any text; put {image} at the start of `prompt`")

    def opening(self, photo: Image | None) -> dict[str, Any]:
        """Return the model's inputs for the start of the prompt, with the photo. A model without images has none."""
        if not self.sees:
            return {}
        switches = ("do_image_splitting", "crop_to_patches")
        tiles = {name: self.protocol.tiles for name in switches if hasattr(self.processor.image_processor, name)}
        texts = {"text": [self._opening], "add_special_tokens": False}
        return dict(self.processor(images=[[photo]], return_tensors="pt", **texts, **tiles))

    def text(self, dialog: Dialog, question: str) -> tuple[str, str]:
        """Return what comes before a round's answer, and the end mark that follows it."""
        rounds = [(self._styled(asked, "?"), self._styled(said)) for asked, said in dialog.history]
        whole = self._write(self._styled(dialog.caption), [*rounds, (self._styled(question, "?"), _PLACE)])
        before, found, after = whole.rpartition(_PLACE)
        if not found:
            raise InputError("its chat template leaves out the answer; pass a `prompt` of your own")
        if self.protocol.prompt == "chat":
            mark = self._any_mark.search(after)
            after = after[: mark.end()] if mark else after
        return before, after or self.tokenizer.eos_token or ""

    def tokens(self, dialog: Dialog, question: str, candidates: list[str]) -> Tokens:
        """Tokenize each candidate together with the prompt, as the model would meet the whole text."""
        before, end = self.text(dialog, question)
        # A space belongs to the word after it.
        prompt = self._encode(before.rstrip(" "))
        # No token reaches across a mark, so the text before the last one need not be tokenized for each candidate.
        kept, start, _ = self._last_mark(prompt)
        end = end if self.protocol.end_mark else ""
        texts = [before[start:] + self._styled(text) + end for text in candidates]
        rows = [prompt.ids[kept:], *(self._encode(text).ids for text in texts)]
        common = min(common_length(rows[0], row) for row in rows)
        shared = [*prompt.ids[:kept], *rows[0][:common]][self._skipped :]
        if not shared:
            raise InputError("the prompt has no token of its own before the answer")
        return Tokens(shared, rows[0][common:], [row[common:] for row in rows[1:]])

    def _write(self, caption: str, rounds: list[tuple[str, str]]) -> str:
        is_chat = self.protocol.prompt == "chat"
        text = self._write_chat(caption, rounds) if is_chat else self._write_plain(caption, rounds)
        # As in Transformers, only a text model's chat template is trusted to write the first mark itself.
        return text if (is_chat and not self.sees) or text.startswith(self._start) else self._start + text

    def _write_chat(self, caption: str, rounds: list[tuple[str, str]]) -> str:
        texts = [text for pair in rounds for text in pair]
        texts[0] = "\n".join(filter(None, [caption, self._escaped(self.protocol.instruction), texts[0]]))
        contents: list[Any] = [[{"type": "text", "text": text}] if self.sees else text for text in texts]
        if self.sees:
            contents[0].insert(0, {"type": "image"})
        messages = [{"role": ("user", "assistant")[turn % 2], "content": said} for turn, said in enumerate(contents)]
        return self.processor.apply_chat_template(messages, tokenize=False)

    def _write_plain(self, caption: str, rounds: list[tuple[str, str]]) -> str:
        prompt = self.protocol.prompt
        start = prompt.rfind("\n", 0, prompt.index("{question}")) + 1

        def fill(part: str, question: str = "", answer: str = "") -> str:
            image = str(getattr(self.processor, "image_token", "")) if self.sees else ""
            values = {"image": image, "caption": caption, "question": question, "answer": answer}
            return re.sub(r"\{(image|caption|question|answer)\}", lambda name: values[name[1]], part)

        # The photo and the caption are shown once, even if they share the question's line.
        once = re.match(r".*\{(image|caption)\}", prompt[: prompt.index("{question}")], re.DOTALL)
        start = max(start, once.end() if once else 0)
        between = "\n" if prompt.endswith("{answer}") else ""
        return fill(prompt[:start]) + between.join(fill(prompt[start:], *pair) for pair in rounds)

    @cached_property
    def _start(self) -> str:
        """The mark that the tokenizer puts before any text, if it does."""
        first = self._plain.encode("a").ids[0]
        return self.marks[first] if first == self.tokenizer.bos_token_id else ""

    def _last_mark(self, encoding: Encoding) -> tuple[int, int, int]:
        """Its place among the tokens, and its start and end in the text; zeros if there is none."""
        places = [place for place, token in enumerate(encoding.ids) if token in self.marks]
        places = [place for place in places if encoding.ids[place] != self.tokenizer.unk_token_id or self._unk_is_mark]
        return (places[-1], *encoding.offsets[places[-1]]) if places else (0, 0, 0)

    @cached_property
    def _unk_is_mark(self) -> bool:
        return self.tokenizer.unk_token_id in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)

    def _styled(self, text: str, stop: str = ".") -> str:
        """VisDial's texts have lost their capitals and their stops. A question always gets its mark back."""
        text = text.strip()
        if text[-1:].isalnum() and (self.protocol.sentences or stop == "?"):
            text += stop
        return self._escaped(text[:1].upper() + text[1:] if self.protocol.sentences else text)

    def _escaped(self, text: str) -> str:
        text = text.replace(_PLACE, "").replace(_BREAK, "").strip()
        return self._any_mark.sub(lambda mark: _BREAK.join(mark[0]), text)

    def _encode(self, text: str) -> Encoding:
        return (self._careful if _BREAK in text else self._plain).encode(text, add_special_tokens=False)

    @cached_property
    def _careful(self) -> Tokenizer:
        """A tokenizer that drops the breaks after it has looked for marks, and so reads a broken mark as text."""
        parts = json.loads(self._plain.to_str())
        for token in parts["added_tokens"]:
            token["normalized"] &= token["id"] not in self.marks
        mend = {"type": "Replace", "pattern": {"String": _BREAK}, "content": ""}
        parts["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, [mend, parts["normalizer"]]))}
        return Tokenizer.from_str(json.dumps(parts))
