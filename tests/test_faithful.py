"""Nothing is dropped, invented or rewritten: with a model taught to carry spans, or any other."""

import re
import shutil
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import RELEASED, Project, uvr
from uvr_nmt import Translator, UserError
from uvr_nmt.corpora import demo
from uvr_nmt.decoding.loops import RepeatLimits
from uvr_nmt.settings import Decoding, Tokenising
from uvr_nmt.text.profile import SourceProfile
from uvr_nmt.text.special import EOS, PLACEHOLDERS, TAG
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.translation.characters import without_invisibles
from uvr_nmt.translation.preparing import Preparer, Sentence, StandIns
from uvr_nmt.translation.restoring import restore
from uvr_nmt.translation.spans import protect_markup
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines

FIRST, SECOND = (
    "The child sees the red circle at school.",
    "My sister finds the blue cross by the river.",
)
TAGS = ["<b>", "</b>", '<a href="x.html?a=1">', "<br/>", "{\\an8}", "&nbsp;", "%s", "%5.2f", "{}"]
WORDS = [
    "https://example.com/a_(b)?c=1&d=2", "www.example.org", "anna.k+x@example.co.uk", "10:45",
    "{name}", "{{ user }}", "%(count)d", "%1$s", "`ls -la. Then`", "config.yaml", "/usr/bin/env",
    "@anna", "snake_case", "$HOME",
]  # fmt: skip
NUMBERS = ["4721", "3.5", "12,500", "90210", "1999"]
PLAIN = ["the", "child", "sees", "Red", "circle.", "THE", "river,", "東京", "😀", "“", "Gonzalez"]


@pytest.fixture(scope="module")
def taught(tmp_path_factory, resnet_weights):
    demo.generate(scenes := tmp_path_factory.mktemp("scenes"), 2000, test_pairs=12, drawings=2)
    project = Project(tmp_path_factory.mktemp("taught"), scenes, resnet_weights).only_text()
    project.config["bpe"]["merges"] = 400
    project.config["model"] |= {"layers": 2, "width": 48, "dropout": 0}
    project.config["training"] |= {
        "max_epochs": None,
        "max_updates": 700,
        "validate_every": 700,
        "placeholders": 0.5,
    }
    (job,) = project.run_here("train")
    return job.out / "model"


@pytest.fixture(scope="module")
def translators(taught):
    """By name: the taught model, two that were released, and one with random weights."""
    found = {
        "taught": Translator.load(taught, precision="fp32"),
        "released": Translator.load(RELEASED / "vr", precision="fp32"),
        "whole words": Translator.load(RELEASED / "unsupervised", precision="fp32", to="qaa"),
        "untrained": Translator.load(taught, precision="fp32"),
    }
    torch.manual_seed(0)
    for parameter in found["untrained"].models[0].model.parameters():
        parameter.normal_(std=0.5)
    return found


@pytest.fixture(params=["taught", "released"])
def translate(request, translators):
    return lambda line, **options: translators[request.param].translate([line], **options)[0]


@pytest.mark.parametrize("system", ["text", "vr", "unsupervised"])
def test_released_models_translate_as_they_did(system):
    rows = [line.split("\t") for line in read_lines(RELEASED / f"{system}.tsv")]
    to = "qaa" if system == "unsupervised" else None
    translator = Translator.load(RELEASED / system, precision="fp32", to=to)
    plain = translator.search([source for source, _ in rows], None, Decoding(safeguards=False))
    assert [best.text for (best,) in plain] == [translation for _, translation in rows]


def test_each_sentence_of_a_line_is_translated(translate):
    first, second = translate(FIRST), translate(SECOND)
    assert first != second
    assert translate(f"{FIRST}  {SECOND} {FIRST}") == f"{first} {second} {first}"
    assert translate(f"<p>{FIRST}</p><p>{SECOND}</p>") == f"<p>{first}</p><p>{second}</p>"
    assert translate(f"- <i>{FIRST}</i> 😀") == f"- <i>{first}</i> 😀"


@pytest.mark.parametrize(
    "line",
    ["1", ".", "  42\t7 ", "00:00:01,000 --> 00:00:04,000", "00:01.000 --> 00:04.000 align:start",
     "♪ ♪", "https://example.com", "<br>", "%d / %s", "", "12\xa0500 €"],
)  # fmt: skip
def test_a_line_with_no_words_is_unchanged(translate, line):
    assert translate(line) == line


def test_capitals_give_the_ordinary_translation_in_capitals(translate):
    assert translate(FIRST.upper()) == translate(FIRST).upper()
    assert translate(FIRST.title()) == translate(FIRST)
    assert translate(f"<b>{FIRST.upper()}</b>") == f"<b>{translate(FIRST).upper()}</b>"


