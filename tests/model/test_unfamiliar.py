"""Pictures that get no answer: whole scenes, and colours or light that training never showed."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image, ImageEnhance

import attrilens
from attrilens.core.blocks.rows import Rows
from attrilens.core.familiar_fit import fit_familiar
from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.progress import Notes
from attrilens.core.targets import Targets
from attrilens.demo.beetle import draw_beetle
from attrilens.images.picture import Picture
from attrilens.model.job import Job
from attrilens.report.summary import summarise
from attrilens.training.scenes import scene_features

BOX = ["xmin", "ymin", "xmax", "ymax"]


def exported_verdicts(model, pictures):
    session = onnxruntime.InferenceSession(model.export())
    pixels = (np.asarray(picture.convert("RGB")) for picture in pictures)
    return [bool(session.run(["unfamiliar"], {"image": image})[0][0]) for image in pixels]


@pytest.fixture(scope="module")
def trays(tmp_path_factory):
    """Trays of four beetles, a model of the boxes on twelve of them, and the others' rows."""
    folder, rng, rows = tmp_path_factory.mktemp("trays"), np.random.default_rng(0), []
    for number in range(16):
        tray = Image.new("RGB", (256, 256))
        for left, top in (0, 0), (128, 0), (0, 128), (128, 128):
            colour = str(rng.choice(["red", "blue"]))
            tray.paste(draw_beetle(colour, "plain", (), rng).resize((128, 128)), (left, top))
            rows.append([f"{number}.png", colour, left, top, left + 128, top + 128])
        tray.save(folder / f"{number}.png")
    table = pd.DataFrame(rows, columns=["image", "class", *BOX])
    attrilens.train(table[:48], folder, output=folder / "model")
    return attrilens.load(folder / "model"), folder, table[48:]


def test_a_whole_scene_gets_no_class_and_is_told_why(trays):
    model, folder, unseen = trays
    scenes, notes = [folder / name for name in unseen.image.unique()], Notes()
    answers = model.predict(scenes, progress=notes)
    assert (answers.status == "unfamiliar").all()
    assert answers["class"].isna().all()
    assert "4 of 4 pictures: each is a whole scene" in " ".join(notes.texts)
    assert "Give a box for each object" in model.explain(scenes[0]).reason
    assert (model.oddness(scenes).oddness > 1).all()
    assert model.search("class=red or class=blue", scenes).attrs["fit"] == 0
    assert model.predict(scenes, anyway=True)["class"].notna().all()


def test_words_do_not_make_the_folders_other_scenes_familiar(trays):
    _, folder, unseen = trays
    model = attrilens.train(unseen[:12], folder, words=True)
    assert model.summary["words"] == 12
    assert model.predict(folder / "0.png").status[0] == "unfamiliar"


def test_boxes_and_cut_outs_are_answered(trays):
    model, folder, unseen = trays
    rows = unseen[["image", *BOX]].to_numpy()
    cut_outs = [Image.open(folder / name).crop(box) for name, *box in rows]
    for answers in model.predict(unseen, images=folder), model.predict(cut_outs):
        assert answers["class"].tolist() == unseen["class"].tolist()
    scene = Image.open(folder / rows[0, 0])
    assert exported_verdicts(model, [scene, *cut_outs[:3]]) == [True, False, False, False]
    assert "scene" not in (model.explain(scene, box=(0, 0, 256, 256)).reason or "")


def test_every_way_of_asking_takes_a_picture_for_a_scene_unless_it_has_a_box(trays):
    """The limits on likeness and colour are lifted, so that only the framing counts."""
    model, folder, unseen = trays
    predictor = model.contents.predictor
    lenient = replace(predictor.familiar, limits=np.float32([9, 9]), colours=None)
    model = attrilens.Model(replace(model.contents, predictor=replace(predictor, familiar=lenient)))
    whole = unseen[["image"]][:1].assign(tray="first")
    boxed = whole.assign(xmin=0, ymin=0, xmax=256, ymax=255)
    for table, is_scene in (whole, True), (boxed, False):
        verdicts = [
            model.predict(table, images=folder).status[0] == "unfamiliar",
            model.predict(table, images=folder, group="tray").status[0] == "unfamiliar",
            model.search("class=red", table, images=folder).status[0] == "unfamiliar",
            model.oddness(table, images=folder).oddness[0] > 1,
        ]
        assert verdicts == [is_scene] * 4
    scene = Image.open(folder / unseen.image.iloc[0])
    assert exported_verdicts(model, [scene, scene.crop((0, 0, 128, 128))]) == [True, False]


def test_a_picture_that_is_labelled_whole_or_filled_by_a_box_is_no_scene(trays):
    model, folder, _ = trays
    small, large = (0, 0, 128, 128), (0, 0, 200, 200)
    boxes = [(0, small), (1, small), (1, large), (2, small), (2, None)]
    pictures = [Picture(folder / f"{number}.png", box) for number, box in boxes]
    scenes = scene_features(pictures, model.backbone, Job(Notes()))
    np.testing.assert_array_equal(scenes, attrilens.embed(folder / "0.png"))


