"""Translating a test set."""

import logging
from pathlib import Path

from uvr_nmt.atomic import write_lines
from uvr_nmt.hardware import pick_device, pick_dtype, tune_memory
from uvr_nmt.model_folder.contents import load_model, load_subwords
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.progress import progress
from uvr_nmt.settings import Decoding
from uvr_nmt.stages.prepared import Prepared
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.translator import translate_tokens

log = logging.getLogger(__name__)


def translate(out: Path, model: Path, test: Prepared, settings: Decoding, device: str) -> None:
    tune_memory()
    where = pick_device(device)
    manifest = Manifest.load(model)
    _, code = manifest.directions[0]
    target = manifest.languages[code]
    network = load_model(model, manifest, where).to(pick_dtype(settings.precision, where))
    test.check_width(manifest.architecture.image_width)
    pairs = test.open(target.start_token)
    with progress(out.name, len(pairs.source)) as report:
        tokens = translate_tokens(
            network,
            load_subwords(model, manifest, target),
            pairs.source.tolist(),
            pairs.images,
            target.start_token,
            settings,
            report,
        )
    write_lines(out / "tokens.txt", tokens)
    write_lines(out / "hypotheses.txt", map(Tokeniser(code, target.tokenising).detokenise, tokens))
    log.info(f"{len(tokens):,} sentences, with a beam of {settings.beam}")
