import json
from collections import Counter
from fractions import Fraction
from math import prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from support import uvr
from uvr_nmt.corpora.captions import Captions, image_name, photo_id
from uvr_nmt.corpora.language import check_language
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Retrieval, Tokenising
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines
from uvr_nmt.vision.indexing import build_table, find_topics
from uvr_nmt.vision.retrieval import Retriever
from uvr_nmt.vision.table import LookupTable, TopicRules

STOP = frozenset({"the", "a"})


def table_of(captions, w=8, min_weight=None, subwords=None, stop=STOP, **options):
    rules = TopicRules("en", Tokenising(), w, min_weight, subwords)
    images, texts = zip(*captions, strict=True)
    found = find_topics(images, texts, rules, stop)
    return build_table(found, list(dict.fromkeys(images)), rules, **options)


def retrieve(table, sentences, photos=(), **options):
    found = Retriever(table, Retrieval(**options)).retrieve(sentences, photos)
    return [
        ([table.tfidf.words[t] for t in ts if t >= 0], [table.images[i] for i in ids if i >= 0])
        for ts, ids in zip(*found, strict=True)
    ]


def plain_retrieve(captions, sentences, photos, w, m, own_photo, stop=STOP):
    """The method in its plainest form. Weights are kept exact, as exp(tf · idf)."""

    def words(text):
        return [word for word in text.lower().split() if word not in stop and word.isalnum()]

    df = Counter(word for _, text in captions for word in set(words(text)))

    def topics(words):
        tf = Counter(words)
        weights = {word: Fraction(len(captions), 1 + df[word]) ** n for word, n in tf.items()}
        return dict(sorted(weights.items(), key=lambda item: -item[1])[:w])

    carried = {image: set() for image, _ in captions}
    for image, text in captions:
        carried[image] |= topics(words(text)).keys()
    known = set().union(*carried.values())

    for sentence, photo in zip(sentences, photos, strict=True):
        weights = topics([word for word in words(sentence) if word in known])
        own = {photo} | {image for image, text in captions if text.lower() == sentence.lower()}
        shared = {
            image: [weights[topic] for topic in weights if topic in its]
            for image, its in carried.items()
            if its & weights.keys() and (own_photo or image not in own)
        }
        yield list(weights), sorted(shared, key=lambda i: (-len(shared[i]), -prod(shared[i])))[:m]


WORDS = st.sampled_from(
    ["the", "a", ".", "Dog", "dog", "cat", "red", "ball", "snow", "sea", "runs"]
)
SENTENCES = st.lists(WORDS, max_size=9).map(" ".join)
NAMES = st.sampled_from([f"{letter}.jpg" for letter in "abcdefghijklmnop"])


@settings(max_examples=400)
@given(
    captions=st.lists(st.tuples(NAMES, SENTENCES), min_size=1, max_size=30),
    queries=st.lists(st.tuples(NAMES | st.just(""), SENTENCES), max_size=5),
    w=st.integers(1, 8),
    m=st.integers(0, 7),
    own_photo=st.booleans(),
)
def test_retrieval_equals_the_plain_version(captions, queries, w, m, own_photo):
    assume(any(set(text.split()) - STOP - {"."} for _, text in captions))
    photos, sentences = zip(*queries, *captions, ("", "unknown cat"), strict=True)
    ours = retrieve(table_of(captions, w), sentences, photos, m=m, own_photo=own_photo)
    assert ours == list(plain_retrieve(captions, sentences, photos, w, m, own_photo))


def test_retrieval_equals_the_plain_version_on_real_captions(shared):
    def plain_words(name, count):
        lines = list(read_lines(shared / "multi30k/data/task1/tok" / name))[:count]
        return [" ".join(filter(str.isalnum, line.split())) for line in lines]

    captions = [(f"p{i}", t) for i, t in enumerate(plain_words("train.lc.norm.tok.en", 2500))]
    sentences = plain_words("val.lc.norm.tok.en", 60)
    expected = list(plain_retrieve(captions, sentences, [""] * 60, 8, 5, False))
    assert retrieve(table_of(captions), sentences * 40) == expected * 40  # more than one block


