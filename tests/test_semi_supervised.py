"""Learning from any mix of pairs, text, a word list and related languages."""

import shutil
import subprocess
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from icu4py.breakers import WordBreaker

from support import read_tsv, resolve, run_job, run_rule, small_model, stage_command, uvr
from uvr_nmt import Translator, UserError
from uvr_nmt.bilingual.word_alignment import count_links, mutual_best
from uvr_nmt.config import merge
from uvr_nmt.corpora import invented
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.pipeline.runner import read_call
from uvr_nmt.pipeline.training.data import TrainingData
from uvr_nmt.pipeline.training.first_model import first_model
from uvr_nmt.pipeline.training.tasks import Tasks
from uvr_nmt.settings import Decoding
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.sentence_pieces import SentencePieceVocabulary
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import BOS, EOS, UNK
from uvr_nmt.training import loop
from uvr_nmt.training.mixture import take_turns
from uvr_nmt.training.process_group import ProcessGroup
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

QUICK = {
    "name": "x",
    "model": {"layers": 1, "width": 32, "feed_forward": 64, "dropout": 0.05},
    "training": {"max_updates": 12, "batch_tokens": 500, "learning_rate": 0.01, "bpe_dropout": 0},
    "decoding": {"beam": 2, "precision": "fp32"},
    "cleaning": {"keep_overlap": True},
}
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """English and an invented language, qaa. Its relative qab differs in one letter."""
    folder = tmp_path_factory.mktemp("mixed")
    invented.generate(folder, test_pairs=900)
    for code in ("en", "qaa"):
        lines = list(read_lines(folder / f"pairs.{code}"))
        parts = {"train": lines[:60], "dev": lines[60:100], "test": lines[100:200]}
        for name, part in (parts | {"other": lines[200:]}).items():
            write_lines(folder / f"{name}.{code}", part)
        write_lines(folder / f"little.{code}", list(read_lines(folder / f"text.{code}"))[:300])
    write_lines(
        folder / "other.qab", (x.replace("u", "ü") for x in read_lines(folder / "other.qaa"))
    )
    write_lines(folder / "words.tsv", ["fox\tzuzu", "big house\tlolo kiki"])
    return folder


def split(folder, name, target="qaa"):
    return {"source": folder / f"{name}.en", "target": folder / f"{name}.{target}"}


def plan_for(folder, systems=("semi_supervised",), corpus=None, **change):
    own = {"source": "en", "target": "qaa", "train": split(folder, "train")}
    own |= {"dev": split(folder, "dev"), "tests": {"t": split(folder, "test")}} | (corpus or {})
    relative = {"source": "en", "target": "qab", "train": split(folder, "other", "qab")}
    config = {
        "corpora": {"c": own, "relative": relative},
        "experiments": [{"corpus": "c", "systems": list(systems)}],
        "results_dir": folder / "results",
    }
    return make_plan(resolve(merge(QUICK, config, change)))


def everything(folder):
    text = {"qaa": folder / "little.qaa"}
    return {"monolingual": text, "word_list": str(folder / "words.tsv"), "related": "relative"}


def both_texts(folder):
    return {"monolingual": {code: folder / f"text.{code}" for code in ("en", "qaa")}}


def scores(plan):
    for rule in ("publish_model", "publish_translation"):  # over those of an earlier plan
        run_rule(plan, rule)
    (job,) = run_rule(plan, "scores")
    return {(row["system"], row["direction"]): float(row["bleu"]) for row in read_tsv(job.table)}


def prepared(plan):
    (job,) = plan.jobs["train"].values()
    run_job(plan, job, only_needs=True)
    return TrainingData(read_call(job.call()).job)


