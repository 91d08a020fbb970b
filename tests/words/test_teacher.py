import numpy as np
import pytest

from attrilens.core.kernel.prior import USUAL_TRUST, fit_trust
from attrilens.core.progress import silent
from attrilens.core.projection import unit
from attrilens.demo.beetle import draw_beetle
from attrilens.images.backbones.siglip import CHECKPOINT, TEACHER, token_ids

TEXTS = ["a red beetle", "An object that has Furn. Leg", "très long " * 50]


def transformers_ids(texts):
    """The ids from transformers' own tokeniser for SigLIP."""
    pytest.importorskip("torch")
    tokeniser = pytest.importorskip("transformers").SiglipTokenizer.from_pretrained(
        CHECKPOINT.repository, revision=CHECKPOINT.revision
    )
    return tokeniser(texts, padding="max_length", truncation=True, return_tensors="pt").input_ids


def test_the_tokeniser_agrees_with_transformers():
    texts = [
        *TEXTS,
        "red/blue",
        "size < 3 cm, > 1",
        " two\twords\n",
        "Größe ½",
        "红色的 🐞",
        "?!",
        "",
    ]
    assert token_ids(texts, silent).tolist() == transformers_ids(texts).tolist()


def test_a_special_tokens_name_is_only_text():
    marked, plain = token_ids(["a </s> <pad> beetle", "a s pad beetle"], silent)
    assert marked.tolist() == plain.tolist()


def test_both_towers_agree_with_transformers():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    how = {"revision": CHECKPOINT.revision}
    oracle = transformers.AutoModel.from_pretrained(CHECKPOINT.repository, **how)
    rng = np.random.default_rng(0)
    crops = np.stack([draw_beetle(c, "spots", (), rng).resize((224, 224)) for c in ("red", "blue")])
    with torch.inference_mode():
        pixels = torch.tensor(crops / 127.5 - 1).permute(0, 3, 1, 2).float()
        seen = oracle.vision_model(pixels).pooler_output.numpy()
        read = oracle.text_model(transformers_ids(TEXTS)).pooler_output.numpy()
    assert (unit(seen) * unit(TEACHER.features(crops))).sum(1).min() > 0.97
    assert (unit(read) * unit(TEACHER.text_vectors(TEXTS, silent))).sum(1).min() > 0.98


def test_labels_decide_how_far_words_are_trusted():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(600, 3))
    T = np.c_[scores[:, 0] > 0, rng.random(600) < 0.5, np.full(600, np.nan)]
    good, useless, unlabelled = fit_trust(T, T - 0.5, scores).correlation
    assert good > 0.7
    assert useless < 0.1
    assert unlabelled == pytest.approx(USUAL_TRUST, abs=0.2)
