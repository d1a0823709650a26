"""A model folder's weights and vocabularies."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from uvr_nmt.atomic import write_bytes, write_json, write_lines
from uvr_nmt.formats import read_versioned
from uvr_nmt.model_folder.manifest import CURVE, FORMAT, MANIFEST, WEIGHTS, Language, Manifest
from uvr_nmt.models.kinds import new_model
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.reading import read_json
from uvr_nmt.settings import Tokenising
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.profile import SourceProfile
from uvr_nmt.text.special import EOS
from uvr_nmt.text.tokenise import settle
from uvr_nmt.text.vocabularies import KINDS, kind_name


def save_model(
    folder: Path, manifest: Manifest, model: Seq2Seq, codecs: Mapping[str, Codec]
) -> None:
    """Call it last, since the manifest lists all that is in the folder."""
    # A wrong number of heads would fit the weights' shapes, so they carry the architecture too.
    described = {"architecture": json.dumps(asdict(manifest.architecture))}
    write_bytes(folder / WEIGHTS, save(model.state_dict(), described))
    for code, language in manifest.languages.items():
        codecs[code].save(folder / language.subwords)
    manifest.seal(folder)


def describe_languages(
    codecs: Mapping[str, Codec], tokenising: Sequence[Tokenising]
) -> dict[str, Language]:
    """The manifest's entries. Languages that have the same vocabulary share its folder."""
    joint = len({tuple(codec.pieces) for codec in codecs.values()}) == 1
    return {
        code: Language(
            settle(settings),
            EOS,
            "subwords" if joint else f"subwords-{code}",
            kind_name(codec),
        )
        for (code, codec), settings in zip(codecs.items(), tokenising, strict=False)
    }


def save_profile(folder: Path, language: str, profile: SourceProfile) -> None:
    write_json(folder / f"profile-{language}.json", asdict(profile))


def load_profile(folder: Path, manifest: Manifest, language: str, codec: Codec) -> SourceProfile:
    if language not in manifest.profiles:
        return SourceProfile.of_vocabulary(codec, language)
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        return SourceProfile(**read_json(folder / f"profile-{language}.json"))


def write_curve(folder: Path, curve: Sequence[Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(name for row in curve for name in row))
    rows = ("\t".join(str(round(row.get(name, 0), 7)) for name in columns) for row in curve)
    write_lines(folder / CURVE, ["\t".join(columns), *rows])


def load_model(folder: Path, manifest: Manifest, device: torch.device) -> Seq2Seq:
    manifest.check_files(folder)
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        misfit = ValueError(f"{WEIGHTS} does not fit the architecture in {MANIFEST}")
        if manifest.architecture.fewest_parameters() > (folder / WEIGHTS).stat().st_size:
            raise misfit  # before a false manifest has us allocate it all
        with safe_open(folder / WEIGHTS, "pt") as weights:
            described = json.loads((weights.metadata() or {}).get("architecture", "{}"))
        if not described.items() <= asdict(manifest.architecture).items():
            raise misfit
        try:
            model = new_model(manifest.architecture)
            model.load_state_dict(load_file(folder / WEIGHTS))
        except RuntimeError:
            raise misfit from None
    return model.to(device).eval()


def load_codecs(folder: Path, manifest: Manifest) -> dict[str, Codec]:
    """Each language's vocabulary."""
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        kinds = {language.subwords: language.codec for language in manifest.languages.values()}
        loaded = {name: KINDS[kind].load(folder / name) for name, kind in kinds.items()}
        codecs = {code: loaded[language.subwords] for code, language in manifest.languages.items()}
        a, (source, target) = manifest.architecture, manifest.directions[0]
        sizes = len(codecs[source]), len(codecs[target])
        if sizes != (a.source_vocabulary or a.vocabulary, a.vocabulary):
            raise ValueError(f"the vocabulary does not fit the architecture in {MANIFEST}")
    return codecs