def test_text_beats_the_pairs_alone_and_gives_both_directions(files):
    systems, longer = ("text", "semi_supervised"), {"max_updates": 600}
    plan = plan_for(files, systems, both_texts(files), training=longer)
    bleu = scores(plan)
    assert len(bleu) == 3
    assert bleu["semi_supervised", "en-qaa"] > bleu["text", "en-qaa"] + 20
    assert bleu["semi_supervised", "qaa-en"] > bleu["text", "en-qaa"] + 20
    model = plan.results / "models/c/semi_supervised/seed1"
    assert Manifest.load(model).length_penalties.keys() == {"en", "qaa"}
    for source, to in (("en", "qaa"), ("qaa", "en")):
        found = uvr("translate", model, "--to", to, "--input", files / f"test.{source}").stdout
        assert (
            found == (plan.results / f"translations/c/semi_supervised/seed1/t.{to}.txt").read_text()
        )


def test_a_related_language_helps(files):
    plan = plan_for(files, corpus={"related": "relative"}, training={"max_updates": 600})
    alone = scores(plan_for(files, training={"max_updates": 150}))
    assert scores(plan)["semi_supervised", "qaa-en"] > alone["semi_supervised", "qaa-en"] + 10
    translator = Translator.load(plan.results / "models/c/semi_supervised/seed1", to="qaa")
    written = "".join(translator.translate(list(read_lines(files / "test.en"))))
    # The relative has twelve times the pairs, so without the tag its spelling would prevail.
    assert written.count("u") > 3 * written.count("ü")


def test_each_kind_of_data_has_its_time_and_its_share(files):
    how = {"training": {"max_updates": 400}, "semi_supervised": {"tagged": True}}
    data = prepared(plan_for(files, corpus=everything(files), **how))
    tasks, _ = Tasks(data, first_model(data).eval(), ProcessGroup()).build()
    pairs, _, words, _, related, _, back, denoising = (np.diff(x.order.taken) for x in tasks)
    assert (sum(np.diff(task.order.taken) for task in tasks) == 1).all()
    assert (back[:100].sum(), denoising[100:].sum()) == (0, 0)
    assert min(back.sum(), denoising.sum(), words.sum()) > 0
    ratio = (len(data.related[0][1].target.ids) / len(data.pairs.target.ids)) ** 0.5
    assert related[:100].sum() == pytest.approx(ratio * pairs[:100].sum(), abs=ratio + 1)
    assert related[-30:].sum() < pairs[-30:].sum()
    pieces = data.vocabularies[0].pieces
    assert [
        pieces[task.start_token][1:] for task in tasks
    ] == "qaa en qaa en qab en qaa qaa".split()
    task, update = tasks[-2], back.argmax()
    batch = task.pairs(task.order.rows(update)[0], update, np.random.default_rng(0))
    assert {ids[0] for ids in batch.source.tolist()} == {BOS}


def test_it_resumes_exactly_amid_sampled_back_translations(files, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    plan = plan_for(files, corpus=everything(files))
    (job,) = run_rule(plan, "train")
    expected, save = (job.model / "model.safetensors").read_bytes(), loop.Checkpoints.save
    shutil.rmtree(job.out)

    def cut(self, progress, parts):
        save(self, progress, parts)
        if progress.updates == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Checkpoints, "save", cut)
    with pytest.raises(KeyboardInterrupt):
        run_rule(plan, "train")
    run_rule(plan, "train")
    assert (job.model / "model.safetensors").read_bytes() == expected


def test_two_processes_make_the_updates_of_one(files):
    how = {"accumulate": 2, "precision": "fp32", "learning_rate": 1e-4}
    rows = []
    for processes in (1, 2):
        options = {"processes": processes, "training": how, "model": {"dropout": 0}}
        plan = plan_for(files, corpus=everything(files), **options)
        (job,) = plan.jobs["train"].values()
        run_job(plan, job, only_needs=True)
        result = subprocess.run(stage_command(job), capture_output=True, text=True)
        assert f"in {processes} process" in result.stderr
        rows.append(read_tsv(job.model / "learning_curve.tsv")[-1])
    for name in ("tokens", "loss", "denoising", "translation", "dev_loss"):
        assert float(rows[0][name]) == pytest.approx(float(rows[1][name]), rel=1e-3)


