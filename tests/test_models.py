import math

import pytest
import torch
from torch import nn

from support import small_model
from uvr_nmt import VisualFusion
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.operations import dropout
from uvr_nmt.models.seq2seq import Images
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Model
from uvr_nmt.text.special import EOS, PAD

SOURCE = torch.tensor([[5, 6, 7, 8, EOS], [9, 4, EOS, PAD, PAD]])
PREVIOUS = torch.tensor([[EOS, 11, 12, 13], [EOS, 14, 15, 16]])


@pytest.mark.parametrize(
    ("size", "transformer", "fusion"),
    [("base", 44_138_496, 1_575_425), ("big", 176_357_376, 4_199_425)],
)
def test_parameter_counts_are_the_papers(size, transformer, fusion):
    def count(image_width):
        with torch.device("meta"):
            model = Transformer(Architecture.of(Model(size=size, norm="post"), 100, image_width))
        return model.count_parameters() - model.embedding.weight.numel()

    assert (count(None), count(2048)) == (transformer, transformer + fusion)


def as_torch(layer, kind):
    """One of our layers as torch.nn's."""
    state = {}
    modules = {"linear1": layer.feed_forward.expand, "linear2": layer.feed_forward.output}
    attentions = {"self_attn": layer.self_attention}
    norms = [layer.self_norm, layer.feed_forward_norm]
    if kind is nn.TransformerDecoderLayer:
        attentions["multihead_attn"] = layer.cross_attention
        norms.insert(1, layer.cross_norm)
    modules |= {f"norm{number}": norm for number, norm in enumerate(norms, 1)}
    modules |= {f"{name}.out_proj": attention.output for name, attention in attentions.items()}
    for part in ("weight", "bias"):
        state |= {f"{name}.{part}": getattr(module, part) for name, module in modules.items()}
        for name, a in attentions.items():
            parts = [getattr(a.query, part), getattr(a.key_value, part)]
            state[f"{name}.in_proj_{part}"] = torch.cat(parts)
    theirs = kind(16, 2, 32, dropout=0, batch_first=True, norm_first=layer.pre_norm)
    theirs.load_state_dict(state)
    return theirs


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_transformer_equals_torchs(norm):
    model = small_model(norm=norm)
    for parameter in model.parameters():  # biases and norms start out too plain to tell apart
        parameter.data += 0.1 * torch.randn_like(parameter)

    def embed(tokens):
        angles = [[p / 10_000 ** (i / 7) for i in range(8)] for p in range(2, 2 + tokens.shape[1])]
        positional_encoding = [[*map(math.sin, row), *map(math.cos, row)] for row in angles]
        return 4 * model.embedding(tokens) + torch.tensor(positional_encoding)

    x, y, padding = embed(SOURCE), embed(PREVIOUS), SOURCE == PAD
    for layer in model.encoder:
        x = as_torch(layer, nn.TransformerEncoderLayer)(x, src_key_padding_mask=padding)
    causal = nn.Transformer.generate_square_subsequent_mask(4)
    for layer in model.decoder:
        theirs = as_torch(layer, nn.TransformerDecoderLayer)
        y = theirs(y, model.encoder_norm(x), causal, memory_key_padding_mask=padding)
    torch.testing.assert_close(model(SOURCE, PREVIOUS), model.decoder_norm(y))


@pytest.mark.parametrize("fixed", [None, 0.3])
@pytest.mark.parametrize("interpolate", [False, True])
def test_fusion_follows_the_papers_equations(interpolate, fixed):
    torch.manual_seed(0)
    fusion = VisualFusion(16, 6, interpolate, fixed)
    states, images = torch.randn(1, 3, 16), torch.randn(1, 4, 6)
    fused = fusion(states, images, torch.tensor([[True, True, False, False]]))

    keys, values = fusion.key_value(fusion.project(images[0, :2])).split(16, dim=1)
    for h, actual in zip(states[0], fused[0], strict=True):
        h_bar = torch.softmax(keys @ h / 4, dim=0) @ values
        gate = fixed or fusion.gate(torch.cat([h_bar, h])).sigmoid()
        torch.testing.assert_close(actual, (1 - gate * interpolate) * h + gate * h_bar)


@pytest.mark.parametrize("interpolate", [False, True])
@pytest.mark.parametrize("m", [0, 3])
def test_with_no_images_the_encoder_is_exactly_the_text_encoder(interpolate, m):
    text, vr = small_model(), small_model(image_width=6, interpolate=interpolate)
    present = torch.tensor([[True] * m, [False] * m], dtype=torch.bool)
    fused = vr.encode(SOURCE, Images(torch.randn(2, m, 6), present)).states
    plain = text.encode(SOURCE).states
    assert torch.equal(fused[1], plain[1])
    assert torch.equal(fused[0], plain[0]) == (m == 0)


@pytest.mark.parametrize("p", [0.1, 0.3])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    output = dropout(torch.ones(999, 1001), p, training=True)
    assert (output == 0).float().mean().item() == pytest.approx(p, abs=0.004)
    assert output.mean().item() == pytest.approx(1, abs=0.004)
