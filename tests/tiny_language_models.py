"""Language models with random weights, and their scores by one plain Transformers pass for each candidate."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

MARKS = ["<s>", "<end>", "<pad>", "<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>", "<v>"]
TEMPLATE = (
    "<s>{% for message in messages %}{{ message.role }}:{% if message.content is string %} {{ message.content }}"
    "{% else %}{% for part in message.content %}{{ '<v><image>' if part.type == 'image' else ' ' + part.text }}"
    "{% endfor %}{% endif %}<end>\n{% endfor %}"
)
TEXTS = ["user: is the dog red?", "assistant: yes it is", "assistant: no", "assistant: two dogs", "A: yes", "a red dog"]
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "intermediate_size": 32,
    "max_position_embeddings": 512,
}
VISION = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TEXT_MODELS = {
    "llama": SIZES,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 256},
    "mistral": SIZES | {"sliding_window": 8},
    "gemma2": SIZES | {"sliding_window": 64},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 2},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "lfm2": SIZES | {"layer_types": ["conv", "full_attention"]},
}


def tiny_tokenizer(splits_words=True):
    """Byte-level BPE. If it does not split words first, an answer's start merges with the prompt's end."""
    import transformers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=splits_words)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        TEXTS, trainers.BpeTrainer(special_tokens=MARKS, initial_alphabet=alphabet, show_progress=False)
    )
    marks = {"bos_token": "<s>", "eos_token": "<end>", "pad_token": "<pad>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=TEMPLATE, **marks)


def write_tiny_model(folder, kind, splits_words=True):
    import transformers

    tokenizer = tiny_tokenizer(splits_words)
    words = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
    torch.manual_seed(0)
    if kind in TEXT_MODELS:
        processor = tokenizer
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(kind, **TEXT_MODELS[kind], **words)
        )
    else:
        config, processor = SEEING_MODELS[kind](transformers, tokenizer, SIZES | words)
        model = transformers.AutoModelForImageTextToText.from_config(config)
    # Large enough that every token, and its position, shows in the scores.
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.15 * torch.randn_like(weight))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def _idefics3(library, tokenizer, text):
    vision = VISION | {"image_size": 32, "patch_size": 8}
    config = library.Idefics3Config(text_config=text, vision_config=vision, image_token_id=3, pad_token_id=2)
    images = library.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    return config, library.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE)


def _llava(library, tokenizer, text):
    vision = VISION | {"image_size": 32, "patch_size": 16}
    config = library.LlavaConfig(text_config=text, vision_config=vision, image_token_index=3, vision_feature_layer=-1)
    images = library.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    options = {"patch_size": 16, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    return config, library.LlavaProcessor(images, tokenizer, chat_template=TEMPLATE, **options)


def _qwen2_vl(library, tokenizer, text):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "embed_dim": 16, "num_heads": 2, "hidden_size": 32}
    config = library.Qwen2VLConfig(
        text_config=text | {"rope_parameters": rope}, vision_config=vision, image_token_id=3, vision_start_token_id=7
    )
    tokenizer = library.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer, extra_special_tokens={"image_token": "<image>"}, eos_token="<end>"
    )
    images = library.Qwen2VLImageProcessor()
    return config, library.Qwen2VLProcessor(images, tokenizer, library.Qwen2VLVideoProcessor(), chat_template=TEMPLATE)


SEEING_MODELS = {"idefics3": _idefics3, "llava": _llava, "qwen2_vl": _qwen2_vl}


class PlainModel:
    def __init__(self, source, sees):
        import transformers

        kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        self.model = kind.from_pretrained(source, dtype=torch.float32, attn_implementation="eager").eval()
        self.processor = (transformers.AutoProcessor if sees else transformers.AutoTokenizer).from_pretrained(source)
        self.sees = sees

    @torch.no_grad()
    def log_probs(self, text, photo=None):
        """Those of each token of a text after the first, and the tokens."""
        images = {"images": [[photo]]} if self.sees else {}
        if hasattr(getattr(self.processor, "image_processor", None), "do_image_splitting"):
            images["do_image_splitting"] = False
        inputs = self.processor(text=[text], return_tensors="pt", add_special_tokens=False, **images)
        ids = inputs["input_ids"][0, 1:]
        return self.model(**inputs).logits[0, :-1].log_softmax(dim=1)[range(len(ids)), ids].double(), ids.tolist()

    def scores(self, prompt, endings, photo=None):
        alone = self.log_probs(prompt, photo)[0].sum()
        return [float(self.log_probs(prompt + ending, photo)[0].sum() - alone) for ending in endings]