def test_a_sample_leaves_disjoint_halves_of_the_rest_as_text(files):
    corpus = {"train": split(files, "other")}
    plan = plan_for(files, corpus=corpus, sample=50, semi_supervised={"teacher": False})
    (drawn,), halves = run_rule(plan, "sample"), run_rule(plan, "monolingual")
    rows = [set(read_lines(half.photos)) for half in halves]
    assert (len(rows[0]), len(rows[1]), rows[0] & rows[1]) == (350, 350, set())
    for half, paired in zip(halves, (drawn.source, drawn.target), strict=True):
        assert 310 < len(lines := list(read_lines(half.train))) < 340
        assert set(lines).isdisjoint(read_lines(paired))


def test_related_pairs_and_text_lose_the_test_sentences(files, tmp_path):
    test = list(read_lines(files / "test.en"))
    for name in ("other.en", "little.en"):
        write_lines(tmp_path / name, [*test[:20], *list(read_lines(files / name))[20:]])
    related = {"relative": {"train": {"source": tmp_path / "other.en"}}}
    corpus = {"related": "relative", "monolingual": {"en": tmp_path / "little.en"}}
    plan = plan_for(files, corpus=corpus, corpora=related, cleaning={"keep_overlap": False})
    (job,) = run_rule(plan, "bpe")
    learned = {line.replace(" ￭", "") for path in job.texts for line in read_lines(path)}
    assert len(learned & set(read_lines(files / "other.en"))) > 500
    assert learned.isdisjoint(test)


def test_with_no_pairs_a_word_list_seeds_the_teacher_and_round_trips_choose(files, tmp_path):
    (linked,) = run_rule(plan_for(files, corpus=both_texts(files)), "link_words")
    write_lines(
        tmp_path / "w.txt", (x.replace("\t", " ") + " " for x in read_lines(linked.dictionary))
    )
    corpus = both_texts(files) | {"train": None, "dev": None, "word_list": str(tmp_path / "w.txt")}
    plan = plan_for(files, corpus=corpus, score_steps=True)
    assert scores(plan)["semi_supervised+teacher", "en-qaa"] > 40
    (job,) = plan.jobs["train"].values()
    assert "round_trip_bleu" in read_tsv(job.model / "learning_curve.tsv")[0]


def test_it_reads_retrieved_images_from_the_source_language(project):
    project.config["corpora"]["toy"]["monolingual"] = {"de": str(project.data / "train.de")}
    project.config["systems"] = {"s": {"extends": "semi_supervised", "image_source": "retrieved"}}
    project.config["experiments"] = [{"corpus": "toy", "systems": "s", "probes": "wrong_images"}]
    project.config["training"]["max_updates"] = 20
    project.run_here("scores")
    project.run_here("report")
    data = prepared(project.plan())
    tasks, _ = Tasks(data, first_model(data).eval(), ProcessGroup()).build()

    def has_images(task):
        update = np.diff(task.order.taken).argmax()
        return bool(task.pairs(task.order.rows(update)[0], update, np.random.default_rng()).images)

    # The pairs each way, back-translation into German, and denoising.
    assert list(map(has_images, tasks)) == [True, False, True, False]
    for to, reads in (("de", True), ("en", False)):
        (member,) = Translator.load(project.model("s"), to=to).members(["the red circle"], None)
        assert bool(member.images) == reads
    page = project.folder / "page.html"
    assert uvr("explain", project.model("s"), "The red circle.", "--out", page).returncode == 0


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("little.qaa", lambda f: read_lines(f / "little.en"), "looks like `en`, not `qaa`"),
        (
            "little.qaa",
            lambda f: ["Der Hund ist in dem Haus, und er ist nicht allein."] * 9,
            "`de`",
        ),
        ("little.qaa", lambda f: ["", " "], r"little\.qaa.*(empty|too little)"),
        ("other.qab", lambda f: read_lines(f / "other.en"), "the same text"),
        ("words.tsv", lambda f: [], r"words\.tsv is empty"),
        ("words.tsv", lambda f: ["en\tqaa"], r"words\.tsv is empty"),
        ("words.tsv", lambda f: [f"x{x}\t{x}" for x in "the sees fox a".split()], "look swapped"),
    ],
)
def test_bad_data_is_named_before_training(files, tmp_path, name, lines, message):
    shutil.copytree(files, tmp_path, ignore=shutil.ignore_patterns("results"), dirs_exist_ok=True)
    write_lines(tmp_path / name, lines(files))
    with pytest.raises(UserError, match=message):
        run_rule(plan_for(tmp_path, corpus=everything(tmp_path)), "check_languages")


