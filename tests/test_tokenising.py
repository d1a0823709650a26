"""The default tokeniser gives back what it was given, and learns each language's letters."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uvr_nmt.evaluation.scores import standard_scores
from uvr_nmt.settings import Tokenising
from uvr_nmt.text import joiner
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.languages import lower, plain, upper
from uvr_nmt.text.sentence_pieces import SentencePieceVocabulary
from uvr_nmt.text.splitter import learn_abbreviations, moses_abbreviations, sentence_ends
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.util.reading import read_json, read_lines
from uvr_nmt.vision.topics import TfIdf

AWKWARD = [*"￭␢▁ '+@\xa0\u202f\u3000\x85\u0301\ufdd0", "␢2", "␛41;", "<unk>", "<0x41>", "@@", "a"]
LINES = st.lists(st.text() | st.sampled_from(AWKWARD)).map("".join)
VOCABULARIES = [
    BpeVocabulary.learn(Counter(("the cat ￭, a ￭␢2￭ " * 3).split()), 20),
    SentencePieceVocabulary.learn(["猫が好きです ￭。", "the cat"] * 9, set("猫が好きです。"), 40),
]


def tidy(line):
    return re.sub(r"[ \t-\r]+", " ", plain(line)).strip(" ")


def round_trip(line, tokeniser, vocabulary):
    return tokeniser.detokenise(vocabulary.decode(vocabulary.encode(tokeniser.tokenise(line))))


@given(
    LINES, st.sampled_from(["en", "zh"]), st.sampled_from(["", "+'", "]\\^-"]),
    st.sampled_from(VOCABULARIES),
)  # fmt: skip
def test_any_text_comes_back(line, language, letters, vocabulary):
    tokeniser = Tokeniser(language, Tokenising(letters=letters))
    assert round_trip(line, tokeniser, vocabulary) == tidy(line)


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("de", "Es sind 12\xa0500 km/h, geht's?"),
        ("fr", "Il dit «\xa0oui\u202f»\xa0!"),
        ("ca", "L'home d'aquí"),
        ("ru", "моло́ко"),
        ("ja", "猫\u3000です。"),
    ],
)
def test_what_moses_rewrites_is_kept(language, line):
    assert round_trip(line, Tokeniser(language, Tokenising()), VOCABULARIES[0]) == line


def test_every_line_of_the_real_corpora_comes_back(shared):
    paths = [*shared.glob("news/en-*/*.gz"), *shared.glob("wmt21-outputs/*.ref.*")]
    paths += shared.glob("low-resource/**/*.gz")
    assert len(paths) > 80
    # Subwords work on one token at a time, and so does the tokeniser on what lies between spaces.
    chunks = set()
    for path in paths:
        chunks.update(joiner.CHUNK.findall(plain("\n".join(read_lines(path)))))
    odd = [chunk for chunk in sorted(chunks) if not chunk.isalpha()]
    tokeniser = Tokeniser("hch", Tokenising(letters="+"))
    for start in range(0, len(odd), 100):
        line = " ".join(odd[start : start + 100])
        assert round_trip(line, tokeniser, VOCABULARIES[0]) == line


@pytest.mark.parametrize(
    ("path", "letters"),
    [
        ("low-resource/americasnlp/es-hch/train.hch.gz", "'+"),
        ("low-resource/americasnlp/es-bzd/train.bzd.gz", "'"),
        ("low-resource/americasnlp/es-hch/train.es.gz", ""),
        ("low-resource/mafand-en-sw/train.en.gz", ""),
        ("news/en-fr/newstest2013.fr.gz", ""),
    ],
)
def test_letters_are_learned_from_real_text(shared, path, letters):
    assert joiner.learn_letters(read_lines(shared / path)) == letters


def test_a_model_keeps_the_letters_of_its_corpus(project):
    project.edit("train.de", lambda lines: [line.replace("e", "+") for line in lines])
    project.only_text().config["training"]["max_updates"] = 1
    (job,) = project.run_here("train")
    languages = read_json(job.out / "model/model.json")["languages"]
    assert [languages[code]["tokenising"]["letters"] for code in ("en", "de")] == ["", "+"]
    assert "Schul+" in (job.out / "model/subwords/vocabulary.txt").read_text().split()


def test_turkish_capitals():
    assert Tokeniser("tr", Tokenising(lowercase=True)).tokenise("İzmir ILIK") == "izmir ılık"
    assert (lower("İzmir IS", "en"), upper("izmir ılık", "tr")) == ("izmir is", "İZMİR ILIK")
    right, reference = "izmir bugün ılık ve ışıklı", "İzmir bugün ILIK ve Işıklı"
    scores = standard_scores([right], [reference], lowercase=True, language="tr")
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((100, 100))


def test_a_clitic_hides_no_topic():
    tfidf = TfIdf.fit(["l'homme et le chien", "un homme"], frozenset(["l", "d", "et", "le", "un"]))
    assert dict(zip(tfidf.words, tfidf.df, strict=True)) == {"chien": 1, "homme": 2}
    assert tfidf.known("d'homme") == {tfidf.ids["homme"]}


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "A man rides.| A woman reads!| Does she?| Yes."),
        ("en", "Dr. Smith ran 3.5 km in the U.S. Open, e.g. No. 5 did.| J. K. Rowling won."),
        ("en", '"Stop!" he said.| "Why?"| (Nobody knew.)| 20 left.'),
        ("en", "a man rides.| dr. smith reads."),
        ("en", "DR. SMITH RIDES.| HE READS."),
        ("en", "It costs approx. five dollars... or so."),
        ("de", "Am 3. Mai kam z.B. Prof. Weiß.| Er blieb."),
        ("fr", "« Oui. »| Il part\xa0!| M. Dupont reste."),
        ("es", "Llegó.| ¿Y tú?| ¡Ven!"),
        ("ru", "Он пришёл.| Она ушла."),
        ("zh", "他来了。|「好！」|她有3.5元。"),
        ("hi", "वह आया।| वह गई।"),
        ("ar", "هل أتى؟| نعم.| ذهب."),
        ("am", "መጣ።|ሄደች።"),
    ],
)
def test_sentences_end_where_a_reader_would_say(language, marked):
    line = marked.replace("|", "")
    ends = list(sentence_ends(line, moses_abbreviations(language)))
    assert "|".join(line[a:b] for a, b in zip([0, *ends], [*ends, None], strict=True)) == marked


def test_abbreviations_are_learned_from_the_text():
    lines = ["Bw. Juma alifika leo.", "Leo Bw. Ali anasoma.", "Nilimwona Bw. Musa leo. Alicheka."]
    assert learn_abbreviations(lines) == {"Bw"}
