import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image

import dialoggraph as dg


def test_texts_get_the_models_own_unit_vectors_in_order(tiny_siglip):
    texts = ["A red dog.", "two cat", "a red dog"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_siglip)
    ids = tokenizer(["a red dog", "two cat", "a red dog"], padding="max_length", max_length=16, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(tiny_siglip).get_text_features(ids.input_ids).pooler_output
    torch.testing.assert_close(dg.embed_texts(texts, tiny_siglip), F.normalize(expected), atol=0.02, rtol=0)
    with pytest.raises(dg.InputError, match="list"):
        dg.embed_texts("a red dog", tiny_siglip)


@pytest.mark.pretrained
def test_a_photo_is_nearest_to_its_description():
    photos = [Image.new("RGB", (64, 64), colour) for colour in ("red", "blue", "red")]
    cosines = dg.embed_photos(photos) @ dg.embed_texts(["a plain blue picture", "a plain red picture"]).T
    assert cosines.argmax(dim=1).tolist() == [1, 0, 1]