@pytest.mark.parametrize(
    ("corpus", "change", "message"),
    [
        (
            {"related": "relative"},
            {"corpora": {"relative": {"source": "fr"}}},
            "shares no language",
        ),
        ({"related": "absent"}, {}, "unknown related corpus `absent`"),
        ({"related": "c"}, {}, "must be another"),
        ({"monolingual": {"fr": "a"}}, {}, "`fr`, which is neither"),
        ({"train": None, "monolingual": {"en": __file__}}, {}, "text in `qaa` too"),
        ({}, {"semi_supervised": {"teacher": True}}, "in both languages"),
        ({}, {"vectors": {"width": 10}}, "`vectors` would not be used"),
        ({"related": "relative"}, {"systems": ["text"]}, "needs a `semi_supervised` system"),
    ],
)
def test_a_config_that_cannot_work_is_refused(files, corpus, change, message):
    with pytest.raises(UserError, match=message):
        plan_for(files, corpus=corpus, **change)


def test_check_says_what_each_file_is_for(files):
    options = "--source train.en --target train.qaa --monolingual little.qaa --word-list words.tsv"
    options += " --related other.en,other.qab --test test.en,test.qaa --compare"
    uvr("init", *options.split(), cwd=files)
    result = uvr("check", "config.yaml", cwd=files)
    assert result.returncode == 0, result.stderr
    for phrase in (
        "train.en and train.qaa:\n  training pairs from en into qaa (text)\n",
        "little.qaa:\n  text in qaa, for denoising and then back-translation (semi_supervised)",
        "words.tsv:\n  a word list",
        "other.en and other.qab:\n  related pairs between en and qab",
        "test.qaa:\n  translated and scored as `test` (text, semi_supervised)",
    ):
        assert phrase in result.stderr


@pytest.mark.parametrize("system", ["text", "semi_supervised"])
def test_start_from_takes_a_model_of_another_pair(files, system):
    parent = {"target": "qab", "train": split(files, "other", "qab"), "dev": None, "tests": {}}
    longer = {"max_updates": 400}
    (base,) = run_rule(
        plan_for(files, ["text"], parent, name="p", training=longer), "publish_model"
    )
    new = {"layers": None, "width": None, "feed_forward": None}
    plan = plan_for(files, [system], start_from=base.out, model=new, training={"max_updates": 60})
    alone = scores(plan_for(files, [system], training={"max_updates": 60}))
    assert scores(plan)[system, "en-qaa"] > alone[system, "en-qaa"] + 10
    old, extended = (
        Translator.load(folder, to=to).vocabularies.target.pieces
        for folder, to in ((base.out, "qab"), (plan.results / f"models/c/{system}/seed1", "qaa"))
    )
    assert extended[: len(old)] == old
    assert any("u" in piece and len(piece) > 3 for piece in extended[len(old) :])


def test_unsupervised_subwords_serve_a_language_without_spaces(files, tmp_path):
    """Each of the invented language's words becomes a Chinese one."""
    pairs = (chr(0x4E00 + a) + chr(b) for a in range(20_000) for b in map(ord, "子人水家学"))
    words = (x for x in pairs if len(list(WordBreaker(x, "zh"))) == 1)
    spellings = defaultdict(lambda: next(words))

    def rewrite(line):
        return "".join(spellings[word] for word in line.rstrip(".").split()) + "。"

    for name in ("text", "test"):
        write_lines(tmp_path / f"{name}.zh", map(rewrite, read_lines(files / f"{name}.qaa")))
    corpus = {"target": "zh", "train": None, "dev": None}
    corpus["monolingual"] = {"en": files / "text.en", "zh": tmp_path / "text.zh"}
    corpus["tests"] = {"t": {"source": files / "test.en", "target": tmp_path / "test.zh"}}
    how = {"training": {"max_updates": 600, "batch_tokens": 800}, "unsupervised": {"iterations": 2}}
    plan = plan_for(files, ["unsupervised"], corpus, **how)
    assert min(scores(plan).values()) > 30
    assert " " not in (plan.results / "translations/c/unsupervised/seed1/t.zh.txt").read_text()


