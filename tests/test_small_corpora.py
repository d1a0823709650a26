"""The defaults that follow a corpus: its size, its dev set's lengths, and its dev chrF."""

from dataclasses import replace
from itertools import chain

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from support import small_model
from test_training import fit
from uvr_nmt import Translator
from uvr_nmt.corpora import low_resource, sources
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.settings import Model, Training
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS
from uvr_nmt.training.checkpoints import Progress
from uvr_nmt.training.loop import chosen_updates
from uvr_nmt.training.sizing import CorpusSize, merges_for, sized_model, sized_training
from uvr_nmt.translation.length_penalty import Trial, best_trial
from uvr_nmt.util.reading import read_json, read_lines, sha256


@given(st.integers(1, 10**9), st.integers(1, 10**9))
def test_a_larger_corpus_gets_more_merges_and_less_regularising(a, b):
    small, large = CorpusSize(min(a, b)), CorpusSize(max(a, b))
    assert merges_for(small.subwords) <= merges_for(large.subwords)
    few, many = (sized_training(Training(), size) for size in (small, large))
    assert few.max_epochs >= many.max_epochs
    assert few.bpe_dropout >= many.bpe_dropout
    first, second = (sized_model(Model(size="tiny"), size).dropout for size in (small, large))
    assert first >= second


@given(st.integers(1, 10**9))
def test_what_the_user_sets_is_kept(subwords):
    size = CorpusSize(subwords, dev_length_ratio=2)
    given = Training(max_updates=7, batch_tokens=9, bpe_dropout=0, concatenate=0)
    assert sized_training(given, size) == given
    assert sized_model(Model(width=100, dropout=0), size) == Model(
        size="tiny", width=100, dropout=0
    )


@pytest.mark.parametrize(("schedule", "updates"), [("linear", 14), ("inverse_sqrt", 11)])
def test_only_an_endless_schedule_stops_early_by_default(tmp_path, schedule, updates):
    how = {"max_updates": 14, "validate_every": 1, "schedule": schedule}
    assert fit(tmp_path, small_model(14), bleus=iter(range(20, 0, -1)), **how).updates == updates


def test_chrf_chooses_the_checkpoint_unless_bleu_is_asked_for():
    rows = [
        {"update": 1, "dev_bleu": 3, "dev_chrf": 9},
        {"update": 2, "dev_bleu": 2, "dev_chrf": 12},
    ]
    assert chosen_updates(Progress(curve=rows), Training()) == [2]
    assert chosen_updates(Progress(curve=rows), Training(choose_by="bleu")) == [1]


@given(st.lists(st.lists(st.integers(4, 9), max_size=4), min_size=1), st.integers(1, 4))
def test_joining_sentences_is_the_plain_loop(sentences, count):
    groups = (sentences[i : i + count] for i in range(0, len(sentences), count))
    found = Sequences.of([[*words, EOS] for words in sentences]).joined(count)
    assert found.tolist() == [[*chain(*group), EOS] for group in groups]


def test_the_tuned_penalty_is_what_separate_searches_find(project):
    del project.config["decoding"]["length_penalty"]
    project.only_text().edit("dev.en", lambda lines: [f"{lines[0]} {lines[1]}", "", *lines[2:]])
    (published,), (job,) = project.run_here("publish_model"), project.run_here("length_penalty")
    tuned, translator = read_json(job.result), Translator.load(published.out)
    lines, references = (list(read_lines(project.data / f"dev.{code}")) for code in ("en", "de"))
    for trial in tuned["trials"]:
        found = translator.translate(lines, length_penalty=trial["length_penalty"])
        assert sacrebleu.corpus_chrf(found, [references]).score == pytest.approx(trial["chrf"])
    assert len({trial["chrf"] for trial in tuned["trials"]}) > 1
    manifest = Manifest.load(published.out)
    assert manifest.length_penalties == {"de": tuned["length_penalty"]}
    replace(manifest, length_penalties={"de": -5}).save(published.out)
    found = Translator.load(published.out).translate(lines)
    assert found == translator.translate(lines, length_penalty=-5) != translator.translate(lines)


def test_a_penalty_that_is_given_is_not_tuned(project):
    project.config["decoding"]["length_penalty"] = 1.5
    assert not project.plan().jobs["length_penalty"]


def test_no_penalty_buys_chrf_with_translations_that_are_too_long():
    trials = [Trial(1, 20, 0.9), Trial(1.3, 21, 1.0), Trial(2, 22, 1.2)]
    assert best_trial(trials).length_penalty == 1.3
    assert best_trial([Trial(1, 20, 1.2), Trial(0.6, 19, 1.1)]).length_penalty == 0.6


def test_the_pinned_hashes_are_those_of_the_public_files(shared):
    for path in low_resource.addresses():
        assert sha256(shared / path, unpacked=True) == sources.DOWNLOADS[path].sha256
