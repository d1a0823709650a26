"""Ordinary files that are easy to misread, through the readers and through the commands."""

import json
import struct

import numpy as np
import openpyxl
import pytest
import sacrebleu
import torch
import yaml
from PIL import Image

from support import uvr
from uvr_nmt import Retriever
from uvr_nmt.bilingual.vectors import read_vectors
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.scores import standard_scores
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines
from uvr_nmt.vision.photos import load_pixels

PAIR = [("the dog", "der Hund")]


def pairs_in(path, languages=("en", "de")):
    text = ParallelText(languages, [], [], [path], None, None)
    return [(pair.source, *pair.targets) for pair in text.pairs()]


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    ("languages", "content", "expected"),
    [
        (("en", "de"), "German text\tEnglish text\nder Hund\tthe dog\n", PAIR),
        (("en", "de"), "Deutsch;Englisch\nder Hund;the dog\n", PAIR),
        (("en", "de"), "My sentences, 2026\t\n\t\nde\ten\nder Hund\tthe dog\n", PAIR),
        (("en", "yo"), "Yoruba\tEnglish\najá\tdog\n", [("dog", "ajá")]),
        (("de", "dsb"), "Hund\tpjas\nKatze\tkócka\n", [("Hund", "pjas"), ("Katze", "kócka")]),
    ],
)
def test_a_header_is_told_from_a_pair(tmp_path, languages, content, expected):
    (tmp_path / "a.tsv").write_text(content)
    assert pairs_in(tmp_path / "a.tsv", languages) == expected


def test_a_workbook_is_read_and_its_cells_stay_text(tmp_path):
    rows = [
        ["Glossary"],
        [],
        ["No.", "German", "English"],
        [1, "der Hund", "the dog"],
        [2, 7, "007"],
    ]
    save_workbook(tmp_path / "a.xlsx", rows)
    assert pairs_in(tmp_path / "a.xlsx") == [*PAIR, ("007", "7")]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("en\tde\n".encode("utf-16"), "UTF-16"),
        ("en\tde\n".encode("utf-16-be"), "UTF-16"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"\.xls"),
    ],
)
def test_other_formats_are_named(tmp_path, content, named):
    (tmp_path / "a.tsv").write_bytes(content)
    with pytest.raises(UserError, match=f"a.tsv, line 1.*{named}"):
        pairs_in(tmp_path / "a.tsv")


def heic(path):
    path.write_bytes(struct.pack(">I", 24) + b"ftypheic" + bytes(4) + b"mif1heic")


def test_a_heic_photo_is_named(tmp_path):
    heic(tmp_path / "a.jpg")
    with pytest.raises(UserError, match="is a HEIC photo"):
        load_pixels(tmp_path / "a.jpg")


def memory(path, *units):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'
    body = "".join(f"<tu>{''.join(variant.format(*x) for x in u.items())}</tu>" for u in units)
    path.write_text(f"<tmx><body>{body}</body></tmx>")
    return path


def test_tmx_never_mixes_kinds_of_a_language(tmp_path):
    path = memory(
        tmp_path / "a.tmx", {"en": "horse", "zh-TW": "馬"}, {"en": "horse", "zh-CN": "马"}
    )
    with pytest.raises(UserError, match="several kinds of `zh`: zh-cn, zh-tw"):
        pairs_in(path, ("en", "zh"))
    assert pairs_in(path, ("en", "zh-CN")) == [("horse", "马")]


@pytest.mark.parametrize(
    ("tag", "code"),
    [("pt_BR", "pt"), ("pt_BR", "pt-BR"), ("zh-Hant-TW", "zh-TW"), ("zh-Hant-TW", "zh")],
)
def test_tmx_finds_longer_tags_and_parts_words_at_a_break(tmp_path, tag, code):
    path = memory(tmp_path / "a.tmx", {"en": "one<ph>&lt;br/&gt;</ph>two", tag: "x"})
    assert pairs_in(path, ("en", code)) == [("one two", "x")]