def test_the_report_shows_no_unfamiliar_picture_as_having_an_attribute(beetles, tmp_path):
    model, table = attrilens.load(beetles / "model.attrilens"), pd.read_csv(beetles / "test.csv")
    table = pd.concat(table[table.horn == answer][:2] for answer in ("yes", "no"))
    for row, name in enumerate(table.image):
        picture = Image.open(beetles / "images" / name)
        (picture.convert("L") if row == 0 else picture).save(tmp_path / name)
    assert model.predict(table, images=tmp_path).horn[0] > 0.5
    summary = summarise(model.evaluate(table, tmp_path).results)
    shown = next(item.examples for item in summary.attributes if item.name == "horn")
    assert [example.row for example in shown["Best hits"]] == [1]
    assert [example.row for example in shown["Worst misses"]] == [0]


def test_a_class_adapts_to_whole_scenes_only_if_its_examples_are_scenes(trays):
    _, folder, unseen = trays
    model, notes = attrilens.load(folder / "model"), Notes()
    scenes = [folder / name for name in unseen.image.unique()]
    cut_outs = [
        Image.open(folder / name).crop(box) for name, *box in unseen[["image", *BOX]].values
    ]
    model.add_class("other", examples=cut_outs[:1], max_cost=1)
    model.adapt(3 * scenes + cut_outs[:3], classes="other", progress=notes)
    assert "12 of the pictures are left out: each is a whole scene" in notes.texts[0]
    assert (model.predict(scenes).status == "unfamiliar").all()
    with pytest.raises(attrilens.InputError, match="Give a box for each object"):
        model.adapt(scenes)

    model.add_class("tray", examples=scenes[:2]).adapt(scenes, classes="tray")
    assert model.predict(scenes)["class"].tolist() == ["tray"] * 4


def test_grey_or_dark_pictures_get_no_answer_where_labels_rest_on_colour(beetles):
    model, notes = attrilens.load(beetles / "model.attrilens"), Notes()
    names = pd.read_csv(beetles / "test.csv").image[:8]
    plain = [Image.open(beetles / "images" / name) for name in names]
    grey = [picture.convert("L") for picture in plain]
    dark = [ImageEnhance.Brightness(picture).enhance(0.5) for picture in plain]
    pictures = [*plain, *grey, *dark]
    unfamiliar = model.predict(pictures, progress=notes).status == "unfamiliar"
    assert unfamiliar.tolist() == [False] * 8 + [True] * 16
    assert "in colour or brightness" in " ".join(notes.texts)
    assert exported_verdicts(model, pictures[::4]) == unfamiliar[::4].tolist()

    model.add_class("ghost", examples=grey[:4], max_cost=1)
    assert model.predict(grey[:4])["class"].tolist() == ["ghost"] * 4
    assert exported_verdicts(model, grey[:2]) == [False, False]


@pytest.mark.parametrize(
    ("labels_follow_colour", "pictures", "watched"),
    [(True, 600, True), (False, 600, False), (True, 5, False)],
)
def test_colour_is_watched_if_labels_follow_it_in_enough_pictures(
    labels_follow_colour, pictures, watched
):
    rng = np.random.default_rng(0)
    hue = rng.integers(2, size=600)
    histograms = rng.random((600, 6, 36)) * 0.02
    histograms[np.arange(600), 3, hue] = 1
    X = np.c_[rng.normal(size=(600, 20)), histograms.reshape(600, -1)].astype(np.float32)
    Y = (hue if labels_follow_colour else X[:, 0] > 0)[:, None].astype(np.float32)
    targets = Targets(Y, np.full(600, -1), 0, np.ones(600), np.arange(600) % pictures)
    familiar = fit_familiar(Rows.of(X, layout=FeatureLayout.of(20, colour=216)), targets, X[:0])
    other_hue = np.c_[X[:5, :20], np.roll(histograms[:5], 9, axis=2).reshape(5, -1)]
    assert (familiar.oddness(other_hue).max(1) > 1).tolist() == [watched] * 5


def test_a_dozen_training_pictures_seldom_make_ordinary_colours_unfamiliar():
    """Each picture has a few main colours, of a palette in which some are rare."""
    rng, flagged = np.random.default_rng(0), []
    palette = 0.85 ** rng.permutation(216)
    for _ in range(40):
        X = np.c_[np.ones((212, 4)), np.sqrt(rng.dirichlet(2 * palette, 212))].astype(np.float32)
        unlabelled = np.full((12, 1), np.nan, np.float32)
        targets = Targets(unlabelled, np.full(12, -1), 0, np.ones(12), np.arange(12))
        rows = Rows.of(X[:12], layout=FeatureLayout.of(4, colour=216))
        flagged.append(np.mean(fit_familiar(rows, targets, X[:0]).oddness(X[12:])[:, 1] > 1))
    assert max(flagged) < 0.03


def test_darker_pictures_are_unfamiliar_even_where_hues_vary_widely():
    rng = np.random.default_rng(0)
    histograms = np.zeros((300, 6, 36))
    histograms[:, 4] = np.sqrt(rng.dirichlet(np.full(36, 0.1), 300))
    darker = 0.9 * histograms + 0.44 * np.roll(histograms, -1, axis=1)
    X, darker = (np.c_[np.ones((300, 4)), H.reshape(300, -1)] for H in (histograms, darker))
    unlabelled = np.full((200, 1), np.nan, np.float32)
    targets = Targets(unlabelled, np.full(200, -1), 0, np.ones(200), np.arange(200))
    rows = Rows.of(X[:200].astype(np.float32), layout=FeatureLayout.of(4, colour=216))
    familiar = fit_familiar(rows, targets, X[:0])
    assert not (familiar.oddness(X[200:]) > 1).any()
    assert (familiar.oddness(darker[200:]) > 1).any(1).all()
