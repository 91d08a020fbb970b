import json

import numpy as np
import pytest

from attrilens.errors import InputError
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Picture

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
VISION = TINY | {"image_size": 32, "patch_size": 8}


def tokens(network, x):
    out = network(x).last_hidden_state
    return torch.cat([out[:, 0], out[:, 1:].mean(1)], 1)


def vit():
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    return model, lambda x: tokens(model.vit, x)


def clip():
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=VISION))
    return model, lambda x: tokens(model.vision_model, x)


def resnet():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    model = transformers.ResNetModel(config)
    return model, lambda x: model(x).pooler_output.flatten(1)


@pytest.mark.parametrize("make", [vit, clip, resnet])
def test_a_folder_gives_the_model_s_own_features(tmp_path, scene, saved, make):
    model, forward = make()
    model.eval().save_pretrained(tmp_path)
    settings = {
        "image_processor_type": "ViTImageProcessor",
        "size": {"height": 32, "width": 32},
        "image_mean": [0.5] * 3,
        "image_std": [0.25] * 3,
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    images = [scene(seed, (32, 32)) for seed in range(3)]
    features = embed([Picture(saved(i)) for i in images], choose_backbone(str(tmp_path))).features
    with torch.inference_mode():
        expected = forward(torch.tensor(np.stack(images) / 255 * 4 - 2).permute(0, 3, 1, 2).float())
    np.testing.assert_allclose(features, expected, atol=1e-4)


def test_a_timm_model_gives_its_own_features(scene, saved):
    timm = pytest.importorskip("timm", exc_type=ImportError)
    image = scene(size=(224, 224))
    features = embed([Picture(saved(image))], choose_backbone("timm/resnet18.a1_in1k")).features
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    x = torch.tensor((np.asarray(image)[None] / 255 - IMAGENET_MEAN) / IMAGENET_STD)
    np.testing.assert_allclose(features, model(x.permute(0, 3, 1, 2).float()).detach(), atol=1e-4)


def test_changed_weights_are_refused(tmp_path):
    vit()[0].save_pretrained(tmp_path)
    backbone = choose_backbone(str(tmp_path))
    vit()[0].save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has changed"):
        backbone.start()


def test_weights_that_the_network_needs_must_be_there(tmp_path):
    vit()[0].save_pretrained(tmp_path)
    config = json.loads((path := tmp_path / "config.json").read_text())
    path.write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match="lack"):
        choose_backbone(str(tmp_path))


def test_a_network_that_masks_at_random_is_refused(tmp_path):
    config = transformers.ViTMAEConfig(**VISION, initializer_range=0.5)
    transformers.ViTMAEModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="differently each time"):
        choose_backbone(str(tmp_path))


def test_a_folder_s_code_and_pickles_are_not_run(tmp_path):
    model = vit()[0]
    model.save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((path := tmp_path / "config.json").read_text())
    code = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    path.write_text(json.dumps(config | code))
    with pytest.raises(InputError, match="cannot serve"):
        choose_backbone(str(tmp_path))
    assert not (tmp_path / "ran").exists()

    path.write_text(json.dumps(config))
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled"):
        choose_backbone(str(tmp_path))


def test_a_torch_model_takes_torch_s_devices_alone(tmp_path, monkeypatch):
    registers()[0].save_pretrained(tmp_path)
    backbone = choose_backbone(str(tmp_path))
    with pytest.raises(InputError, match="not on openvino"):
        backbone.on("openvino")
    with pytest.raises(InputError, match=r"CUDA|no cuda:99"):
        backbone.on("cuda:99").start()
    monkeypatch.delattr(torch.accelerator, "current_accelerator")
    assert backbone.on("cpu").features(np.zeros((1, 32, 32, 3), np.uint8)).shape[0] == 1


def registers():
    config = transformers.Dinov2WithRegistersConfig(**VISION, num_register_tokens=9)
    model = transformers.Dinov2WithRegistersModel(config)
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 40}, crop_size=32)
    return model, model, processor, lambda out: [out[0][:, 0], out[0][:, 10:].mean(1)]


def siglip():
    model = transformers.SiglipModel(
        transformers.SiglipConfig(text_config=TINY, vision_config=VISION)
    )
    processor = transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32})
    return model, model.vision_model, processor, lambda out: [out.pooler_output, out[0].mean(1)]


def siglip2():
    vision = TINY | {"patch_size": 8, "num_patches": 16}
    model = transformers.Siglip2Model(
        transformers.Siglip2Config(text_config=TINY, vision_config=vision)
    )
    processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    return model, model.vision_model, processor, lambda out: [out.pooler_output, out[0].mean(1)]


def mobilevit():
    config = transformers.MobileViTConfig(
        image_size=32, hidden_sizes=[8] * 3, initializer_range=0.3
    )
    model = transformers.MobileViTModel(config)
    processor = transformers.MobileViTImageProcessorPil(size={"shortest_edge": 36}, crop_size=32)
    return model, model, processor, lambda out: [out[0].mean((2, 3))]


@pytest.mark.parametrize("nested", [False, True], ids=["preprocessor_config", "processor_config"])
@pytest.mark.parametrize("make", [registers, siglip, siglip2, mobilevit])
def test_a_model_s_own_processor_makes_its_input(tmp_path, scene, saved, make, nested):
    model, tower, processor, pool = make()
    model.eval().save_pretrained(tmp_path)
    settings = json.loads(processor.to_json_string())
    name = "processor_config.json" if nested else "preprocessor_config.json"
    (tmp_path / name).write_text(json.dumps({"image_processor": settings} if nested else settings))
    image = scene(size=(32, 32))
    features = embed([Picture(saved(image))], choose_backbone(str(tmp_path))).features
    processor.do_resize = False
    with torch.inference_mode():
        expected = torch.cat(pool(tower(**processor(images=[image], return_tensors="pt"))), 1)
    np.testing.assert_allclose(features, expected, rtol=1e-3, atol=1e-5 * expected.abs().max())