def test_wmt_xml_scores_as_its_text_does(shared, tmp_path):
    from xml.sax.saxutils import escape

    files = {x: shared / f"wmt21-outputs/newstest2021.en-de.{x}" for x in ("src.en", "ref.A.de")}
    sources, references = (list(read_lines(path)) for path in files.values())

    def side(opening, lines):
        segments = (f'<seg id="{n}">{escape(line)}</seg>' for n, line in enumerate(lines, 1))
        return [f"<{opening}>", "<p>", *segments, "</p>", f"</{opening.split()[0]}>"]

    documents = [
        line
        for n in range(0, len(sources), 20)
        for line in (
            f'<doc id="{n}" origlang="en">',
            *side('src lang="en"', sources[n : n + 20]),
            *side('ref lang="de" translator="A"', references[n : n + 20]),
            "</doc>",
        )
    ]
    write_lines(
        tmp_path / "a.xml", ["<?xml version='1.0'?>", "<dataset>", *documents, "</dataset>"]
    )
    hypotheses = shared / "wmt21-outputs/newstest2021.en-de.hyp.Facebook-AI.de"
    result = uvr("score", hypotheses, "--ref", tmp_path / "a.xml", "--json")
    assert json.loads(result.stdout)["bleu"] == pytest.approx(31.26, abs=0.01)  # as WMT published
    assert [len(pair) for pair in pairs_in(tmp_path / "a.xml")] == [2] * len(sources)
    (tmp_path / "a.xml").rename(tmp_path / "a.txt")
    assert "this is markup" in uvr("score", hypotheses, "--ref", tmp_path / "a.txt").stderr


def test_captions_below_a_title_name_their_photos(tmp_path):
    write_lines(tmp_path / "a.txt", ["Holiday photos", "", "image\tcaption", "1.jpg\tA dog"])
    assert [caption[:2] for caption in Captions(tmp_path / "a.txt").read()] == [("1.jpg", "A dog")]


def test_chinese_captions_are_indexed_by_photo_and_by_single_characters(shared, tmp_path):
    captions = shared / "flickr8k-cn/flickr8kzhc.caption.txt.gz"
    entries = Captions(captions).read()
    assert 8000 <= len({entry.image for entry in entries}) <= 8092
    write_lines(tmp_path / "few.txt", list(read_lines(captions))[:5000])
    result = uvr("index", "few.txt", "--language", "zh", "--out", "index", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for word, found in zip(
        "狗马", Retriever.load(tmp_path / "index").find(["狗", "马"]), strict=True
    ):
        assert found.topics == [word]
        assert set(found.images) <= {entry.image for entry in entries if word in entry.text}


def test_a_word_that_is_cut_inside_a_character_is_skipped(tmp_path):
    (tmp_path / "a.vec").write_bytes(b"3 2\na 1 0\n" + "größ".encode()[:-1] + b" 1 1\nb 0 1\n")
    assert read_vectors(tmp_path / "a.vec").words == ["a", "b"]


@pytest.mark.parametrize(
    ("language", "hypothesis", "reference"),
    [
        ("ja", "私は毎朝駅まで歩きます。", "私は毎朝学校まで歩きます。"),
        ("ko", "나는 매일 아침 역까지 걸어갑니다.", "나는 매일 아침 학교까지 걸어갑니다."),
    ],
)
def test_japanese_and_korean_get_sacrebleus_tokeniser(language, hypothesis, reference):
    expected = sacrebleu.BLEU(trg_lang=language).corpus_score([hypothesis], [[reference]]).score
    scores = standard_scores([hypothesis], [reference], lowercase=False, language=language)
    assert scores["bleu"] == pytest.approx(expected)
    assert "mecab" in scores["signature"]


def test_three_letter_codes_of_languages_without_spaces():
    assert all(map(is_unspaced, ["khm", "mya", "lao", "bod", "khm_Khmr"]))
    assert not any(map(is_unspaced, ["kor", "vie", "zh-Latn"]))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [("train.de", "train.en", "the sides look swapped"), ("train.en", "train.en", "the same text")],
)
def test_check_finds_swapped_and_identical_sides(project, source, target, message):
    sides = {"source": str(project.data / source), "target": str(project.data / target)}
    project.only_text().config["corpora"]["toy"]["train"] |= sides
    result = uvr("check", project.save(), cwd=project.folder)
    assert result.returncode == 1
    assert message in result.stderr


