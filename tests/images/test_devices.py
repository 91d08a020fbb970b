import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import pytest
from click.testing import CliRunner
from PIL import Image

import attrilens
from attrilens.cli import main
from attrilens.core.attention.packing import unpack
from attrilens.core.progress import silent
from attrilens.demo.beetle import draw_beetle
from attrilens.errors import InputError
from attrilens.images import chunks, describing, processes, seen_files
from attrilens.images.backbones import base, runtime
from attrilens.images.backbones.devices import CPU_PROVIDER, in_batches
from attrilens.images.backbones.registry import backbone_from, choose_backbone
from attrilens.images.backbones.starting import require_device
from attrilens.images.backbones.thorough import Thorough
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from attrilens.model import kept_scores
from attrilens.words import teacher

DEFAULT = choose_backbone(None)
# Every build has this provider. It leaves the work to the processor, but is fed as a GPU is.
ACCELERATOR = "AzureExecutionProvider"
# The most that a device's features may lie from those in float32, as a share of their length.
ROUNDING = {"openvino": 0.1, "cuda": 0.005, ACCELERATOR: 1e-4}


def here(device):
    try:
        require_device(device)
    except InputError as error:
        pytest.skip(str(error))
    return device


def tokens_apart(found, exact):
    return apart(
        *(np.array([unpack(row.astype(np.uint8)).ravel() for row in a]) for a in (found, exact))
    )


def apart(X, exact):
    return (np.linalg.norm(X - exact, axis=1) / np.linalg.norm(exact, axis=1)).max()


@pytest.fixture(scope="module")
def crops():
    rng = np.random.default_rng(0)
    kinds = [("red", "spots", {"horn"}), ("blue", "plain", {"on a leaf"}), ("gold", "stripes", ())]
    return np.stack([draw_beetle(*kind, rng).resize((DEFAULT.size,) * 2) for kind in kinds])


@pytest.fixture(scope="module")
def exact(crops):
    return DEFAULT.on(CPU_PROVIDER).features(crops)


@pytest.fixture(scope="module")
def thorough():
    """Two layers, with all the views and two heads of random weights."""
    preset = backbone_from(DEFAULT.recipe | {"pooling": [[2, "vertical"]], "width": 384 + 216})
    shapes = {"inward": (768, 8), "position": (16, 8), "bias": (5,)}
    shapes |= dict.fromkeys(("keys", "values", "overall"), (8, 5))
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(0, 0.3, (2, *shape)) for name, shape in shapes.items()}
    views = "plain", "mirror", "diagonal"
    return Thorough.of(preset).changed(
        size=56, layers=(1, 2), views=views, outputs=5, arrays=arrays
    )


def test_precision_and_device_name_the_cache_but_not_the_features():
    others = [backbone_from(DEFAULT.recipe | {"precision": "float32"})]
    others += [DEFAULT.on(device) for device in ("cuda", "openvino", CPU_PROVIDER)]
    assert {DEFAULT, *others} == {DEFAULT}
    assert len({backbone.key for backbone in (DEFAULT, *others)}) == 5
    assert DEFAULT.on("cpu").key == DEFAULT.key == "380d186cd9206eaab155a41130ebed86"
    assert DEFAULT.on("cuda:1").key == DEFAULT.on("cuda").key
    assert backbone_from(DEFAULT.recipe | {"size": 168}) != DEFAULT


def test_a_device_goes_to_workers_but_never_through_a_file():
    assert pickle.loads(pickle.dumps(DEFAULT.on("cuda"))).device == "cuda"
    assert DEFAULT.on("cuda").recipe == DEFAULT.recipe
    assert backbone_from(DEFAULT.recipe | {"device": "cuda"}).device is None


@pytest.mark.parametrize("device", ["gpu", "", "cuda:", "cuda:-1", "cuda:01", "cpu\n", "../x", 0])
def test_other_names_are_refused(device, model):
    for owner in DEFAULT, model.contents:
        with pytest.raises(InputError, match=r"no device .*Name cpu, openvino, cuda"):
            owner.on(device)


