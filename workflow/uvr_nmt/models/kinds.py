"""A new model of either kind."""

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.lstm import AttentionLstm
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.models.transformer import Transformer


def new_model(architecture: Architecture) -> Seq2Seq:
    return {"transformer": Transformer, "lstm": AttentionLstm}[architecture.kind](architecture)
