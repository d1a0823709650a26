"""fairseq's `--user-dir`: its Transformer with our fusion layer, on our arrays.

This runs under fairseq's own Python 3.10, where uvr_nmt cannot be imported.
"""

import json
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from fairseq.data.data_utils import collate_tokens
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerEncoder, TransformerModel, base_architecture
from fairseq.optim import LegacyFairseqOptimizer, register_optimizer
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationConfig, TranslationTask

PAD, EOS = 1, 2
VisualFusion = runpy.run_path(str(Path(__file__).parents[3] / "models" / "fusion.py"))[
    "VisualFusion"
]


class Sentences(FairseqDataset):
    """`files` names the .npy files of `source`, and any of `target`, `images` and `features`."""

    def __init__(self, files: dict[str, str]) -> None:
        self.arrays = {name: np.load(path, mmap_mode="r") for name, path in files.items()}
        self.offsets: dict[str, np.ndarray] = {
            side: np.load(Path(files[side]).with_suffix(".offsets.npy"))
            for side in ("source", "target")
            if side in files
        }
        self.sizes = np.max([np.diff(offsets) for offsets in self.offsets.values()], axis=0)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> int:
        return row

    def size(self, row: int) -> int:
        return self.sizes[row]

    def num_tokens(self, row: int) -> int:
        return self.sizes[row]

    def ordered_indices(self) -> np.ndarray:
        rows = np.random.permutation(len(self))
        return rows[np.argsort(self.sizes[rows], kind="stable")]

    def collater(self, rows: list[int]) -> dict[str, Any]:
        if not len(rows):
            return {}
        source = collate_tokens(self._sentences("source", rows), PAD)
        inputs = {"src_tokens": source, "src_lengths": (source != PAD).sum(1)}
        if "images" in self.arrays:
            ids = self.arrays["images"][rows]
            inputs["images"] = torch.from_numpy(self.arrays["features"][np.maximum(ids, 0)])
            inputs["present"] = torch.from_numpy(ids >= 0)
        batch = {"id": torch.tensor(rows), "nsentences": len(rows), "net_input": inputs}
        if "target" in self.arrays:
            targets = self._sentences("target", rows)
            shifted = collate_tokens(targets, PAD, EOS, move_eos_to_beginning=True)
            inputs["prev_output_tokens"] = shifted
            batch |= {"target": collate_tokens(targets, PAD), "ntokens": sum(map(len, targets))}
        return batch

    def _sentences(self, side: str, rows: list[int]) -> list[torch.Tensor]:
        ids, offsets = self.arrays[side], self.offsets[side]
        return [torch.from_numpy(ids[offsets[i] : offsets[i + 1]].astype(np.int64)) for i in rows]


@register_task("uvr_translation", dataclass=TranslationConfig)
class Task(TranslationTask):
    def load_dataset(self, split: str, **_: Any) -> None:
        files = json.loads((Path(self.cfg.data) / f"{split}.json").read_text())
        self.datasets[split] = Sentences(files)

    def max_positions(self) -> None:
        return None  # sinusoids have no limit


class Encoder(TransformerEncoder):
    def __init__(self, args: Any, dictionary: Any, embedding: Any) -> None:
        super().__init__(args, dictionary, embedding)
        if args.image_width:
            gating = args.interpolate, args.fixed_gate or None
            self.fusion = VisualFusion(args.encoder_embed_dim, args.image_width, *gating)

    def forward(
        self, src_tokens: Any, src_lengths: Any, images: Any = None, present: Any = None
    ) -> Any:
        out = super().forward(src_tokens, src_lengths)
        if images is not None:
            states = out["encoder_out"][0].transpose(0, 1)  # fairseq puts positions first
            out["encoder_out"] = [self.fusion(states, images, present).transpose(0, 1)]
        return out


@register_model("uvr_transformer")
class Model(TransformerModel):
    @classmethod
    def add_args(cls, parser: Any) -> None:
        TransformerModel.add_args(parser)
        parser.add_argument("--image-width", type=int, default=0)
        parser.add_argument("--interpolate", action="store_true", default=False)
        parser.add_argument("--fixed-gate", type=float, default=0.0)

    @classmethod
    def build_model(cls, args: Any, task: Any) -> Any:
        model = super().build_model(args, task)
        model.encoder = Encoder(args, task.source_dictionary, model.encoder.embed_tokens)
        return model

    def forward(self, prev_output_tokens: Any, **source: Any) -> Any:
        return self.decoder(prev_output_tokens, encoder_out=self.encoder(**source))


register_model_architecture("uvr_transformer", "uvr_transformer")(base_architecture)


@register_optimizer("uvr_adam")
class Adam(LegacyFairseqOptimizer):
    """Adam with no weight decay on biases and norms, which fairseq's own would decay."""

    def __init__(self, args: Any, parameters: list[torch.Tensor]) -> None:
        super().__init__(args)
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": args.weight_decay},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
        ]
        self._optimizer = torch.optim.AdamW(groups, args.lr[0], betas=(0.9, 0.98))

    @staticmethod
    def add_args(parser: Any) -> None:
        parser.add_argument("--weight-decay", type=float, default=0.0)
