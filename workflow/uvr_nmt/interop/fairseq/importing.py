"""A user's fairseq Transformer as a model folder."""

from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from uvr_nmt.errors import UserError
from uvr_nmt.interop.fairseq.checkpoint import read_checkpoint
from uvr_nmt.interop.fairseq.export import TOKENISING
from uvr_nmt.interop.fairseq.weights import OUTPUT, SOURCE, TARGET, from_fairseq
from uvr_nmt.model_folder.contents import new_manifest, save_model
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import NAME, Tokenising
from uvr_nmt.text.bpe import CONTINUES, BpeVocabulary
from uvr_nmt.text.sentence_pieces import SentencePieceVocabulary
from uvr_nmt.text.vocabulary import Vocabulary, WordVocabulary
from uvr_nmt.util.atomic import new_folder
from uvr_nmt.util.reading import read_json, read_lines, sha256

# Options that change the arithmetic without leaving a trace in the weights, and what ours is.
FIXED = {
    "activation_fn": "relu",
    "no_scale_embedding": False,
    "no_token_positional_embeddings": False,
    "cross_self_attention": False,
}
MUST_AGREE = ("embed_dim", "ffn_embed_dim", "attention_heads", "normalize_before")


def import_checkpoint(
    path: Path,
    out: Path,
    dictionaries: Path,
    subwords: Path | None,
    languages: tuple[str | None, str | None],
    tokenising: Tokenising | None,
) -> None:
    """`subwords` is a file of BPE codes or a SentencePiece model."""
    options, weights = read_checkpoint(path)
    # Unless it was told them, fairseq takes them from names such as train.en-de.en.idx.
    by_name = [
        *(p.name.split(".")[1].split("-") for p in dictionaries.glob("train.*-*.idx")),
        [""] * 2,
    ]
    source = languages[0] or options.get("source_lang") or by_name[0][0]
    target = languages[1] or options.get("target_lang") or by_name[0][-1]
    if not (source and target and NAME.fullmatch(source) and NAME.fullmatch(target)):
        raise UserError(f"{path}: does not name its languages. Give --source and --target.")
    weights = _modernise(weights)
    try:
        model = Transformer(_architecture(options, weights))
        model.load_state_dict(from_fairseq(weights, model.state_dict()))
    except (KeyError, ValueError, RuntimeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path}: not a Transformer that uvr-nmt can run: {cause}") from None
    vocabularies = {
        code: _vocabulary(dictionaries / f"dict.{code}.txt", subwords, len(weights[name]))
        for code, name in ((source, SOURCE), (target, TARGET))
    }
    settings = [tokenising or _exported_tokenising(path, code) for code in (source, target)]
    record = {"imported_sha256": sha256(path), "origin": f"fairseq seed {options.get('seed')}"}
    manifest = new_manifest(model, vocabularies, settings, record)
    with new_folder(out) as scratch:
        save_model(scratch, manifest, model, vocabularies)


def _exported_tokenising(checkpoint: Path, language: str) -> Tokenising:
    """What `uvr export-fairseq` left beside it. fairseq's own recipes use Moses."""
    if not (path := checkpoint.with_name(TOKENISING)).exists():
        return Tokenising(tokeniser="moses")
    try:
        return TypeAdapter(Tokenising).validate_python(read_json(path)[language])
    except (LookupError, TypeError, ValueError):
        raise UserError(f"{path}: has no tokenising for `{language}`. Give --tokeniser.") from None


def _architecture(options: dict[str, Any], weights: dict[str, Tensor]) -> Architecture:
    for name, value in FIXED.items():
        if (options.get(name) or value) != value:
            raise ValueError(f"its {name} is {options[name]}")
    for name in MUST_AGREE:
        if (options.get(f"encoder_{name}") or 0) != (options.get(f"decoder_{name}") or 0):
            raise ValueError(f"its encoder and decoder differ in {name}")
    return Architecture(
        vocabulary=len(weights[TARGET]),
        source_vocabulary=None
        if torch.equal(weights[SOURCE], weights[TARGET])
        else len(weights[SOURCE]),
        untied_output=not torch.equal(weights.get(OUTPUT, weights[TARGET]), weights[TARGET]),
        layers=options["encoder_layers"],
        decoder_layers=options["decoder_layers"],
        width=options["encoder_embed_dim"],
        feed_forward=options["encoder_ffn_embed_dim"],
        heads=options["encoder_attention_heads"],
        pre_norm=bool(options.get("encoder_normalize_before")),
        dropout=options.get("dropout") or 0,
        attention_dropout=options.get("attention_dropout") or 0,
        image_width=None,
        interpolate=False,
    )


def _modernise(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Older releases of fairseq had one projection in attention, and other names."""
    modern = {}
    for name, tensor in weights.items():
        norms = ["self_attn", *["encoder_attn"] * name.startswith("decoder"), "final"]
        for number, norm in enumerate(norms):
            name = name.replace(f"layer_norms.{number}", f"{norm}_layer_norm")
        if "in_proj_" in name:
            for letter, third in zip("qkv", tensor.chunk(3), strict=True):
                modern[name.replace("in_proj_", f"{letter}_proj.")] = third
        else:
            modern[OUTPUT if name == "decoder.embed_out" else name] = tensor
    return modern


def _vocabulary(dictionary: Path, subwords: Path | None, size: int) -> Vocabulary:
    counts = {}
    for number, line in enumerate(read_lines(dictionary), 1):
        piece, _, count = line.rstrip().rpartition(" ")
        if not count.isdecimal():
            raise UserError(f"{dictionary}, line {number}: not a token, a space and a count")
        counts[piece] = int(count)
    vocabulary: Vocabulary
    if subwords is None:
        vocabulary = WordVocabulary(counts)
        if any(piece.endswith(CONTINUES) or piece.startswith("▁") for piece in counts):
            raise UserError(f"{dictionary}: holds subwords, so name their codes in --subwords")
    elif subwords.suffix == ".model":
        vocabulary = SentencePieceVocabulary(subwords.read_bytes(), counts)
    else:
        vocabulary = BpeVocabulary(_read_codes(subwords), counts)
    if len(vocabulary) != size:
        raise UserError(f"{dictionary}: has {len(vocabulary):,} tokens, but the model has {size:,}")
    return vocabulary


def _read_codes(path: Path) -> list[tuple[str, str]]:
    """Read BPE codes in subword-nmt's format, or in fastBPE's, which adds counts."""
    merges = []
    for number, line in enumerate(read_lines(path), 1):
        fields = line.strip(" ").split(" ")
        if len(fields) not in (2, 3) or fields[1] == "</w>":
            raise UserError(f"{path}, line {number}: not a merge of BPE codes, version 0.2")
        if not line.startswith("#version"):
            merges.append((fields[0], fields[1]))
    return merges
