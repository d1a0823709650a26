"""features.py SIDE WEIGHTS LIST OUT: ResNet50 features of the listed photos."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch


def ours(weights, photos):
    from uvr_nmt.util.devices import pick_device, pick_dtype, tune_memory
    from uvr_nmt.vision.resnet import PhotoEncoder

    tune_memory()
    device = pick_device()
    return PhotoEncoder(weights, device, pick_dtype("auto", device)).encode(photos)


def torchvision(weights, photos):
    from PIL import Image
    from safetensors.torch import load_file
    from torchvision.models import ResNet50_Weights, resnet50

    network = resnet50().eval().requires_grad_(False)
    network.fc = torch.nn.Identity()
    network.load_state_dict(load_file(weights))
    transform = ResNet50_Weights.IMAGENET1K_V1.transforms()

    def load(paths):
        return torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])

    device, options = "cpu", {"batch_size": 8}
    if torch.cuda.is_available():
        device = "cuda"
        options = {"batch_size": 128, "num_workers": torch.get_num_threads(), "pin_memory": True}
    network.to(device)
    loader = torch.utils.data.DataLoader(photos, collate_fn=load, **options)
    return (network(batch.to(device)).cpu().numpy() for batch in loader)


if __name__ == "__main__":
    side, weights, listing, out = sys.argv[1:]
    photos = list(map(Path, Path(listing).read_text().splitlines()))
    batches = {"ours": ours, "torchvision": torchvision}[side](Path(weights), photos)
    began = time.perf_counter()
    np.save(out, np.concatenate(list(batches)).astype(np.float32))
    print(json.dumps({"seconds": time.perf_counter() - began}))
