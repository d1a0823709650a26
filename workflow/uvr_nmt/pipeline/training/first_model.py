"""The weights that training starts from: random, another model's, or from word vectors."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.errors import UserError
from uvr_nmt.model_folder import contents
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.pipeline.stages.training import AlignedWords
from uvr_nmt.pipeline.training.data import TrainingData
from uvr_nmt.settings import Fusion
from uvr_nmt.text.special import SPECIALS
from uvr_nmt.text.vocabulary import Vocabulary, WordVocabulary

FEATURE_SAMPLE = 2000  # sentences whose images set the mean and scale of all features


def first_model(data: TrainingData) -> Seq2Seq:
    job, images = data.job, data.pairs and data.pairs.images
    torch.manual_seed(job.seed)
    features = np.load(job.features, "r") if job.features else None
    width = None if features is None else features.shape[1]
    if data.dev and data.dev.images and data.dev.images.features.shape[1] != width:
        raise UserError(f"dev's image features are not {width} wide, as train's are")
    source, target = map(len, data.vocabularies)
    architecture = Architecture.of(data.shape, target, width, job.fusion or Fusion())
    weights: dict[str, Tensor] = {}
    if job.start_from:
        architecture, weights = _inherit(data, job.start_from, architecture)
    elif job.unsupervised:
        own = source if len(set(job.vocabularies)) > 1 else None
        architecture = replace(architecture, kind=job.unsupervised.model, source_vocabulary=own)
    model = contents.new_model(architecture)
    if features is not None and model.fusion:
        ids = images.ids if images else np.arange(len(features))
        ids = np.unique(ids[:: max(1, len(ids) // FEATURE_SAMPLE)])
        if (ids >= 0).any():
            model.fusion.standardise(torch.from_numpy(features[ids[ids >= 0]]).float())
    if job.aligned_words:
        _embed_word_vectors(model, job.aligned_words, data.vocabularies)
    if job.start_from and not job.is_fine_tuning:
        weights["embedding.weight"] = _extend(weights["embedding.weight"], model, data)
    model.load_state_dict(model.state_dict() | weights)
    return model


def _inherit(
    data: TrainingData, folder: Path, wanted: Architecture
) -> tuple[Architecture, dict[str, Tensor]]:
    """The stored shape and weights, with this job's vocabulary, images and dropout."""
    assert data.base
    model = contents.load_model(folder, data.base, torch.device("cpu"))
    stored, (source, target) = data.base.architecture, map(len, data.vocabularies)
    if data.job.languages != data.base.directions[0]:
        model = model.reversed_direction()
    if stored.image_width not in (None, wanted.image_width):
        raise UserError(
            f"start_from: {folder} reads features of width {stored.image_width}, "
            f"but these have width {wanted.image_width}"
        )
    if stored.kind == "lstm" and wanted.image_width:
        raise UserError(f"start_from: {folder} is an LSTM, which cannot read images")
    gating = stored if stored.image_width else wanted
    architecture = replace(
        stored,
        vocabulary=target,
        source_vocabulary=stored.source_vocabulary and source,
        dropout=wanted.dropout,
        image_width=wanted.image_width,
        interpolate=gating.interpolate,
        fixed_gate=gating.fixed_gate,
    )
    return architecture, model.state_dict()


def _extend(stored: Tensor, model: Seq2Seq, data: TrainingData) -> Tensor:
    """A new piece starts as the mean of the old ones that spell it, if any do."""
    assert data.job.start_from
    assert data.base
    _, written = data.base.directions[0]
    old, new = (
        contents.load_vocabularies(data.job.start_from, data.base)[written],
        data.vocabularies[1],
    )
    embedding = torch.cat([stored, model.embedding.weight.detach()[len(stored) :]])
    for id_ in range(len(old), len(new)):
        if (text := new.decode([id_])) and old.alphabet.issuperset(text):
            embedding[id_] = stored[old.encode(text)[:-1]].mean(0)
    if data.start_token(1) >= len(old):
        embedding[data.start_token(1)] = stored[old.start_token(written)]
    return embedding


@torch.no_grad()
def _embed_word_vectors(
    model: Seq2Seq, aligned: AlignedWords, vocabularies: tuple[Vocabulary, Vocabulary]
) -> None:
    """Each word that is one piece of the model's vocabulary starts from its vector."""
    vectors = [torch.from_numpy(np.load(aligned.lexicon)[f"vectors{side}"]) for side in (0, 1)]
    width = model.architecture.width
    # Their main axes are rotated at random, so that no unit of the model starts out empty.
    axes = torch.linalg.svd(torch.cat(vectors), full_matrices=False).Vh[:width]
    rotation = torch.nn.init.orthogonal_(torch.empty(len(axes), width))
    for side, embedding in enumerate((model.source_embedding or model.embedding, model.embedding)):
        words = WordVocabulary.load(aligned.vocabularies[side]).counts
        pieces = enumerate(map(vocabularies[side].encode, words), len(SPECIALS))
        whole = {row: ids[0] for row, ids in pieces if len(ids) == 2 and vectors[side][row].any()}
        embedding.weight[list(whole.values())] = vectors[side][list(whole)] @ axes.T @ rotation
