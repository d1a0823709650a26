"""`python -m uvr_plugin.decode FOLDER`: fairseq's search on the request that is in the folder."""

import json
import math
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
from fairseq import checkpoint_utils, utils
from fairseq.sequence_generator import SequenceGenerator

BATCH_TOKENS = 2048


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    torch.serialization.add_safe_globals([Namespace])
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task(
        [str(folder / "checkpoint.pt")], {"data": str(folder)}
    )
    model.eval().to(request["device"])
    task.load_dataset("test")
    sentences = task.dataset("test")
    generator = SequenceGenerator(
        [model],
        task.target_dictionary,
        beam_size=request["beam"],
        len_penalty=request["length_penalty"],
        unk_penalty=0 if request["writes_unknown"] else math.inf,
    )
    results: list[list] = [[(0.0, [])]] * len(sentences)
    # fairseq has one length limit for a whole batch, so each batch has sources of one length.
    for size in np.unique(sentences.sizes[sentences.sizes > 1]):
        rows = np.flatnonzero(sentences.sizes == size)
        generator.max_len_b = request["max_lengths"][rows[0]]
        for batch in np.array_split(rows, -(-len(rows) * size // max(size, BATCH_TOKENS))):
            sample = sentences.collater(batch.tolist())
            sample = utils.apply_to_sample(lambda x: x.to(request["device"]), sample)
            for row, found in zip(batch, generator.generate([model], sample), strict=True):
                results[row] = [(h["score"].item(), h["tokens"][:-1].tolist()) for h in found]
    (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