def test_unsupervised_subwords_leave_no_word_unknown(files):
    corpus = both_texts(files) | {"train": None}
    plan = plan_for(files, ["unsupervised"], corpus, unsupervised={"subwords": True})
    (job,) = run_rule(plan, "publish_model")
    assert UNK not in Translator.load(job.out, to="en").vocabularies.target.encode("aardvarks")


WORDS = st.dictionaries(
    st.text("abж@<>\ufdd7", min_size=1, max_size=7), st.integers(1, 9), min_size=1
)


@given(WORDS, WORDS)
def test_extended_subwords_keep_their_ids_and_lose_nothing(first, second):
    base = BpeVocabulary.learn(first, 8, ["ab"])
    extended = BpeVocabulary.learn(second, 8, ["ab", "ba"], base)
    assert extended.pieces[: len(base)] == base.pieces
    assert EOS != base.start_token("ab") == extended.start_token("ab") != extended.start_token("ba")
    line = " ".join([*first, *second, "\ufdd7ab"])
    assert extended.decode([extended.start_token("ba"), *extended.encode(line)]) == line
    assert len(extended.encode(line)) <= len(base.encode(line)) or first != second


def test_sentencepiece_is_extended_too(files):
    english = list(read_lines(files / "little.en"))
    other = [line.translate(CYRILLIC) for line in english]
    base = SentencePieceVocabulary.learn(english, set("".join(english)), 100, ["en"])
    extended = SentencePieceVocabulary.learn(other, set("".join(other)), 100, ["en", "ru"], base)
    assert extended.pieces[: len(base)] == base.pieces
    assert extended.encode(english[0]) == base.encode(english[0])
    assert len(extended.encode(other[0])) < len(base.encode(other[0])) / 2
    assert extended.decode(extended.encode(other[0])) == other[0]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any), st.integers(1, 3))
def test_turns_keep_close_to_each_tasks_share(weights, batches):
    taken = take_turns(np.tile(np.array(weights, float)[:, None], 50), batches)
    assert (taken.sum(0) == batches * np.arange(51)).all()
    assert abs(taken - np.outer(weights, batches * np.arange(51)) / sum(weights)).max() < 1.5


def test_sampling_follows_the_models_probabilities():
    model, source = small_model(12), [5, 6, EOS]
    request = Request(Decoding(beam=1, max_length_ratio=0, max_length_extra=1), sampling_seed=3)
    found = translate_ids([Member(model)], Sequences.of([source] * 4000), request)
    counts = Counter(best.tokens[0] for (best,) in found)
    with torch.no_grad():
        logits = model.logits(model(torch.tensor([source]), torch.tensor([[EOS]])))[0, 0]
    logits[logits < logits.topk(10).values[-1]] = -np.inf
    shares = [counts[token] / 4000 for token in range(4, 12)]
    assert shares == pytest.approx(logits[4:].softmax(0).tolist(), abs=0.025)


def test_word_links_find_a_cipher_whatever_the_order():
    random = np.random.default_rng(0)
    cipher = np.r_[:4, 4 + random.permutation(60)]
    sources = [random.choice(np.arange(4, 64), random.integers(1, 9), False) for _ in range(300)]
    targets = [[*random.permutation(cipher[words]), EOS] for words in sources]
    links = count_links(Sequences.of([[*x, EOS] for x in sources]), Sequences.of(targets), (64, 64))
    assert mutual_best(links).tolist() == [[word, cipher[word]] for word in range(4, 64)]