@pytest.mark.parametrize(
    ("device", "remedy"),
    [("cuda", "'cuda' extra"), ("openvino", "'openvino' extra"), ("NoExecutionProvider", "only")],
)
def test_a_missing_device_is_named_before_any_graph_is_built(
    device, remedy, monkeypatch, empty_cache
):
    monkeypatch.setattr(base, "_started", {})
    for module in "torch", "openvino":
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=remedy):
        DEFAULT.on(device).start()
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    ("built", "count", "cause"), [(False, 0, "without CUDA"), (True, 0, "no GPU"), (True, 2, "a:1")]
)
def test_a_missing_gpu_is_explained(built, count, cause, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    with pytest.raises(InputError, match=cause):
        require_device("cuda:2")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_not_replaced_in_silence(tmp_path, write_graph):
    write_graph(path := tmp_path / "own.onnx")
    with pytest.raises(InputError, match="could not start CANNExecutionProvider"):
        runtime.open_session(path.read_bytes(), "CANNExecutionProvider")


def test_a_user_s_graph_runs_on_providers_alone(pixels):
    crops = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    assert np.array_equal(pixels.on(here(ACCELERATOR)).features(crops), crops.reshape(3, -1))
    with pytest.raises(InputError, match="has no NoExecutionProvider"):
        pixels.on("NoExecutionProvider").start()
    with pytest.raises(InputError, match="CUDAExecutionProvider"):
        pixels.on("cuda")


@pytest.mark.parametrize("device", ["cuda", "openvino", CPU_PROVIDER])
def test_other_devices_get_a_batched_graph_of_standard_operators(device, crops, exact):
    model = onnx.inliner.inline_local_functions(
        onnx.load_from_string(DEFAULT.on(device).onnx_graph())
    )
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {""}
    session = runtime.open_session(model.SerializeToString(), optimise=False)
    features, tokens = np.hsplit(session.run(None, {"pixels": crops})[0], [DEFAULT.width])
    assert apart(features, exact) < ROUNDING.get(device, 1e-5)
    # Integers turn a twentieth of the signs. Unrelated tokens would be 1.4 apart.
    exact_tokens = DEFAULT.on(CPU_PROVIDER).features_and_tokens(crops)[1]
    assert tokens_apart(tokens, exact_tokens) < (0.6 if device == "openvino" else 0.2)


def test_the_heads_of_a_thorough_model_take_a_batch(thorough, crops):
    crops = np.ascontiguousarray(crops[:, 49:105, 49:105])
    session = runtime.open_session(thorough.on(CPU_PROVIDER).onnx_graph())
    probe = thorough.layout.probe
    assert (
        apart(session.run(None, {"pixels": crops})[0][:, probe], thorough.features(crops)[:, probe])
        < 0.1
    )


@pytest.mark.parametrize("kind", ["default", "thorough"])
def test_pytorch_computes_what_the_graph_says(kind, thorough, crops):
    torch = pytest.importorskip("torch")
    from attrilens.images.backbones.torch_graph import torch_function

    backbone = thorough if kind == "thorough" else DEFAULT
    crops = np.stack([Image.fromarray(crop).resize((backbone.size,) * 2) for crop in crops[:2]])
    model = onnx.load_from_string(backbone.on("cuda").onnx_graph())
    found = torch_function(model, torch.device("cpu"))(torch.tensor(crops)).numpy()
    exact, tokens = backbone.on(CPU_PROVIDER).features_and_tokens(crops)
    assert kind == "thorough" or tokens_apart(found[:, backbone.width :], tokens) < 0.2
    for block in filter(
        None, [backbone.layout.pooled, backbone.layout.colour, backbone.layout.probe]
    ):
        assert apart(found[:, block], exact[:, block]) < ROUNDING["cuda"]
    # CUDA can record only steps that never bring a value to the host, as this device has none.
    empty = torch.tensor(crops).to("meta")
    assert torch_function(model, empty.device)(empty).shape == found.shape


@pytest.mark.parametrize("device", ROUNDING)
def test_a_row_is_near_the_exact_one_whatever_else_runs(device, crops, exact, monkeypatch):
    monkeypatch.setattr(runtime, "GPU_BATCH", 2)
    backbone = DEFAULT.on(here(device))
    features = backbone.features(crops)
    assert apart(features, exact) < ROUNDING[device]
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(
            np.vstack(list(pool.map(backbone.features, crops[:, None]))), features
        )


def test_every_batch_has_one_size():
    shapes = []
    network = in_batches(lambda rows: shapes.append(rows.shape) or 2 * rows, 4)
    assert network(np.arange(9)[:, None]).ravel().tolist() == list(range(0, 18, 2))
    assert shapes == [(4, 1)] * 3


def test_devices_do_not_share_kept_features(crops, exact, saved):
    picture = Picture(saved(Image.fromarray(crops[0])))
    for backbone in DEFAULT, DEFAULT.on(CPU_PROVIDER):
        expected = backbone.features(crops[:1])
        assert np.array_equal(embed([picture], backbone).features[:], expected)
        assert np.array_equal(backbone.features_again(crops[0]), expected[0])
    assert np.array_equal(expected[0], exact[0])


def test_devices_do_not_share_kept_scores(album, monkeypatch, empty_cache):
    monkeypatch.setattr("attrilens.model.search.FEWEST_PICTURES", 1)
    for device in "cpu", CPU_PROVIDER:
        attrilens.load(album / "model.attrilens", device=device).collect(album / "images")
    assert len(list(empty_cache.glob("scores/*.sqlite"))) == 2 < kept_scores.KEPT_MODELS


@pytest.mark.parametrize("device", ["openvino", "cuda"])
def test_a_model_keeps_its_answers_on_another_device(device, beetles, stranger, tmp_path):
    pictures = [*sorted((beetles / "images").iterdir())[-60:], stranger]
    usual = attrilens.load(beetles / "model.attrilens")
    moved = attrilens.load(beetles / "model.attrilens", device=here(device))
    before, after = (model.predict(pictures) for model in (usual, moved))
    assert after["status"].tolist() == before["status"].tolist()
    assert (after["class"].fillna("") == before["class"].fillna("")).mean() > 0.95
    assert 0 < (after[usual.attributes] - before[usual.attributes]).abs().mean(axis=None) < 0.01

    file = tmp_path / "features.npy"
    attrilens.embed(pictures, backbone=usual.backbone, device=device, output=file)
    assert usual.predict(features=file)[usual.attributes].equals(after[usual.attributes])


def test_openvino_sends_no_telemetry(tmp_path):
    here("openvino")
    script = """
from attrilens.images.backbones.starting import require_device
import sys
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and os._exit(3))
require_device("openvino")
"""
    unset = ("OPENVINO_TELEMETRY_OPTOUT", "CI")
    env = {k: v for k, v in os.environ.items() if k not in unset} | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", f"import os{script}"], env=env, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        "train labels.csv --images images --backbone pixels.onnx -o {out}/new.attrilens",
        "next-rows {out}/new.csv --images images --backbone pixels.onnx",
        "label {out}/new.csv --images images --port 0",
        "serve model.attrilens --port 0",
        "predict model.attrilens images",
        "evaluate model.attrilens labels.csv --images images",
        "audit model.attrilens labels.csv --images images",
        "explain model.attrilens images/000.png",
        "search model.attrilens top images",
        "odd model.attrilens images",
        "add-class model.attrilens new --examples images -o {out}/new.attrilens",
        "embed images --backbone model.attrilens -o {out}/new.npy",
    ],
    ids=lambda words: words.split()[0],
)
def test_each_command_that_reads_pictures_takes_a_device(words, album, tmp_path, monkeypatch):
    monkeypatch.chdir(album)
    words = [word.format(out=tmp_path) for word in words.split()]
    result = CliRunner().invoke(main, [*words, "--device", "NoExecutionProvider"])
    assert result.exit_code == 1
    assert "has no NoExecutionProvider" in result.output


