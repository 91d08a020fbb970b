from huggingface_hub import constants

from attrilens.images.backbones.weights import downloading


def test_a_mirrors_endless_timeout_is_one_that_the_client_can_wait_for(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    with downloading("a/model", ""):
        assert 3600 <= constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000
