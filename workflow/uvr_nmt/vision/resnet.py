"""Frozen, average-pooled ResNet50 features."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models import resnet50

from uvr_nmt.errors import UserError
from uvr_nmt.util.devices import parallel_map
from uvr_nmt.util.reading import sha256
from uvr_nmt.vision.photos import load_pixels

# torchvision's IMAGENET1K_V1, which also made Multi30K's official features.
REPOSITORY, REVISION = "timm/resnet50.tv_in1k", "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"
SHA256 = "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"
WIDTH = 2048
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = {"cpu": 4, "cuda": 128}  # a CPU is fastest while the activations stay in its cache


def download_weights() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # the client's network errors have no common base
        raise UserError(
            f"ResNet50's weights, {REPOSITORY} on huggingface.co: the download failed ({error})\n"
            "If you can get model.safetensors another way, name it in `resnet_weights`."
        ) from None
    if sha256(path) != SHA256:
        raise UserError(f"{path.resolve()}: its sha256 hash is not {SHA256}. Delete it and rerun.")
    return path


def load_resnet(weights: Path) -> nn.Module:
    """torchvision's ResNet50 up to its pooling, from safetensors or a torchvision `.pth`."""
    with torch.device("meta"):
        network = resnet50()
    network.fc = nn.Identity()
    try:
        if weights.suffix == ".safetensors":
            state = load_file(weights)
        else:
            state = torch.load(weights, map_location="cpu", weights_only=True)
        state = {name: tensor for name, tensor in state.items() if not name.startswith("fc.")}
        network.load_state_dict(state, assign=True)
    except Exception as error:  # the file may hold anything, and each reader has its own errors
        cause = str(error).partition("\n")[0]
        raise UserError(f"{weights}: not weights for torchvision's ResNet50 ({cause})") from None
    return network.eval().requires_grad_(False)


class PhotoEncoder:
    def __init__(self, weights: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.network = _fold_batch_norm(load_resnet(weights)).to(device, dtype)
        self.network.to(memory_format=torch.channels_last)
        self.mean, self.std = torch.tensor([MEAN, STD], device=device) * 255

    def encode(self, photos: Sequence[Path]) -> Iterator[np.ndarray]:
        """Batches of [photos, 2048] float16 features, in order."""
        size = BATCH[self.device.type]
        batches = [photos[start : start + size] for start in range(0, len(photos), size)]
        with ThreadPoolExecutor(torch.get_num_threads()) as decoders:

            def encode_batch(batch: Sequence[Path]) -> np.ndarray:
                return self._forward(np.stack(list(decoders.map(load_pixels, batch))))

            yield from parallel_map(encode_batch, batches, self.device)

    @torch.inference_mode()
    def _forward(self, pixels: np.ndarray) -> np.ndarray:
        x = (torch.from_numpy(pixels).to(self.device) - self.mean) / self.std
        return self.network(x.to(self.dtype).permute(0, 3, 1, 2)).half().cpu().numpy()


def _fold_batch_norm(network: nn.Module) -> nn.Module:
    """In ResNet each batch norm is registered right after its convolution."""
    for module in list(network.modules()):
        children = list(module.named_children())
        for (conv_name, conv), (norm_name, norm) in itertools.pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())
    return network
