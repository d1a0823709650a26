from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import CPU, batches_of
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, PAD
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.noise import BpeDropout
from uvr_nmt.training.process_group import ProcessGroup

SENTENCES = st.lists(st.lists(st.text("abc@</w>", min_size=1, max_size=6)), min_size=1, max_size=9)


def prepared(lines, p):
    vocabulary = BpeVocabulary.learn(Counter(" ".join(lines).split()), 30)
    return (
        vocabulary,
        Sequences.of(list(map(vocabulary.encode, lines))),
        BpeDropout(np.array(vocabulary.halves()), p),
    )


@given(SENTENCES, st.floats(0, 1))
def test_the_text_stays_the_same(sentences, p):
    lines = list(map(" ".join, sentences * 2))
    vocabulary, ids, dropout = prepared(lines, p)
    assert (
        list(map(vocabulary.decode, dropout.split(ids, np.random.default_rng(0)).tolist())) == lines
    )


def test_a_half_is_split_only_after_its_whole():
    vocabulary, ids, dropout = prepared(["abc"] * 4000 + ["abd", "bc", "bc"], 0.3)
    split = dropout.split(ids, np.random.default_rng(0)).tolist()[:4000]
    shares = np.bincount([len(sentence) - 1 for sentence in split])[1:] / 4000
    assert vocabulary.segment("abc") == "abc"
    assert shares == pytest.approx([0.7, 0.3 * 0.7, 0.3 * 0.3], abs=0.025)


def test_batches_are_repeatable_but_differ_between_epochs():
    _, ids, dropout = prepared(["abc abc abc"] * 20 + ["abd", "bc", "bc"], 0.3)

    def batch(epoch):
        batches = batches_of(Pairs(ids, ids, None, EOS), 999, 1, 1, CPU, ProcessGroup(), [dropout])
        (only,), tokens = batches.update(epoch)
        assert tokens == only.tokens > len(ids.ids)
        assert (only.source != PAD).sum() > len(ids.ids)
        return sorted(only.source.tolist())

    assert batch(0) == batch(0) != batch(1)
