"""Synthetic monolingual text in English and in an invented language, for the demo.

Each word has hidden traits, and words with like traits keep company, as in real text. The invented
language has other words, no articles, and adjectives after their nouns.
"""

from itertools import product
from pathlib import Path

import numpy as np

from uvr_nmt.util.atomic import write_lines

LANGUAGE = "qaa"  # ISO 639 keeps this code for private use
NOUNS = """baker bird boat boy bread cat chair child cook cow dancer doctor dog door drum duck
farmer fish flower fox frog girl goat guard hen horse judge king lamp lion monk mouse nurse owl
painter pig pilot poet queen rabbit sailor sheep singer snake stone table tailor teacher tree
wolf"""
ADJECTIVES = """angry big black blue brave brown busy calm clever cold dark green happy heavy hungry
kind lazy loud new old pale poor quick quiet red rich sad small tall young"""
VERBS = """asks bites calls carries catches chases draws feeds finds follows greets hears helps
hides holds leaves lifts likes meets misses paints pulls pushes sees thanks visits wakes wants
washes"""
PLACES = """barn beach bridge castle cave church city field forest garden harbour hill house island
kitchen lake market river road school"""
NAMES = "Ada Ben Cora Dan Eva Finn Gus Hana Ivo Jan Kim Lea Max Nia Otto Pia Rui Sam Tom Una"
TRAITS, FONDNESS = 10, 0.55


def generate(folder: Path, sentences: int = 8000, test_pairs: int = 200) -> None:
    """The two text files are sampled independently, so they are not translations of each other."""
    random = np.random.default_rng(1)
    kinds = nouns, adjectives, verbs, places, names = [
        words.split() for words in (NOUNS, ADJECTIVES, VERBS, PLACES, NAMES)
    ]
    traits = {word: random.normal(size=TRAITS) for words in kinds for word in words}
    syllables = ["".join(letters) for letters in product("dgmnrstv", "aeiou")]
    forms = random.permutation(["".join(parts) for parts in product(syllables, repeat=3)]).tolist()
    invented = dict(zip(["near", *traits], forms, strict=False)) | {name: name for name in names}

    def pick(words: list[str], beside: str) -> str:
        liking = np.array([traits[word] for word in words]) @ traits[beside] * FONDNESS
        liking[[word == beside for word in words]] = -np.inf
        return words[np.argmax(liking + random.gumbel(size=len(words)))]

    def phrase(noun: str) -> tuple[list[str], list[str]]:
        if random.random() < 0.2:
            return [name := pick(names, noun)], [name]
        described = [pick(adjectives, noun)] * (random.random() < 0.7)
        return ["the", *described, noun], [noun, *described]

    def pair() -> tuple[str, str]:
        subject = nouns[random.integers(len(nouns))]
        verb = pick(verbs, subject)
        thing = pick(nouns, verb)
        parts = [phrase(subject), ([verb], [verb]), phrase(thing)]
        if random.random() < 0.6:
            parts.append((["near", "the", place := pick(places, thing)], ["near", place]))
        english = " ".join(word for words, _ in parts for word in words)
        return english + ".", " ".join(invented[word] for _, words in parts for word in words) + "."

    tests = [pair() for _ in range(test_pairs)]
    for side, language in enumerate(("en", LANGUAGE)):
        write_lines(folder / f"text.{language}", (pair()[side] for _ in range(sentences)))
        write_lines(folder / f"pairs.{language}", (both[side] for both in tests))
