import io
import multiprocessing
import unicodedata
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sacremoses import MosesPunctNormalizer, MosesTokenizer
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from uvr_nmt.corpora.cleaning import count_words, reason_to_drop
from uvr_nmt.pipeline.stages.corpus import tokenise_block
from uvr_nmt.settings import Cleaning, Tokenising
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.moses import Moses
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.special import EOS, PAD, UNK
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.util import process_pool as parallel
from uvr_nmt.util.reading import read_lines

LANGUAGES = ["en", "de", "fr", "sw"]
MOSES = {language: Moses(language) for language in LANGUAGES}
SACREMOSES = {code: (MosesPunctNormalizer(code), MosesTokenizer(code)) for code in LANGUAGES}
MOSES_PARTS = [
    *" " * 14,
    *".,.,'\"`()%:;?!<-aXs5éж字«»’…\t\xa0\r\x01",
    "No",
    "Mr",
    "cm",
    "DOTMULTI",
]
TEXT = "the lower newer widest low new wider @@ a@@ <unk> </s> x</w> ␛41; . " * 3
SUBWORDS = BpeVocabulary.learn(Counter(TEXT.split()), 60)
AWKWARD = st.lists(st.sampled_from([*"@ ␛;41aw<>/😀", "</w>", "<unk>", "low"])).map("".join)


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("split", ["val", "test_2016_flickr", "test_2017_flickr"])
def test_tokens_equal_multi30ks_own(shared, split, language):
    tokeniser = Tokeniser(language, Tokenising(tokeniser="moses", lowercase=True))
    task = shared / "multi30k/data/task1"
    ours = [tokeniser.tokenise(line) for line in read_lines(task / f"raw/{split}.{language}.gz")]
    assert ours == list(read_lines(task / f"tok/{split}.lc.norm.tok.{language}"))


def sacremoses_tokens(line, language):
    normaliser, tokeniser = SACREMOSES[language]
    return tokeniser.tokenize(normaliser.normalize(line + "\n"))


@settings(max_examples=3000)
@given(st.lists(st.sampled_from(MOSES_PARTS), max_size=12).map("".join), st.sampled_from(LANGUAGES))
def test_moses_tokens_equal_sacremoses(line, language):
    assert MOSES[language].tokenise(line).split() == sacremoses_tokens(line, language)


@pytest.mark.parametrize("language", ["en", "fr"])
def test_moses_tokens_equal_sacremoses_on_news(shared, language):
    lines = list(read_lines(shared / f"news/en-fr/newstest2009.{language}.gz"))
    ours = [MOSES[language].tokenise(line).split() for line in lines]
    assert ours == [sacremoses_tokens(line, language) for line in lines]


def test_detokenising_restores_ordinary_text():
    tokeniser = Tokeniser("en", Tokenising(tokeniser="moses"))
    line = "Anna's café (tea & cake) costs $5, doesn't it?"
    tokens = tokeniser.tokenise(unicodedata.normalize("NFD", line))
    assert tokens == "Anna &apos;s café ( tea &amp; cake ) costs $ 5 , doesn &apos;t it ?"
    assert tokeniser.detokenise(tokens) == line


@given(st.text() | AWKWARD)
@example("@@ a@@ b@@@ </s>")
def test_any_text_survives_subwords_without_unk(text):
    ids = SUBWORDS.encode(text)
    assert ids[-1] == EOS
    assert all(id_ > UNK for id_ in ids[:-1])
    assert SUBWORDS.decode(ids) == " ".join(text.split())


@given(st.lists(st.text("abcd", min_size=2, max_size=7), min_size=5), st.integers(1, 40))
def test_segments_equal_subword_nmts(words, merges):
    line = " ".join(words * 2)
    codes = io.StringIO()
    learn_bpe(io.StringIO(line), codes, merges)
    assert BpeVocabulary.learn(Counter(line.split()), merges).segment(line) == BPE(codes).segment(
        line
    )


def test_subwords_are_the_same_after_saving(tmp_path):
    SUBWORDS.save(tmp_path)
    loaded = BpeVocabulary.load(tmp_path)
    assert loaded.pieces == SUBWORDS.pieces
    assert loaded.encode(TEXT + "lowest") == SUBWORDS.encode(TEXT + "lowest")


def test_a_corpus_of_single_characters_needs_no_merges():
    subwords = BpeVocabulary.learn({"a": 2, "b": 1}, 10)
    assert subwords.segment("ab a") == "a@@ b a"


@given(st.lists(st.sampled_from(["the", "lowest", ".", "wewe"])), st.integers(7, 20))
def test_cutting_a_long_line_keeps_every_word_whole(words, limit):
    parts = list(SUBWORDS.cut(SUBWORDS.encode(" ".join(words)), limit))
    assert all(len(part) <= limit and part[-1] == EOS for part in parts)
    assert [word for part in parts for word in SUBWORDS.decode(part).split()] == words


def test_token_ids_are_memory_mapped_npy(tmp_path):
    parts = [Sequences.of([[5, 6, EOS], [EOS]]), Sequences.of([[70_000, EOS]])]
    write_sequences(tmp_path / "ids.npy", parts)
    stored = Sequences.open(tmp_path / "ids.npy")
    assert isinstance(stored.ids, np.memmap)
    assert stored.tolist() == [[5, 6, EOS], [EOS], [70_000, EOS]]
    assert stored.padded(np.array([2, 0])).tolist() == [[70_000, EOS, PAD], [5, 6, EOS]]


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ("a b c d", "a b", None),
        ("", "a", "empty"),
        ("a b c d e", "a b c", "too_long"),
        ("a", "a b c", "length_ratio"),
    ],
)
def test_cleaning(source, target, reason):
    words = (count_words(side, unspaced=False) for side in (source, target))
    assert reason_to_drop(*words, Cleaning(max_words=4, max_ratio=2)) == reason


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_keep_the_order_however_they_start(monkeypatch, method):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pool = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context(method))
    monkeypatch.setattr(parallel, "ProcessPoolExecutor", pool)
    work = partial(
        tokenise_block, ("en", "de"), [Tokenising(tokeniser="moses")] * 2, None, frozenset()
    )
    results = parallel.in_processes(work, ([(f"No {n}!", ["Ja."], "")] for n in range(9)))
    assert [block[0][:2] for block in results] == [(f"No {n} !", "Ja .") for n in range(9)]
