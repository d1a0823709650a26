"""The WMT presets from download to scores, on small archives of the real layout."""

import gzip
import io
import tarfile
from xml.sax.saxutils import escape

import pytest
import sacrebleu

from support import read_tsv, resolve
from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.settings import shape_of
from uvr_nmt.util.reading import read_json, read_lines, sha256

SETS = ("newstest2014-deen", "newstest2014-fren", "newsdev2016-roen", "newstest2016-roen")
LAYOUT = {
    "training-parallel-ep-v8.tgz": ["training-parallel-ep-v8/europarl-v8.ro-en.*"],
    "training-parallel-europarl-v7.tgz": [
        "training/europarl-v7.de-en.*",
        "training/europarl-v7.fr-en.*",
    ],
    "training-parallel-commoncrawl.tgz": ["./commoncrawl.de-en.*", "./commoncrawl.fr-en.*"],
    "training-parallel-nc-v9.tgz": [f"training/news-commentary-v9.{x}-en.*" for x in ("de", "fr")],
    "training-parallel-un.tgz": ["un/undoc.2000.fr-en.*"],
    "training-giga-fren.tar": ["giga-fren.release2.fixed.*.gz"],
    "dev.tgz": ["dev/newstest2012.*", "dev/newstest2013.*"]
    + [f"dev/{name}-{kind}.*.sgm" for name in SETS for kind in ("src", "ref")],
}


@pytest.fixture
def wmt(project, served):
    folder, url = served
    english, other = (
        list(read_lines(project.data / f"train.{code}"))[:40] for code in ("en", "de")
    )
    other = [line.replace("t", "ț").replace("a", "ă") for line in other]
    for name, patterns in LAYOUT.items():
        with tarfile.open(folder / name, "w:gz" if name.endswith("tgz") else "w") as archive:
            for member, code in (
                (p.replace("*", x), x) for p in patterns for x in ("en", "de", "fr", "ro")
            ):
                lines = english if code == "en" else other
                if member.endswith(".sgm"):
                    lines = [lines[0].replace("ă", "â"), *lines[1:]]  # which no model will guess
                    lines = [
                        "<doc>",
                        *(f'<seg id="{i}">{x}</seg>' for i, x in enumerate(lines[:10])),
                        "</doc>",
                    ]
                data = "".join(f"{line}\n" for line in lines).encode()
                data = gzip.compress(data) if member.endswith(".gz") else data
                entry = tarfile.TarInfo(member)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    unit = '<tu><tuv xml:lang="ro"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    units = "".join(unit.format(escape(b), escape(a)) for a, b in zip(english, other, strict=True))
    (folder / "en-ro.tmx.gz").write_bytes(
        gzip.compress(f"<tmx><body>{units}</body></tmx>".encode())
    )
    del project.config["corpora"], project.config["experiments"]
    project.config |= {"mirror": url, "checksums": {p.name: sha256(p) for p in folder.iterdir()}}
    project.config["training"] |= {"accumulate": 1, "warmup": 20, "learning_rate": 0.01}
    return project


def test_en_ro_needs_no_network_after_download_and_is_scored_both_ways(wmt, served):
    wmt.config |= {
        "extends": "wmt16-en-ro",
        "experiments": [{"corpus": "wmt16-en-ro", "systems": ["vr"]}],
    }
    result = wmt.run("download")
    assert result.returncode == 0, result.stdout
    assert {path.name for path in (wmt.results / "work").iterdir()} == {"resnet"}
    for archive in served[0].iterdir():
        archive.unlink()
    result = wmt.run(HF_HUB_OFFLINE="1")
    assert result.returncode == 0, result.stdout
    assert read_json(next(wmt.results.glob("work/tokenise/*train*/counts.json")))["kept"] == 80

    ours = list(read_lines(next(wmt.results.glob("translations/*/vr/seed1/newstest2016.txt"))))
    references = list(read_sentences(next(wmt.folder.glob("cache/*/*/dev/newstest2016*ro.sgm"))))
    expected = {}
    for name, table in (
        ("newstest2016", {}),
        ("newstest2016-no-diacritics", str.maketrans("țăâ", "taa")),
    ):
        a, b = ([line.translate(table) for line in lines] for lines in (ours, references))
        expected[name] = f"{sacrebleu.corpus_chrf(a, [b]).score:.2f}"
    assert len(set(expected.values())) == 2
    assert {
        row["test_set"]: row["chrf"] for row in read_tsv(wmt.results / "scores.tsv")
    } == expected


@pytest.mark.parametrize(
    ("preset", "pairs"),
    [("wmt14-en-de", [120, 40, 10]), ("wmt14-en-fr", [200, 80, 10])],
)
def test_wmt14_reads_every_part(wmt, preset, pairs):
    wmt.config["extends"] = preset
    jobs = wmt.run_here("tokenise")
    assert (
        sorted((read_json(job.out / "counts.json")["kept"] for job in jobs), reverse=True) == pairs
    )


@pytest.mark.parametrize(("preset", "dropout"), [("wmt16-en-ro", 0.3), ("wmt14-en-fr", 0.1)])
def test_the_presets_have_the_papers_settings(preset, dropout):
    (recipes,) = resolve({"name": "x", "extends": preset}).recipes
    assert [shape_of(r.model)["width"] for r in recipes.values()] == [512, 512, 1024, 1024]
    big = recipes["vr_big"]
    assert (shape_of(big.model)["dropout"], big.model.norm, big.bpe.merges) == (
        dropout,
        "post",
        40_000,
    )
    assert big.training.batch_tokens * big.training.accumulate == 4 * 4096


def test_real_sgml_gives_the_published_text(shared):
    for sgml, text in (("src.en", "en"), ("ref.de", "de")):
        ours = read_sentences(shared / f"news/sgm/newstest2015-ende-{sgml}.sgm")
        theirs = read_lines(shared / f"news/en-de/newstest2015-ende.{text}.gz")
        assert list(ours) == [" ".join(line.split()) for line in theirs]
