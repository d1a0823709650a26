import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import small_model
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.search import beam_search
from uvr_nmt.decoding.translate import Request, score_ids, translate_ids
from uvr_nmt.models.inference import for_inference
from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, UNK

SOURCES = st.lists(st.lists(st.integers(4, 6), min_size=1, max_size=6), min_size=1, max_size=4)


def eager_to_end(vocabulary, **options):
    """A random model that, unlike most, ends its sentences at all sorts of lengths."""
    model = small_model(vocabulary, **options).requires_grad_(False)
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.mul_(3)  # or it would only repeat its last token
    model.embedding.weight[EOS] *= 2
    return model


def uncached(model, source, prefix):
    states = model(torch.tensor([[*source, EOS]]), torch.tensor([[EOS, *prefix]]))
    return (states[0, -1] @ model.embedding.weight.T).log_softmax(-1).tolist()


def plain_search(model, source, beam, limit, penalty):
    """One sentence, with lists, and the whole decoder run anew for every prefix."""
    alive, finished = [(0.0, [])], []
    while alive and len(finished) < beam:
        candidates = [
            (score + log_p, [*prefix, token])
            for score, prefix in alive
            for token, log_p in enumerate(uncached(model, source, prefix))
            if (token == EOS and prefix) or (token > UNK and len(prefix) < limit)
        ]
        candidates.sort(reverse=True)
        finished += [(s / len(p) ** penalty, p[:-1]) for s, p in candidates[:beam] if p[-1] == EOS]
        alive = [candidate for candidate in candidates if candidate[1][-1] != EOS][:beam]
    return sorted(finished[:beam], reverse=True)


def search(model, sources, beam, limits, penalty):
    padded = Sequences.of([[*source, EOS] for source in sources]).padded(np.arange(len(sources)))
    state = model.start(torch.from_numpy(padded))
    start = np.full(len(sources), EOS)
    return beam_search(model.step, state, start, np.array(limits), beam, penalty)


@settings(max_examples=60)
@given(
    sources=SOURCES,
    vocabulary=st.sampled_from([7, 64, 200]),
    norm=st.sampled_from(["pre", "post"]),
    beam=st.integers(1, 5),
    penalty=st.sampled_from([0, 0.6, 1]),
    seed=st.integers(0, 99),
    dtype=st.sampled_from([torch.float32, torch.float64]),  # our kernels, and a GPU's operations
)
def test_batched_cached_search_equals_the_plain_one(
    sources, vocabulary, norm, beam, penalty, seed, dtype
):
    model = eager_to_end(vocabulary, norm=norm, seed=seed).to(dtype)
    limits = [len(source) + 2 for source in sources]
    results = search(model, sources, beam, limits, penalty)
    for source, limit, found in zip(sources, limits, results, strict=True):
        expected = plain_search(model, source, beam, limit, penalty)
        assert [h.tokens for h in found] == [tokens for _, tokens in expected]
        assert [h.score for h in found] == pytest.approx([score for score, _ in expected], abs=2e-4)


def test_a_wide_beam_finds_the_best_of_all_sentences():
    model, source = eager_to_end(6, seed=3), [4, 5, 4]

    def score(tokens):
        steps = enumerate([*tokens, EOS])
        return sum(uncached(model, source, tokens[:i])[token] for i, token in steps) / len(
            [*tokens, EOS]
        )

    everything = [list(t) for n in (1, 2, 3, 4) for t in itertools.product((4, 5), repeat=n)]
    (found,) = search(model, [source], 32, [4], 1)
    assert [h.tokens for h in found] == sorted(everything, key=score, reverse=True)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("beam", [1, 5])
def test_a_translation_does_not_depend_on_its_batch(beam, precision):
    random = np.random.default_rng(0)
    model = for_inference(eager_to_end(90, image_width=6), precision)
    sources = [[*random.integers(4, 90, length).tolist(), EOS] for length in [0, *range(25)]]
    ids, features = random.integers(-1, 5, (26, 3)), random.normal(size=(5, 6))

    def translate(rows):
        images = SentenceImages(ids[rows], features)
        chosen = Sequences.of([sources[row] for row in rows])
        found = translate_ids([Member(model, images)], chosen, Request(Decoding(beam=beam)))
        return [hypotheses[0].tokens for hypotheses in found]

    rows = random.permutation(26).tolist()
    together = translate(rows)
    assert together == [translate([row])[0] for row in rows]
    assert together[rows.index(0)] == []
    assert len(set(map(tuple, together))) > 8


def test_an_ensemble_searches_and_scores_by_the_mean_probability():
    models, source = [eager_to_end(9, seed=seed) for seed in (1, 2)], [4, 7, 5]
    members, sources = list(map(Member, models)), Sequences.of([[*source, EOS]] * 3)
    request = Request(Decoding(beam=3, length_penalty=0), scored=True)
    found = translate_ids(members, sources, request)[0]
    targets = [[*hypothesis.tokens, EOS] for hypothesis in found]
    expected = [
        sum(
            np.log(np.mean([np.exp(uncached(m, source, target[:i])[token]) for m in models]))
            for i, token in enumerate(target)
        )
        for target in targets
    ]
    assert [hypothesis.score for hypothesis in found] == pytest.approx(expected, abs=1e-3)
    assert score_ids(members, sources, Sequences.of(targets), EOS) == pytest.approx(
        expected, abs=1e-3
    )
