"""Each kernel against the torch calls that it stands in for."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import RELEASED
from uvr_nmt.models.kernels.int8 import Int8Linear
from uvr_nmt.models.kernels.selection import best_logits
from uvr_nmt.models.kernels.softmax import softmax_
from uvr_nmt.models.operations import attend
from uvr_nmt.util.reading import read_lines

DTYPES = pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)]
)


@DTYPES
@settings(max_examples=40)
@given(
    sizes=st.tuples(st.integers(1, 5), st.integers(1, 20), st.integers(1, 40), st.integers(1, 3)),
    shared=st.tuples(st.booleans(), st.booleans()),
)
def test_attention_and_its_gradients(dtype, tolerance, sizes, shared):
    torch.manual_seed(0)
    b, q, k, heads = sizes
    inputs = torch.randn(b, q, 8 * heads).to(dtype), torch.randn(b, k + 2, 16 * heads).to(dtype)
    attention_mask = torch.rand(1 if shared[0] else b, 1 if shared[1] else q, k) < 0.6
    attention_mask[..., k // 2] = True
    results, grad = [], torch.randn(b, q, 8 * heads).to(dtype)
    for kind in (dtype, torch.float64):  # the latter goes to torch's own attention
        leaves = [x.to(kind, copy=True).requires_grad_() for x in inputs]
        out = attend(*leaves, attention_mask, heads, 0)
        results.append([out, *torch.autograd.grad(out, leaves, grad.to(kind))])
    assert torch.equal(attend(*inputs, attention_mask, heads, 0), results[0][0])
    for ours, theirs in zip(*results, strict=True):
        torch.testing.assert_close(ours.double(), theirs, atol=tolerance, rtol=tolerance)


@DTYPES
@given(rows=st.integers(1, 5), width=st.integers(1, 200))
def test_softmax(dtype, tolerance, rows, width):
    torch.manual_seed(0)
    logits = (10 * torch.randn(rows, width)).to(dtype)
    expected = logits.double().softmax(1)
    torch.testing.assert_close(softmax_(logits).double(), expected, atol=1e-12, rtol=tolerance)


@given(width=st.integers(5, 300), k=st.integers(1, 12))
def test_best_logits(width, k):
    torch.manual_seed(width)
    logits = 8 * torch.randn(3, width)
    values, tokens, norms = best_logits(logits.numpy(), k, 4, True)
    expected = logits[:, 4:].topk(min(k, width - 4))
    np.testing.assert_array_equal(tokens[:, : width - 4], expected.indices + 4)
    np.testing.assert_array_equal(values[:, : width - 4], expected.values)
    assert (values[:, width - 4 :] == -np.inf).all()
    np.testing.assert_allclose(norms, logits.logsumexp(1), atol=2e-5)


@pytest.mark.parametrize("to_bf16", [False, True])
@torch.no_grad()
def test_int8_is_close_on_rows_of_any_scale(to_bf16):
    torch.manual_seed(0)
    linear = torch.nn.Linear(64, 37)
    x = torch.randn(2, 4, 64) * torch.tensor([0, 1e-3, 1, 1e3])[:, None]
    error = Int8Linear(linear.weight, linear.bias, to_bf16)(x) - linear(x)
    assert (error.norm(dim=2) < 0.015 * linear(x).norm(dim=2)).all()


def test_kernels_leave_torch_the_threads_that_it_was_given():
    script = (
        "import torch, uvr_nmt.models.kernels.softmax as k\n"
        "k.softmax_(torch.ones(3, 3))\n"
        "print(torch.get_num_threads())"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"1\n"


@pytest.mark.parametrize(
    "hindrance",
    [
        "sys.modules['numba'] = None",
        # As on a read-only package and home, where root could write all the same.
        "import tempfile; tempfile.TemporaryFile = lambda **_: open('/', 'w')",
    ],
    ids=["no numba", "nowhere to cache"],
)
def test_a_model_translates_without_numba_or_its_cache(hindrance):
    sources, expected = zip(
        *(x.split("\t") for x in read_lines(RELEASED / "text.tsv")), strict=True
    )
    script = f"import sys; {hindrance}; from uvr_nmt.cli import main; main()"
    command = [sys.executable, "-c", script, "translate", RELEASED / "text", "--precision=fp32"]
    result = subprocess.run(command, input="\n".join(sources), capture_output=True, text=True)
    assert tuple(result.stdout.splitlines()) == expected, result.stderr
