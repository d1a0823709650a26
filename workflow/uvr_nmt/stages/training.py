"""Training one model, and packing its folder."""

import logging
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from uvr_nmt.atomic import replacing, write_lines
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.hardware import pick_device, pick_dtype, tune_memory
from uvr_nmt.model_folder.contents import save_model
from uvr_nmt.model_folder.manifest import FEATURES, RESNET, Language, Manifest
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.progress import progress
from uvr_nmt.settings import Decoding, Fusion, ImageSource, Model, Retrieval, Tokenising, Training
from uvr_nmt.stages.prepared import Prepared
from uvr_nmt.text.special import EOS
from uvr_nmt.text.subwords import Subwords
from uvr_nmt.training import loop
from uvr_nmt.training.batches import Pairs, ShuffledBatches
from uvr_nmt.training.checkpoints import Checkpoints, Progress
from uvr_nmt.training.objective import mean_loss, supervised
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.translator import translate_tokens

START_TOKEN = EOS  # as in fairseq
SAMPLE = 2000  # sentences whose images set the mean and scale of all features

log = logging.getLogger(__name__)


def train(
    out: Path,
    languages: tuple[str, str],
    tokenising: Tokenising,
    subwords: Path,
    train: Prepared,
    dev: Prepared,
    image_source: ImageSource,
    table: Path | None,
    retrieval: Retrieval | None,
    resnet: Path | None,
    shape: Model,
    fusion: Fusion | None,
    settings: Training,
    seed: int,
    device: str,
) -> None:
    tune_memory()
    where = pick_device(device)
    dtype = pick_dtype(settings.precision, where)
    codec = Subwords.load(subwords)
    pairs, dev_pairs = train.open(START_TOKEN), dev.open(START_TOKEN)
    model = _new_model(shape, fusion or Fusion(), len(codec), pairs, seed).to(where)
    dev.check_width(model.architecture.image_width)
    batches = ShuffledBatches(pairs, settings.batch_tokens, settings.accumulate, seed, where)
    schedule = Schedule.of(settings, shape, batches.updates_per_epoch)
    log.info(
        f"{out.name}: {model.count_parameters():,} parameters, {len(pairs.source):,} pairs, "
        f"{schedule.updates:,} updates, on {where} in {dtype}"
    )
    # Snakemake deletes a job's declared outputs when it starts or fails, so this is not one.
    checkpoints = Checkpoints(out / "resume")
    with progress(out.name, schedule.updates) as report:
        outcome = loop.train(
            supervised(model, settings, schedule.peak),
            batches,
            lambda: _validate(model.for_inference(dtype), codec, dev_pairs, settings),
            settings=settings,
            schedule=schedule,
            seed=seed,
            dtype=dtype,
            checkpoints=checkpoints,
            on_update=lambda state: report(state.updates),
        )
    chosen = loop.chosen_updates(outcome, settings)
    log.info(f"the model is from update {', '.join(map(str, chosen))}")

    manifest = Manifest(
        architecture=model.architecture,
        parameters=model.count_parameters(),
        languages={code: Language(tokenising, START_TOKEN) for code in languages},
        directions=[languages],
        image_source=image_source,
        retrieval=retrieval,
        decoding=Decoding(),
        training={"seed": seed, "chosen_updates": chosen, "settings": asdict(settings)},
    )
    with replacing(out / "model") as folder:
        save_model(folder, manifest, model, codec)
        _write_curve(folder / "learning_curve.tsv", outcome)
        if table and train.features:
            for path in table.glob("lookup*"):
                shutil.copyfile(path, folder / path.name)
            shutil.copyfile(train.features, folder / FEATURES)
        if resnet:
            shutil.copyfile(resnet, folder / RESNET)
    shutil.rmtree(checkpoints.folder)


def _new_model(
    shape: Model, fusion: Fusion, vocabulary: int, pairs: Pairs, seed: int
) -> Transformer:
    torch.manual_seed(seed)
    images = pairs.images
    width = images.features.shape[1] if images else None
    model = Transformer(Architecture.of(shape, vocabulary, width, fusion))
    if images and model.fusion:
        ids = np.unique(images.ids[:: max(1, len(images.ids) // SAMPLE)])
        if (ids >= 0).any():
            model.fusion.standardise(torch.from_numpy(images.features[ids[ids >= 0]]).float())
    return model


def _validate(
    model: Transformer, codec: Subwords, dev: Pairs, settings: Training
) -> dict[str, float]:
    decoding = Decoding(beam=settings.validation_beam)
    sources = dev.source.tolist()
    hypotheses = translate_tokens(model, codec, sources, dev.images, START_TOKEN, decoding)
    references = [codec.decode(ids) for ids in dev.target.tolist()]
    return {
        "dev_loss": mean_loss(model, dev, settings.batch_tokens),
        "dev_bleu": multi_bleu(hypotheses, references),
    }


def _write_curve(path: Path, outcome: Progress) -> None:
    rows = ("\t".join(f"{round(value, 7)}" for value in row.values()) for row in outcome.curve)
    write_lines(path, ["\t".join(outcome.curve[0]), *rows])