@pytest.mark.parametrize("labelling", [False, True])
def test_the_app_keeps_its_device_when_the_model_is_saved_again(labelling, album, tmp_path):
    from attrilens.web.server import create_app, create_labelling_app

    shutil.copy(album / "model.attrilens", path := tmp_path / "model.attrilens")
    if labelling:
        table = shutil.copy(album / "labels.csv", tmp_path)
        app = create_labelling_app(table, album / "images", output=path, device=CPU_PROVIDER)
    else:
        app = create_app(path, album / "images", device=CPU_PROVIDER)
    assert app.state.workspace.current().model.backbone.device == CPU_PROVIDER
    attrilens.load(path).add_class("new", has="top").save(path)
    model = app.state.workspace.current().model
    assert list(model.classes.added) == ["new"]
    assert model.backbone.device == CPU_PROVIDER


def test_labelling_embeds_on_its_device(album, tmp_path, empty_cache):
    graph = str(album / "pixels.onnx")
    attrilens.label(tmp_path / "new.csv", album / "images", backbone=graph, device=CPU_PROVIDER)
    (table,) = empty_cache.glob("features/*")
    assert table.stem == choose_backbone(graph).on(CPU_PROVIDER).key


def test_the_teacher_looks_on_the_backbone_s_device(pixels, scene, saved, monkeypatch):
    asked = []
    monkeypatch.setattr(
        teacher, "embed", lambda pictures, own, **_: asked.append(own) or embed(pictures, pixels)
    )
    teacher.look_at([Picture(saved(scene()))], np.arange(1), pixels.on(CPU_PROVIDER), silent)
    assert [own.device for own in asked if own.name == "siglip-base"] == [CPU_PROVIDER]


def test_a_model_goes_on_with_its_device_but_its_file_does_not(album, tmp_path):
    file, path = tmp_path / "features.npy", tmp_path / "model.attrilens"
    attrilens.embed(album / "images", backbone=str(album / "pixels.onnx"), output=file)
    model = attrilens.train(album / "labels.csv", features=file, device=CPU_PROVIDER, output=path)
    assert model.backbone.device == CPU_PROVIDER
    assert attrilens.load(path).backbone.device is None