def test_check_lists_every_bad_photo_and_foreign_weights(project):
    first, second, third = sorted((project.data / "photos").iterdir())[:3]
    first.write_text("not a photo")
    heic(second)
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99), np.uint8)).save(third)
    third.write_bytes(third.read_bytes()[:4000])
    torch.save(torch.nn.Linear(2, 2).state_dict(), project.folder / "other.pth")
    project.config["resnet_weights"] = "other.pth"
    result = uvr("check", project.save(), cwd=project.folder)
    for phrase in (first.name, second.name, third.name, "other.pth: not weights for"):
        assert phrase in result.stderr


def as_windows_saves(lines):
    return ("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode()


def test_init_and_a_run_read_a_spreadsheet_as_they_read_clean_files(project):
    rows = list(zip(*(read_lines(project.data / f"train.{x}") for x in ("de", "en")), strict=True))
    table = [("Scenes", "", ""), ("", "", ""), ("Ziel", "Quelle", "Note"), *rows, ("", "", "")]
    save_workbook(project.folder / "a.xlsx", table)
    (project.folder / "a.csv").write_bytes(as_windows_saves(";".join(row) for row in table))
    columns = "--languages", "en", "de", "--columns", "Quelle", "Ziel"
    tokens = set()
    for name, options in {
        "clean": ("--source", "mine/train.en", "--target", "mine/train.de"),
        "excel": ("--file", "a.xlsx", *columns),
        "windows": ("--file", "a.csv", *columns),
    }.items():
        assert uvr("init", f"{name}.yaml", *options, cwd=project.folder).returncode == 0
        result = uvr("run", "tokenise", "--configfile", f"{name}.yaml", cwd=project.folder)
        assert result.returncode == 0, result.stderr
        (folder,) = project.folder.glob(f"results/{name}/work/tokenise/*-train-*")
        tokens.add(tuple((folder / x).read_text() for x in ("source.txt", "target.txt")))
    assert len(tokens) == 1


def test_score_and_index_read_windows_files_as_they_read_clean_ones(project):
    captions = zip(
        *(read_lines(project.data / f"captions.{x}") for x in ("images", "en")), strict=True
    )
    write_lines(project.data / "c.csv", ["image,caption", *map(",".join, captions)])
    outputs = []
    for out in ("clean", "windows"):
        score = uvr("score", "dev.de", "--ref", "test.de", cwd=project.data)
        assert uvr("index", "c.csv", "--out", out, cwd=project.data).returncode == 0
        found = uvr("retrieve", out, "--input", "captions.en", cwd=project.data)
        outputs.append((score.stdout, found.stdout.splitlines()[:20]))
        for name in ("test.de", "c.csv", "captions.en"):
            path = project.data / name
            path.write_bytes(as_windows_saves(list(read_lines(path))))
    assert outputs[0] == outputs[1]
    assert all(outputs[0])


def test_configs_in_two_folders_get_two_names(tmp_path):
    for folder in ("de", "fr"):
        assert uvr("init", f"{folder}/config.yaml", cwd=tmp_path).returncode == 0
    configs = [yaml.safe_load((tmp_path / x / "config.yaml").read_text()) for x in ("de", "fr")]
    assert [config["name"] for config in configs] == ["de", "fr"]
