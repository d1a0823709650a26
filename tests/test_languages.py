"""Languages with marks inside their words, and those written without spaces."""

import random

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from uvr_nmt import Retriever, Translator
from uvr_nmt.settings import Tokenising
from uvr_nmt.text.sentence_pieces import SentencePieceVocabulary
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines

LINES = st.lists(
    st.text() | st.sampled_from(["￭", "␢0", "▁", "␛41;", "<unk>", "<0x41>", " ", "'"])
).map("".join)
PIECES = SentencePieceVocabulary.learn(
    ["猫が好きです。", "the cat <unk>"] * 9, set("猫が好きです。"), 40
)


@pytest.mark.parametrize(
    ("language", "line", "tokens"),
    [
        ("sw", "Ng'ombe wanakula, (nyasi 2.5)!", "Ng'ombe wanakula ￭, (￭ nyasi 2.5 ￭) ￭!"),
        ("hi", "वह किताब पढ़ रहा है।", "वह किताब पढ़ रहा है ￭।"),
        ("ta", "நான் தமிழ் பேசுகிறேன்.", "நான் தமிழ் பேசுகிறேன் ￭."),
        ("fa", "می\u200cخواهم؟", "می\u200cخواهم ￭؟"),
    ],
)
def test_words_stay_whole_and_lines_come_back(language, line, tokens):
    tokeniser = Tokeniser(language, Tokenising())
    assert tokeniser.tokenise(line) == tokens
    assert tokeniser.detokenise(tokens) == line


@given(LINES)
def test_sentencepiece_loses_nothing(line):
    assert PIECES.decode(PIECES.encode(line)) == " ".join(line.split())


@pytest.mark.parametrize(
    ("source", "target", "tokeniser"), [("ja", "zh", "zh"), ("zh", "ja", "ja-mecab")]
)
def test_a_pair_without_spaces_trains_retrieves_and_scores(project, source, target, tokeniser):
    codes = {}

    def unspaced(lines):
        def spell(word):
            return codes.setdefault(
                word, "".join(chr(0x4E00 + rng.randrange(900)) for _ in range(2))
            )

        return ["".join(map(spell, line.rstrip(".").split())) + "。" for line in lines]

    rng = random.Random(0)
    for path in [*project.data.glob("*.en"), *project.data.glob("*.de")]:
        write_lines(path, unspaced(list(read_lines(path))))
    project.config["corpora"]["toy"] |= {"source": source, "target": target}
    project.config["experiments"] = [{"corpus": "toy", "systems": ["text"]}]
    project.config["training"] |= {"max_updates": 400, "validate_every": 400}
    project.config["bpe"]["merges"] = 20
    (job,) = project.run_here("score")
    lines, references = (list(read_lines(project.data / f"test.{x}")) for x in ("en", "de"))
    (model,) = project.results.glob("work/train/*/model")
    ours = Translator.load(model, precision="fp32").translate(lines, beam=3)
    expected = sacrebleu.corpus_bleu(ours, [references], tokenize=tokeniser).score
    assert read_json(job.out / "score.json")["bleu"] == pytest.approx(expected)
    assert expected > 20
    assert " " not in "".join(ours)

    project.config["experiments"][0]["systems"] = ["vr"]
    (table,) = project.run_here("lookup_table")
    (found,) = Retriever.load(table.out).find(unspaced(["red circle"]))
    assert "red-circle" in found.images[0]