def test_invisible_and_look_alike_characters_change_nothing(translate):
    odd = "\ufeffMy sis\xadter ﬁnds\xa0the blue\u200e cr\u200boss by the ri\u200dｖer."
    assert translate(odd) == translate(SECOND)
    assert without_invisibles("T\u2011shirt") == "T-shirt"


@pytest.mark.parametrize("word", ["می\u200cخواهم", "ශ්\u200dරී", "👩\u200d🔬", "ខ្ញុំ\u200bទៅ"])
def test_joiners_that_a_script_needs_stay(word):
    assert without_invisibles(word) == word


@pytest.mark.parametrize("span", WORDS + TAGS)
def test_a_span_is_found_whole_and_without_the_punctuation_around_it(span):
    assert [found.text for found in protect_markup(f"See ({span}), or {span}.", True).spans] == [
        span
    ] * 2


@pytest.mark.parametrize(
    "line", ["It is 50% sure, and 3 < 4 > 2.", "He said: no, e.g. and/or km/h.", "A #5 for $20."]
)
def test_ordinary_text_has_no_span(line):
    assert protect_markup(line, True).spans == []


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.sampled_from(PLAIN * 2 + TAGS + WORDS + NUMBERS), max_size=14), max_size=4
    ),
    st.sampled_from(["taught", "released", "whole words", "untrained"]),
    st.sampled_from([1, 3]),
)
def test_protected_spans_survive_any_model(translators, lines, model, beam):
    outputs = translators[model].translate(list(map(" ".join, lines)), beam=beam)
    for parts, output in zip(lines, outputs, strict=True):
        for span in set(parts) & {*WORDS, *NUMBERS, "東京", "😀"}:
            assert output.count(span) >= parts.count(span)
        tags = re.findall("|".join(map(re.escape, TAGS)), output)
        assert tags == [part for part in parts if part in TAGS]
        assert not set(output) & {*PLACEHOLDERS, TAG}


@pytest.mark.parametrize(
    ("source", "expected"),
    [("<b>circle</b>", "<b>Kreis</b>"), *((x, x) for x in ("{shape}", "4721", "Maria Gonzalez"))],
)
def test_a_taught_model_puts_each_span_in_its_place(translators, source, expected):
    (found,) = translators["taught"].translate([f"The child sees the red {source} at school."])
    assert re.fullmatch(rf"Das Kind sieht \w+ roten? {re.escape(expected)} in der Schule\.", found)


def prepared(line, language="en", copies_names=True):
    tokeniser = Tokeniser(language, Tokenising())
    text = ["The man and the woman walk to Germany , A dog walks with Mark in a park Hund Leine"]
    profile = SourceProfile.learn(tokeniser, text, ["x"], paired=True)
    characters = "".join(map(chr, range(0x250))) + "￭"
    profile = replace(profile, characters=characters, copies_names=copies_names)
    (sentence,) = Preparer(tokeniser, profile, StandIns(tuple(PLACEHOLDERS), TAG)).sentences(line)
    return sentence


@pytest.mark.parametrize(
    ("language", "line", "names"),
    [
        ("en", "Maria Gonzalez and John Smith walk.", ["Maria Gonzalez", "John Smith"]),
        ("en", "Maria walks to Germany with Jean-Luc O'Brien.", ["Maria", "Jean-Luc O'Brien"]),
        ("en", "Walkers walk with Mr. Park's iPhone.", ["Mr. Park", "iPhone"]),
        ("en", "The man walks in a T-shirt.", []),
        ("de", "die Hundeleine von Maria", ["Maria"]),
    ],
)
def test_names_are_the_capitalised_words_that_training_did_not_translate(language, line, names):
    assert [span.text for span in prepared(line, language).spans] == names
    assert prepared(line, language, copies_names=False).spans == []


def test_a_number_keeps_its_decimal_point():
    assert [span.text for span in prepared("The man walks 3.5 or 12 500.").spans] == [
        "3.5",
        "12 500",
    ]
    left_to_the_model = Sentence("He has 3.5 of 12,500")
    assert restore("Er hat 35 von 12500", left_to_the_model, ("en", "de")) == "Er hat 3.5 von 12500"
    assert (
        restore("Er hat 3,5 von 12.500", left_to_the_model, ("en", "de")) == "Er hat 3,5 von 12.500"
    )


@pytest.mark.parametrize(("ending", "sentences"), [("", 2), (".", 1)])
def test_a_sentence_may_end_with_no_mark_if_those_of_training_do(ending, sentences):
    tokeniser = Tokeniser("en", Tokenising())
    text = [f"The dog runs to see Anna in a park{ending}", "Anna sees the dog."] * 20
    profile = SourceProfile.learn(tokeniser, list(map(tokeniser.tokenise, text)), text, paired=True)
    line = "The dog runs in a park The dog runs to see Anna in a park."
    assert len(Preparer(tokeniser, profile, StandIns()).sentences(line)) == sentences


