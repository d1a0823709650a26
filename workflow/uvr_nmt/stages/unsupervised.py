"""Training one model in both directions, from monolingual text."""

import logging
import shutil
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uvr_nmt.atomic import replacing, write_json
from uvr_nmt.errors import UserError
from uvr_nmt.hardware import pick_device, pick_dtype, tune_memory
from uvr_nmt.model_folder.contents import describe_languages, save_model, save_profile, write_curve
from uvr_nmt.model_folder.manifest import ROUND_TRIP, Manifest, longest_source
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.kinds import new_model
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.progress import progress
from uvr_nmt.provenance import environment
from uvr_nmt.reading import read_lines
from uvr_nmt.settings import UNSUPERVISED_RATE, Decoding, Model, Training, Unsupervised
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.profile import PROFILE_SAMPLE, SourceProfile
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec
from uvr_nmt.training import loop
from uvr_nmt.training.checkpoints import Checkpoints, Progress
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.unsupervised.lessons import Lessons
from uvr_nmt.unsupervised.objective import unsupervised
from uvr_nmt.unsupervised.round_trip import MOST_COPIED, criterion, round_trip, translate_with

log = logging.getLogger(__name__)


def train_unsupervised(
    out: Path,
    languages: tuple[str, str],
    tokenising: tuple[TokeniserSpec, TokeniserSpec],
    texts: tuple[Path, Path],
    lexicon: Path,
    teacher: Path,
    shape: Model,
    settings: Unsupervised,
    training: Training,
    seed: int,
    device: str,
) -> None:
    """It writes `model`, and each iteration's own as `iteration1` and so on."""
    tune_memory()
    where, codecs = pick_device(device), list(map(Codec.load, texts))
    real, held_out = (
        [Sequences.open(x / f"{part}.npy") for x in texts] for part in ("train", "dev")
    )
    first = [Sequences.open(teacher / f"from{side}.npy") for side in (0, 1)]
    model = _first_model(shape, settings, codecs, lexicon, seed).to(where)
    translate = translate_with(model, training.precision)
    lessons = Lessons(real, first, translate, settings, training, seed, where)
    training = replace(
        training,
        max_epochs=None,
        max_updates=lessons.iteration_updates * settings.iterations,
        validate_every=lessons.iteration_updates,
        learning_rate=training.learning_rate or UNSUPERVISED_RATE,
        patience=None,
    )
    schedule, checkpoints = Schedule.of(training, shape, 1), Checkpoints(out / "resume")
    dtype = pick_dtype(training.precision, where)
    log.info(
        f"{out.name}: {model.count_parameters():,} parameters, "
        f"{schedule.updates:,} updates, in {dtype} on {where}"
    )

    tokenisers = [Tokeniser(code, x.load()) for code, x in zip(languages, tokenising, strict=True)]
    lines = [list(islice(read_lines(x / "train.txt"), PROFILE_SAMPLE)) for x in texts]
    profiles = {
        code: SourceProfile.learn(tokenisers[side], lines[side], lines[1 - side], paired=False)
        for side, code in enumerate(languages)
    }

    def pack(name: str, curve: list[dict[str, float]], **record: Any) -> dict[str, float]:
        trips = [round_trip(translate, side, held_out[side], codecs) for side in (0, 1)]
        by_code = dict(zip(languages, codecs, strict=True))
        record |= {"job": out.name, "seed": seed, "origin": f"seed {seed}", **environment()}
        record["learning_rate"] = schedule.peak
        manifest = Manifest(
            architecture=model.architecture,
            parameters=model.count_parameters(),
            languages=describe_languages(by_code, [x.settings for x in tokenisers]),
            directions=[languages, (languages[1], languages[0])],
            image_source="none",
            retrieval=None,
            decoding=Decoding(),
            training=record | {"settings": asdict(training), "unsupervised": asdict(settings)},
            longest_source=min(longest_source(text.lengths()) for text in real),
            profiles=list(profiles),
        )
        with replacing(out / name) as folder:
            for code, profile in profiles.items():
                save_profile(folder, code, profile)
            write_curve(folder, curve)
            write_json(folder / ROUND_TRIP, dict(zip(languages, trips, strict=True)))
            save_model(folder, manifest, model, by_code)
        return criterion(trips)

    def validate(state: Progress) -> dict[str, float]:
        return pack(f"iteration{len(state.curve) + 1}", state.curve)

    with progress(out.name, schedule.updates) as report:
        outcome = loop.train(
            unsupervised(model, settings, training, schedule.peak),
            lessons,
            validate,
            settings=training,
            schedule=schedule,
            seed=seed,
            dtype=dtype,
            checkpoints=checkpoints,
            on_update=lambda state: report(state.updates),
        )
    if all(row["copy_rate"] > MOST_COPIED for row in outcome.curve):
        raise UserError(
            f"{out.name}: every iteration copies its input. Are the two languages the same?"
        )
    pack("model", outcome.curve, chosen_updates=loop.chosen_updates(outcome, training))
    shutil.rmtree(checkpoints.folder)


@torch.no_grad()
def _first_model(
    shape: Model, settings: Unsupervised, codecs: list[Codec], lexicon: Path, seed: int
) -> Seq2Seq:
    torch.manual_seed(seed)
    architecture = Architecture.of(shape, vocabulary=len(codecs[1]))
    model = new_model(replace(architecture, kind=settings.model, source_vocabulary=len(codecs[0])))
    assert model.source_embedding is not None
    if settings.start_from_vectors:
        vectors = [torch.from_numpy(np.load(lexicon)[f"vectors{side}"]) for side in (0, 1)]
        # Their main axes, turned at random, so that no unit of the model starts out empty.
        axes = torch.linalg.svd(torch.cat(vectors), full_matrices=False).Vh[: architecture.width]
        turn = torch.nn.init.orthogonal_(torch.empty(len(axes), architecture.width))
        for embedding, x in zip((model.source_embedding, model.embedding), vectors, strict=True):
            embedding.weight[x.any(1)] = x[x.any(1)] @ axes.T @ turn
    return model
