"""A BLIP-VQA checkpoint with random weights, and transformers' plain forward pass over it."""

import string

import numpy as np
import torch
from PIL import Image

from tests.samples import WORDS

PHOTO_SIZE = 32


def noise(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(40, 50, 3), dtype=np.uint8))


def write_tiny_blip(folder):
    import transformers

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = list(dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", "?", *WORDS, *letters]))
    transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    transformers.BlipImageProcessor(size={"height": PHOTO_SIZE, "width": PHOTO_SIZE}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.BlipConfig(
        text_config=sizes | {"vocab_size": len(pieces), "bos_token_id": 5, "sep_token_id": 3},
        vision_config=sizes | {"image_size": 48, "patch_size": 16},
    )
    torch.manual_seed(0)
    model = transformers.BlipForQuestionAnswering(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.3 * torch.randn_like(weight))
        # Answers that end soon, as real ones do.
        model.text_decoder.cls.predictions.bias[3] += 4
    model.save_pretrained(folder)
    return str(folder)


class PlainBlip:
    def __init__(self, source, photo_size):
        import transformers

        self.model = transformers.BlipForQuestionAnswering.from_pretrained(source).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        size = {"height": photo_size, "width": photo_size}
        self.processor = transformers.BlipImageProcessorPil.from_pretrained(source, size=size)

    @torch.no_grad()
    def next_words(self, photo, question, answer=""):
        """``[1 + pieces, vocabulary]`` log-probabilities, and the answer's pieces with the end mark."""
        targets = self.tokenizer(answer).input_ids[1:]
        logits = []
        hook = self.model.text_decoder.register_forward_hook(lambda _, __, output: logits.append(output.logits))
        self.model(
            input_ids=self.tokenizer(question, return_tensors="pt").input_ids,
            pixel_values=self.processor(photo, return_tensors="pt").pixel_values,
            decoder_input_ids=torch.tensor([[self.model.decoder_start_token_id, *targets[:-1]]]),
            interpolate_pos_encoding=True,
        )
        hook.remove()
        return logits[0][0].log_softmax(dim=1), targets

    def log_likelihood(self, photo, question, answer):
        log_probs, targets = self.next_words(photo, question, answer)
        return log_probs[range(len(targets)), targets].sum().item()
