"""Files as users save them give the clean file's result, or a message."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import unicodedata
import zlib
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from uvr_nmt.corpora.captions import Captions
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import plain
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines
from uvr_nmt.vision.folder import find_photos
from uvr_nmt.vision.photos import load_pixels

PAIRS = [
    ('He said "no", twice; then left.', "Er sagte „nein“, und ging für immer."),
    ("NA", "null"),
    ('"Unclosed & <b>', "0012"),
    ("a\x85b", "c\u2028d"),
]


def delimited(rows, separator, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def tmx(pairs):
    variant = '<tuv xml:lang="{}"><seg><ph>{{\\b}}</ph>{}</seg></tuv>'
    units = (variant.format("de-DE", escape(b)) + variant.format("EN", escape(a)) for a, b in pairs)
    return (
        "<tmx><body><tu>"
        + "</tu>\n<tu>".join([*units, variant.format("fr", "x")])
        + "</tu></body></tmx>"
    )


TABLES = {
    "bare.tsv": "".join(f"{a}\t{b}\n" for a, b in PAIRS),
    "header.tsv": "id\t DE\tEn\n" + "".join(f"1\t{b}\t{a}\n" for a, b in PAIRS),
    "comma.csv": delimited([("source", "target"), *PAIRS], ","),
    "bare.csv": delimited(PAIRS, ","),
    "titled.CSV": "My corpus\n\n"
    + delimited([("EN", "DE", ""), *PAIRS], ";", quoting=csv.QUOTE_ALL),
    "flat.jsonl": "".join(json.dumps({"de": b, "en": a}) + "\n" for a, b in PAIRS),
    "nested.jsonl": "".join(
        json.dumps({"translation": {"en": a, "de": b}}) + "\n" for a, b in PAIRS
    ),
    "memory.tmx": tmx(PAIRS),
}
SAVINGS = {
    "": str.encode,
    " windows": lambda text: (
        "\ufeff" + text.replace("\r\n", "\n").replace("\n", "\r\n") + "\r\n\r\n"
    ).encode(),
    " décomposé 日本": lambda text: unicodedata.normalize("NFD", text).encode(),
}
PACKINGS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def text_of(source=(), target=(), file=(), columns=None, **more):
    return ParallelText(("en", "de"), list(source), list(target), list(file), columns, None, **more)


def read(text):
    return [tuple(" ".join(plain(x).split()) for x in (p.source, *p.targets)) for p in text.pairs()]


EXPECTED = [tuple(" ".join(x.split()) for x in pair) for pair in PAIRS]


@pytest.mark.parametrize("name", TABLES)
def test_every_format_gives_the_same_pairs(tmp_path, name):
    for saving, encode in SAVINGS.items():
        for suffix, pack in PACKINGS.items():
            path = tmp_path / f"my{saving} {name}{suffix}"
            path.write_bytes(pack(encode(TABLES[name])))
            assert read(text_of(file=[path])) == EXPECTED, path


def test_parquet_and_several_files(tmp_path):
    pd.DataFrame(PAIRS, columns=["English", "German"]).to_parquet(tmp_path / "a.parquet")
    for side, name in enumerate(("en", "de")):
        write_lines(tmp_path / name, (pair[side] for pair in PAIRS))
    sides = [tmp_path / "en"] * 2, [tmp_path / "de"] * 2
    assert read(text_of(*sides, [tmp_path / "a.parquet"], ("english", "German"))) == EXPECTED * 3


@given(
    st.lists(
        st.tuples(*[st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))] * 2),
        min_size=1,
        max_size=6,
    )
)
def test_no_character_shifts_a_column(tmp_path_factory, rows):
    rows = [(f"a{a}z", f"b{b}y") for a, b in rows]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(delimited([("en", "de"), *rows], ",").encode())
    assert read(text_of(file=[path])) == [
        tuple(" ".join(plain(x).split()) for x in r) for r in rows
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"en,de\na,b\nc,d,e\n", "line 3: has 3 columns, not 2"),
        ("a.csv", b'en,de\n"a,b\nc,d\n', "line 2: its quotation marks"),
        ("a.tsv", b"a b\tc d\nonly one\n", "line 2: has 1 columns"),
        ("a.csv", b"French,English\nle chien,the dog\n", "line 1: needs a column called `en`"),
        ("a.tsv", b"a b\tc d\ncaf\xe9\tx\n", "line 2: not UTF-8"),
        ("a.tsv", "a b\tc d\n".encode("utf-16-le"), "line 1: not UTF-8"),
        ("a.tsv", b"a b\tc d\re\tf\r", "CR alone"),
        ("a.jsonl", b'{"en": "a", "de": "b"}\n{"en": "a"}\n', "line 2: needs a column"),
        ("a.tmx", b"<tmx><body><tu>", "cannot be read.*line 1"),
        ("a.tmx", tmx(PAIRS).replace("de-DE", "nl").encode(), "Its languages are: en, fr, nl"),
        ("a.parquet", b"PAR1", "cannot be read"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(text_of(file=[tmp_path / name]))


def test_a_held_out_dev_set_is_a_sample_with_no_twin_in_training(tmp_path):
    write_lines(
        tmp_path / "a.tsv",
        (f"{word} {n}\tSatz {n}" for n in range(400) for word in ("line", "Line")),
    )
    train, dev = (read(text_of(file=[tmp_path / "a.tsv"], part=part)) for part in ("train", "dev"))
    assert (len(train), len(dev)) == (760, 40)
    assert not {target for _, target in train} & {target for _, target in dev}
    assert 100 < np.mean([int(source.split()[1]) for source, _ in dev]) < 300


def test_several_references_are_all_used(project):
    project.only_text().config["training"]["max_updates"] = 60
    write_lines(
        project.data / "other.de",
        (x.replace("Das", "Dies") for x in list(read_lines(project.data / "dev.de"))),
    )
    references = [project.data / "other.de", project.data / "test.de"]
    project.config["corpora"]["toy"]["tests"]["held_out"]["target"] = list(map(str, references))
    (job,) = project.run_here("score")
    ours = list(read_lines(job.hypotheses))
    expected = sacrebleu.corpus_bleu(ours, [list(read_lines(path)) for path in references])
    score = read_json(job.out / "score.json")
    assert score["bleu"] == pytest.approx(expected.score)
    assert score["signature"].startswith("nrefs:2")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Caption;Image\nNA;0012\nnull;0012\n"),
        ("a.txt", "image,caption\n0012,NA\n0012,null\n"),
        ("a.token", "0012#0\tNA\n0012#1\tnull\n"),
        ("results.csv", "image_name| comment_number| comment\n0012| 0| NA\n0012| 1| null\n"),
        ("a.jsonl", '{"image": "0012", "captions": ["NA", "null"]}\n'),
    ],
)
def test_captions_and_names_stay_text(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert [c[:2] for c in Captions(tmp_path / name).read()] == [("0012", "NA"), ("0012", "null")]


def test_the_publishers_own_caption_files(shared):
    folder = shared / "caption-formats"
    assert len({c.image for c in Captions(folder / "Flickr8k.token.txt.gz").read()}) == 8092
    coco = read_json(folder / "captions_val2017.json")
    assert len(Captions(folder / "captions_val2017.json").read()) == len(coco["annotations"])
    flickr = Captions(folder / "results.excerpt.csv").read()
    assert len(flickr) == len(list(read_lines(folder / "results.excerpt.csv"))) - 1
    assert all(c.image.endswith(".jpg") and c.text[0] not in "01234|" for c in flickr[:50])


def test_photos_are_found_in_subfolders_and_in_any_case(tmp_path):
    for name in ("a/0012.JPG", "a/twin.png", "b/twin.png", "cafe\u0301.webp"):
        write_lines(tmp_path / name, [])
    names = ["0012", "0012.jpg", "b/twin.png", "café.webp", "12"]
    assert list(find_photos(tmp_path, names).values()) == [
        "a/0012.JPG",
        "a/0012.JPG",
        "b/twin.png",
        "cafe\u0301.webp",
    ]
    with pytest.raises(UserError, match=r"could be a/twin\.png or b/twin\.png"):
        find_photos(tmp_path, ["twin.png"])


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.JPG"), ("RGB", "a.webp"), ("P", "a.png")])
def test_colours_survive_each_kind_of_photo(tmp_path, mode, name):
    Image.new("RGB", (300, 280), (204, 51, 102)).convert(mode).save(tmp_path / name)
    assert np.abs(load_pixels(tmp_path / name) - np.array([204, 51, 102])).max() <= 3


def test_collections_are_joined_and_each_photo_keeps_its_features(project):
    names = sorted(set(read_lines(project.data / "captions.images")))
    project.config["images"] = []
    for number, word in enumerate(("zebra", "walrus")):
        write_lines(
            project.data / f"{word}.csv",
            ["image,caption", f"{names[0]},A {word}", f"{word}.png,A {word}"],
        )
        np.save(project.data / f"{word}.npy", np.full((2, 3), [[10 * number], [10 * number + 1]]))
        files = {"captions": f"{word}.csv", "features": f"{word}.npy"}
        project.config["images"].append(
            {key: str(project.data / name) for key, name in files.items()}
        )
    project.edit("dev.en", lambda lines: ["The walrus", *lines[1:]])
    _, dev = project.run_here("retrieve")
    (features,) = project.run_here("join_features")
    assert np.load(features.out / "features.npy")[
        np.load(dev.out / "images.npy")[0, :2], 0
    ].tolist() == [10, 11]


def endless_line(path):
    with path.open("wb") as file:
        file.truncate(4 << 30)
        file.write(b"text")


def bomb(path):
    path.write_bytes(gzip.compress(b"a\n" * (8 << 20)) * 256)


def huge_png(path):
    Image.new("1", (1, 1)).save(path, "PNG")
    data = bytearray(path.read_bytes())
    data[16:24] = (9000).to_bytes(4) * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    path.write_bytes(data)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize(
    ("name", "make", "call", "message"),
    [
        ("a.txt", endless_line, "util.reading.count_lines", "line 1: longer than the limit"),
        ("a.json", endless_line, "util.reading.read_json", "larger than the limit"),
        ("a.gz", bomb, "util.reading.count_lines", "more than 200 times its size"),
        ("a.png", huge_png, "vision.photos.load_pixels", "limit of 80,000,000 pixels"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, name, make, call, message):
    make(tmp_path / name)
    script = (
        f"import resource, pathlib, uvr_nmt.{call.rpartition('.')[0]}\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))\n"
        f"uvr_nmt.{call}(pathlib.Path('{name}'))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"UserError: {name}" in result.stderr
    assert message in result.stderr