@pytest.fixture
def decoded_here(monkeypatch):
    """Use processes even for a few pictures, and list the files that this one decodes."""
    monkeypatch.setattr(describing, "FEWEST_FOR_PROCESSES", 1)
    monkeypatch.setattr(describing, "SURVEYED", 8)
    files, square_crops = [], chunks.square_crops
    monkeypatch.setattr(
        chunks, "square_crops", lambda data, *more: files.append(data) or square_crops(data, *more)
    )
    return files


def photos(folder, scene, sizes):
    for seed, size in enumerate(sizes):
        scene(seed, size).save(folder / f"{seed}.jpg")
    return [Picture(folder / f"{seed}.jpg") for seed in range(len(sizes))]


def test_processes_give_what_threads_do(pixels, scene, tmp_path, decoded_here, monkeypatch):
    processes.survey([tmp_path])  # They start in another folder.
    monkeypatch.chdir(tmp_path)
    pictures = photos(Path(), scene, [(96, 64)] * 70)
    pictures += [Picture(picture.source, (9, 9, 50, 40)) for picture in pictures[::3]]
    Path("text.jpg").write_text("text")
    pictures[7:7] = [Picture(Path("text.jpg")), Picture(Path("gone.jpg"))]
    found = embed(pictures, pixels.on(here(ACCELERATOR)), cache=False)
    assert not decoded_here
    expected = embed(pictures, pixels, cache=False)
    assert len(decoded_here) == 71
    np.testing.assert_array_equal(found.features[:], expected.features[:])
    assert np.array_equal(found.hashes, expected.hashes)
    assert (found.problems, found.digests) == (expected.problems, expected.digests)


def test_processes_fill_the_cache_and_use_it(pixels, scene, tmp_path, decoded_here, monkeypatch):
    pictures, backbone = photos(tmp_path, scene, [(96, 64)] * 20), pixels.on(here(ACCELERATOR))
    first = embed(pictures, backbone).features[:]
    monkeypatch.delattr(describing, "describe_chunk")
    moved = [Picture(p.source.rename(p.source.with_suffix(".jpeg"))) for p in pictures]
    assert np.array_equal(embed(moved, backbone).features[:], first)


def test_what_processes_read_is_remembered(pixels, scene, tmp_path, decoded_here, monkeypatch):
    monkeypatch.setattr(seen_files, "SETTLING_SECONDS", -1)
    monkeypatch.setattr(describing, "survey", processes._survey)
    pictures = photos(tmp_path, scene, [(96, 64)] * 3)
    digests = embed(pictures, pixels.on(here(ACCELERATOR))).digests
    with closing(seen_files.SeenFiles()) as seen:
        assert [content.digest for content in seen.recall([p.source for p in pictures])] == digests


def test_a_file_that_changes_after_its_survey_is_not_kept_under_its_old_name(
    pixels, scene, tmp_path, decoded_here, monkeypatch, empty_cache
):
    pictures, backbone = photos(tmp_path, scene, [(96, 64)] * 3), pixels.on(here(ACCELERATOR))

    def survey_then_change(paths):
        sightings = processes.survey(paths)
        scene(9).save(pictures[1].source)
        return sightings

    monkeypatch.setattr(describing, "survey", survey_then_change)
    problems = embed(pictures, backbone).problems
    assert problems == [None, "unreadable: it changed while it was being read", None]


def test_large_pictures_stay_under_one_limit(pixels, scene, tmp_path, decoded_here, monkeypatch):
    monkeypatch.setattr(processes, "PIXELS_IN_FLIGHT", 100 * 100 * processes.cores())
    small, large = photos(tmp_path, scene, [(100, 100), (100, 101)])
    assert embed([small, large], pixels.on(here(ACCELERATOR)), cache=False).ok.all()
    assert decoded_here == [large.source.read_bytes()]


def test_a_killed_process_is_reported_and_replaced(scene, tmp_path):
    (picture,) = photos(tmp_path, scene, [(96, 64)])
    processes._pool(os.getpid()).submit(os._exit, 9).exception()
    with pytest.raises(InputError, match="was stopped"):
        processes.survey([picture.source])
    assert processes.survey([picture.source])[0].content.size == (96, 64)


@pytest.mark.skipif(os.name != "posix", reason="needs orphans to get a new parent")
def test_no_process_outlives_a_killed_run():
    script = """
import os, time
from attrilens.images import processes
pool = processes._pool(os.getpid())
pool.submit(int).result()
pool.submit(time.sleep, 100)
time.sleep(0.5)
os._exit(0)
"""
    # The workers share its standard output, which ends only when they all have.
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=25)