def test_the_profile_follows_the_training_text():
    def learn(source, target):
        tokeniser = Tokeniser("en", Tokenising())
        return SourceProfile.learn(tokeniser, [tokeniser.tokenise(source)], [target], paired=True)

    one, two = (
        learn("Anna loves Rome.", "Anna liebt Rom"),
        learn("She came. He left.", "Она пришла"),
    )
    assert (one.splits_sentences, one.copies_names, list(one.words)) == (
        True,
        True,
        ["loves", "Rome"],
    )
    assert (two.splits_sentences, two.copies_names) == (False, False)


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("a 3.5 or 12,500 b", "x 3,5 y 12 500 z", None),
        ("2 dogs at 5 pm", "zwei Hunde um 17 Uhr", None),
        ("on 12/25/2020", "am 25.12.2020", None),
        ("the 21st", "der ٢١", None),
        ("the 21st runner", "der 2. Läufer", "der 21. Läufer"),
        ("a 47.21 b 88.5 c", "x 88,5 y 40 z", "x 88,5 y 47.21 z"),
        ("it costs 47.21.", "es kostet.", "es kostet 47.21."),
    ],
)
def test_a_number_may_change_its_form_but_not_its_digits(source, written, expected):
    sentence = replace(prepared("x"), text=source)
    assert restore(written, sentence, ("en", "de")) == (expected or written)


def test_spans_take_the_spacing_of_the_target_language():
    sentence = prepared("a <b>dog</b> at www.a.org now")
    written = f"一只 {TAG} 狗 {TAG} 在 {PLACEHOLDERS[0]} 上"
    assert restore(written, sentence, ("en", "zh")) == "一只<b>狗</b>在www.a.org上"


def test_a_glossary_gives_each_term_its_translation(translators, taught, tmp_path):
    terms = {"circle": "Ring", "red cross": "Rotkreuz", "River": "Strom"}
    lines = [FIRST, FIRST.upper(), "Red cross", "The child hides the cross by the river."]
    outputs = translators["taught"].translate(lines, glossary=terms)
    assert re.fullmatch(r"Das Kind sieht \w+ roten? Ring in der Schule\.", expected := outputs[0])
    assert outputs[1:3] == [expected.upper(), "Rotkreuz"]
    assert "Strom" not in outputs[3]
    assert "Ring" in translators["released"].translate([FIRST], glossary=terms)[0]

    (tmp_path / "terms.tsv").write_bytes("\ufeffcircle\tRing\r\nRiver\tStrom\r\n".encode())
    options = "--glossary", tmp_path / "terms.tsv", "--precision", "fp32"
    assert uvr("translate", taught, *options, stdin=FIRST).stdout == f"{expected}\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a b\tc\nd\t\n", "line 2: needs"),
        ("a b\tc\na b\td\n", "line 2: `a b` has"),
    ],
)
def test_a_bad_glossary_is_named(translators, tmp_path, content, message):
    (tmp_path / "terms.tsv").write_text(content)
    with pytest.raises(UserError, match=f"terms.tsv.*{message}"):
        translators["taught"].translate([FIRST], glossary=tmp_path / "terms.tsv")


def test_a_model_that_loops_is_stopped_unless_its_source_repeats(translators):
    translator = translators["untrained"]

    def longest_run(line, safeguards):
        ((best,),) = translator.search([line], None, Decoding(beam=1, safeguards=safeguards))
        return RepeatLimits.of(translator.vocabularies.target.encode(best.tokens)).in_a_row

    assert longest_run(FIRST, safeguards=False) > 6
    assert longest_run(FIRST, safeguards=True) <= 3
    assert RepeatLimits.of([4, 5, 4, 5, 4, 5, 4, EOS]).in_a_row == 4
    assert longest_run("The red red red red red red circle.", safeguards=True) > 3


def test_a_huge_line_with_no_spaces_is_copied_or_refused(translators, taught, tmp_path):
    for unit in ("a", "a.", "<a", "%d", "東"):
        line = unit * ((1 << 20) // len(unit.encode()))
        assert translators["taught"].translate([line]) == [line]

    folder = shutil.copytree(RELEASED / "text", tmp_path / "zh")
    text = (folder / "model.json").read_text().replace('"en"', '"zh"')
    write_lines(folder / "model.json", [text])
    write_lines(tmp_path / "input", ["ok", "東" * 300_000])
    result = uvr("translate", folder, "--input", "input", cwd=tmp_path)
    assert "input, line 2: has over 20,000 characters with no space" in result.stderr


def test_a_new_model_records_what_it_was_taught(taught):
    assert read_json(taught / "model.json")["placeholders"]
    assert read_json(taught / "profile-en.json")["splits_sentences"]
