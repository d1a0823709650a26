"""Training on a sample, and scoring the sentences that only the captions could explain."""

import pandas as pd
import pytest
import sacrebleu

from support import read_tsv
from uvr_nmt import UserError
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines


def lines(path):
    return list(read_lines(path))


def test_each_seed_draws_its_own_whole_pairs_and_learns_subwords_from_them(project):
    project.edit("train.en", lambda text: [f"{x} {chr(0x4E00 + i)}" for i, x in enumerate(text)])
    project.only_text().config["sample"] = 30
    project.config["experiments"][0]["seeds"] = [1, 2]

    def pairs(folder):
        files = (folder / name for name in ("source.txt", "target.txt", "photos.txt"))
        return set(zip(*map(read_lines, files), strict=True))

    drawn = []
    for bpe in project.run_here("bpe"):
        drawn.append(pairs(bpe.texts[0].parent))
        marks = {x for x in (bpe.out / "vocabulary.txt").read_text() if "一" <= x <= "鿿"}
        assert marks == {source[-1] for source, _, _ in drawn[-1]}
    whole = pairs(next(project.results.glob("work/tokenise/*train*")))
    assert [len(sample & whole) for sample in drawn] == [30, 30]
    assert len(drawn[0] & drawn[1]) < 15

    project.config["sample"] = 241
    with pytest.raises(UserError, match="`sample` is 241, but the corpus has only 240"):
        project.run_here("sample")


def test_new_topics_are_in_the_table_but_not_in_training(project):
    more = project.data / "more.en"
    write_lines(more, ["The quokka is here."] * len(lines(project.data / "captions.en")))
    project.config["images"]["more_captions"] = str(more)
    project.edit("test.en", lambda _: ["The quokka runs.", "The wombat runs.", "The child."] * 4)
    project.config |= {"sample": 200, "experiments": [{"corpus": "toy", "probes": "new_topics"}]}
    project.config["training"]["max_updates"] = 30
    project.run_here("scores")
    project.run_here("report")

    (found,) = project.results.glob("work/new_topics/*/rows.json")
    assert read_json(found) == [0, 3, 6, 9]
    table = pd.read_parquet(next(project.results.glob("work/lookup_table/*/lookup_table.parquet")))
    assert not set(table.image) & set(lines(project.data / "train.images"))
    text = lines(next(project.results.glob("work/translate/*text*/hypotheses.txt")))
    expected = sacrebleu.corpus_chrf(text[::3], [lines(project.data / "test.de")[::3]]).score
    part = [r for r in read_tsv(project.results / "tables/scores-toy.tsv") if "+" in r["test_set"]]
    assert [(row["sentences"], row["against"]) for row in part] == [("4", ""), ("4", "text")]
    assert float(part[0]["chrf"]) == pytest.approx(expected, rel=1e-5)
