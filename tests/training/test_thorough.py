import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import attrilens
from attrilens.core.attention.head import AttentionHead
from attrilens.demo.beetle import draw_beetle
from attrilens.images.cache import cache_folder


def test_the_heads_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    shapes = (5, 4), (3, 4), (4, 2), (4, 2), (4, 2), (2,)
    head, tokens = AttentionHead(*(rng.normal(size=s) for s in shapes)), rng.normal(size=(6, 3, 5))
    T, weight = rng.random((2, 6, 2))

    def loss():
        return (weight * (np.logaddexp(0, logits := head(tokens)) - T * logits)).sum()

    gradient = head.gradient(tokens, np.arange(3), T, weight, np.ones((6, 4)))
    for name, array in head.arrays().items():
        before, step = loss(), 1e-7 * rng.normal(size=array.shape)
        array += step
        assert loss() - before == pytest.approx((gradient.arrays()[name] * step).sum(), rel=1e-3)


def assert_the_head_helps(model, table, folder):
    """The head knows the labels of new pictures, and the model is surer of them with it."""
    table = table.dropna()
    X = np.array(attrilens.embed(table, images=folder, backbone=model.backbone))
    left, red = table["on the left"].to_numpy(bool), (table["class"] == "red").to_numpy()
    head = X[:, -model.backbone.outputs :]  # A column for the attribute, then for blue and red.
    assert roc_auc_score(left, head[:, 0]) > 0.9
    assert roc_auc_score(red, head[:, 2] - head[:, 1]) > 0.9

    with_head = model.predict(features=X, anyway=True)
    head[:] = 0
    without = model.predict(features=X, anyway=True)
    assert roc_auc_score(left, with_head["on the left"] - without["on the left"]) > 0.9
    assert with_head.class_probability.mean() > without.class_probability.mean()


def test_a_thorough_run_resumes_keeps_left_from_right_and_can_be_exported(tmp_path, monkeypatch):
    monkeypatch.setattr("attrilens.training.thorough.PASSES", 2000)
    monkeypatch.setattr("attrilens.training.thorough.FEWEST_STEPS", 20)
    rng, rows = np.random.default_rng(0), []
    for row in range(76):
        left, colour = row % 2 == 0, ("red", "blue")[row // 2 % 2]
        picture = Image.new("RGB", (224, 224), "white")
        picture.paste(
            draw_beetle(colour, "plain", (), rng).resize((112, 112)), (112 * (not left), 56)
        )
        picture.save(tmp_path / f"{row}.png")
        rows.append([f"{row}.png", colour, None if row % 7 == 0 else left])
    table, steps = pd.DataFrame(rows, columns=["image", "class", "on the left"]), []

    def interrupt(stage, done, total):
        if stage == "Training the attention head" and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        attrilens.train(table[:60], tmp_path, thorough=True, progress=interrupt)
    how = {"thorough": True, "output": tmp_path / "m", "progress": lambda *step: steps.append(step)}
    attrilens.train(table[:60], tmp_path, **how)
    assert next(done for stage, done, _ in steps if stage == "Training the attention head") == 6
    assert not list((cache_folder() / "tokens").rglob("*.np?"))

    model, picture = attrilens.load(tmp_path / "m"), tmp_path / "60.png"
    assert "mirror" not in model.backbone.views
    assert model.evaluate(table[60:], tmp_path)["macro_f1"] == 1
    assert_the_head_helps(model, table[60:], tmp_path)
    assert model.where(picture, "on the left").shape == (224, 224)
    model.add_class("lefty", has=["on the left"])
    why = model.explain(picture)
    session = onnxruntime.InferenceSession(model.export())
    (chances,) = session.run(["class_probabilities"], {"image": np.asarray(Image.open(picture))})
    np.testing.assert_allclose(chances, [why.classes[name] for name in model.classes], atol=0.01)