def test_the_table_has_the_papers_counts(shared, tmp_path):
    task = shared / "multi30k/data/task1"
    names = task / "image_splits/train.txt"
    result = uvr(
        "index", task / "tok/train.lc.norm.tok.en", "--image-ids", names, "--out", tmp_path
    )
    assert result.returncode == 0, result.stderr
    counts = pd.read_parquet(tmp_path / "lookup_table.parquet").topic.value_counts()
    assert counts[["dog", "playing", "woman"]].tolist() == pytest.approx(
        [1512, 1531, 3484], rel=0.02
    )
    assert not {"apos", "quot", "&apos;s", "'s", "."} & set(counts.index)


def test_index_and_retrieve_commands(tmp_path):
    write_lines(tmp_path / "c", ["A dog in the snow.", "A dog's ball!", "The sea.", "A hat."])
    write_lines(tmp_path / "i", ["0012", "NA", "c.jpg", "d.jpg"])
    assert uvr("index", "c", "--image-ids", "i", "--out", "x", cwd=tmp_path).returncode == 0
    lines = uvr("retrieve", tmp_path / "x", stdin="Dog, ball\n\nA dog in the snow.\n").stdout
    assert list(map(json.loads, lines.splitlines())) == [
        {"topics": ["ball", "dog"], "images": ["NA", "0012"]},
        {"topics": [], "images": []},
        {"topics": ["snow", "dog"], "images": ["NA"]},
    ]


PETS = [("1", "dog snow"), ("2", "dog ball"), ("3", "dog sea"), ("4", "cat hat"), ("5", "cats")]


def test_light_topics_can_be_dropped():
    # dog weighs log(5/4), and ball log(5/2)
    assert retrieve(table_of(PETS, min_weight=0.5), ["ball dog"]) == [(["ball"], ["2"])]


def test_one_image_for_each_topic():
    ((_, images),) = retrieve(table_of(PETS, one_image_per_topic=True), ["dog"])
    assert len(images) == 1
    assert images[0] in "123"


def test_subwords_as_topics_survive_saving(tmp_path):
    subwords = BpeVocabulary.learn(
        {"dog": 9, "cat": 9, "cats": 3, "catx": 3, "catz": 3, "yz": 1}, 6
    )
    assert subwords.segment("caty") == "cat@@ y"
    table_of([*PETS[:4], ("5", "catd")], subwords=subwords).save(tmp_path)
    assert retrieve(LookupTable.load(tmp_path), ["caty"]) == [(["cat@@"], ["5"])]


def test_random_mapping_ignores_topics_but_not_the_sentence():
    retriever = Retriever(table_of(PETS), Retrieval(random_mapping=True))
    sentences = [f"cat {number}" for number in range(200)]
    images = retriever.retrieve(sentences).images
    assert np.bincount(images.ravel()).min() > 150
    assert (retriever.retrieve(sentences[::-1]).images == images[::-1]).all()


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("1007129816.jpg", "1007129816_e794419615.jpg", True),
        ("COCO_train2014_000000117071.jpg#367178", "000000117071.jpg", True),
        ("000000117071.jpg", "117071.jpg", False),
        ("a/1.jpg", "b/1.jpg", False),
    ],
)
def test_photos_are_matched_across_collections(one, other, same):
    assert (photo_id(image_name(one)) == photo_id(other)) == same


def test_coco_captions(shared):
    captions = Captions(shared / "caption-formats/captions_val2017.json").read()
    assert len({caption.image for caption in captions}) == 79


@pytest.mark.parametrize("actual", ["en", "de", "fr"])
@pytest.mark.parametrize("expected", ["en", "de", "fr"])
@pytest.mark.parametrize("lines", [10, 1000])
def test_the_language_of_captions_is_checked(shared, actual, expected, lines):
    path = shared / f"multi30k/data/task1/tok/val.lc.norm.tok.{actual}"
    captions = list(read_lines(path))[:lines]
    if actual == expected:
        assert check_language(captions, expected, path) is None
    else:
        with pytest.raises(UserError, match=f"not `{expected}`"):
            check_language(captions, expected, path)
