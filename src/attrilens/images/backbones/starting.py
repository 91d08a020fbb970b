"""From a device's name to its runtime, which is imported only when it is wanted."""

from collections.abc import Callable

from attrilens.images.backbones.devices import Network, checked_device, kind_of


def require_device(device: str | None) -> None:
    """Say what is missing, if this machine cannot run networks on `device`."""
    kind = kind_of(device and checked_device(device))
    if kind == "cuda":
        from attrilens.images.backbones.torch_runtime import cuda_device

        cuda_device(str(device))
    elif kind == "openvino":
        from attrilens.images.backbones.openvino_runtime import openvino_library

        openvino_library()
    elif kind != "cpu":
        from attrilens.images.backbones.runtime import require_provider

        require_provider(kind)


def start_graph(graph: Callable[[], bytes], device: str | None) -> Network:
    """Run one of our own graphs on `device`. The `graph` is not built if the device is missing."""
    require_device(device)
    kind = kind_of(device)
    if kind == "cuda":
        from attrilens.images.backbones.torch_runtime import on_cuda

        return on_cuda(graph(), str(device))
    if kind == "openvino":
        from attrilens.images.backbones.openvino_runtime import on_openvino

        return on_openvino(graph())
    from attrilens.images.backbones.runtime import on_provider, one_at_a_time

    return one_at_a_time(graph()) if kind == "cpu" else on_provider(graph(), kind)
