"""Where one sentence ends and the next begins, in any script.

These are Unicode's rules (UAX 29) in outline, with abbreviations added. Unlike those, they also
serve text that is all in lower case.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import regex

from uvr_nmt.text.languages import base_code
from uvr_nmt.text.special import PLACEHOLDERS, TAG

TERMINAL = r"[\p{Sentence_Terminal}…།។៕]"
CLOSING = r"""[\p{Pe}\p{Pi}\p{Pf}"']"""
END = regex.compile(
    rf"(?P<stop>{TERMINAL}++){CLOSING}*+(?:\s[»›](?=\s))?(?P<tags>{TAG}*+)(?P<space>\s*+)"
    rf"(?=\W{{0,9}}?(?P<next>[\w{PLACEHOLDERS}]))"
)
NEEDS_SPACE = frozenset(".!?…．")  # others, such as 。 and ।, end a sentence wherever they stand
LAST_WORD = regex.compile(r"(?r)[\w.]{1,20}")
INITIALS = regex.compile(r"\p{Lu}|(?:\p{L}{1,2}\.)+\p{L}")  # J., U.S. and e.g.
FIRST_LETTER = regex.compile(r"\p{L}")
SHORT_WORD = regex.compile(r"(?<!\w)(\p{L}{1,6}+)(?!\w)(\. )?")
# A capitalised word between two in lower case, with room for a sentence on either side.
LONE_CAPITAL = regex.compile(r" (\p{Lu}\p{Ll}*+)(?<=\w \w+ \p{Ll}+ \w+)(?= \p{Ll}\S*+ \S)")
UNMARKED_SHARE, MIN_OPENINGS = 0.02, 20


def sentence_ends(line: str, abbreviations: Collection[str]) -> Iterator[int]:
    """The place after each sentence but the last."""
    start = 0
    for end in END.finditer(line):
        stop, following = end["stop"], end["next"]
        if stop[-1] in NEEDS_SPACE and not (end["space"] or end["tags"]):
            continue
        first = FIRST_LETTER.search(line, start, min(end.start(), start + 100))
        began_small = bool(first and first[0].islower())
        if following.islower() and not began_small:
            continue
        word = LAST_WORD.match(line, start, end.start()) if stop == "." else None
        if not (word and _is_abbreviation(word[0], following, began_small, abbreviations)):
            start = end.start("space")
            yield start


def unmarked_ends(line: str, openers: Collection[str]) -> Iterator[int]:
    """The place before each word that only ever has its capital at the start of a sentence."""
    return (
        (x.start() for x in LONE_CAPITAL.finditer(line) if x[1] in openers) if openers else iter(())
    )


def learn_openers(lines: Sequence[str]) -> set[str]:
    """The words that start sentences, if these lines often end with no mark, as captions do."""
    if sum(line[-1:].isalpha() for line in lines) < UNMARKED_SHARE * len(lines):
        return set()
    first = Counter(line.partition(" ")[0] for line in lines)
    inside = Counter(word for line in lines for word in LONE_CAPITAL.findall(line))
    return {w for w, n in first.items() if w.istitle() and n >= MIN_OPENINGS * (1 + 5 * inside[w])}


def _is_abbreviation(
    word: str, following: str, in_lower_case: bool, known: Collection[str]
) -> bool:
    capitalised = word.capitalize() if in_lower_case or word.isupper() else word
    if following.isdigit() and capitalised.istitle() and len(word) <= 3:  # No. 5, Fig. 2
        return True
    return bool(INITIALS.fullmatch(word)) or any(
        x in known for x in (word, word.lower(), capitalised)
    )


def moses_abbreviations(language: str) -> set[str]:
    """For a language that Moses lacks they are the English ones, of which Dr and Prof travel."""
    from sacremoses.corpus import NonbreakingPrefixes

    listed = NonbreakingPrefixes().words(base_code(language))
    return {word for word in listed if "#NUMERIC_ONLY#" not in word}


def learn_abbreviations(lines: Iterable[str]) -> set[str]:
    """Short words that nearly always have a full stop after them, with more of the line to come."""
    counts = Counter(found for line in lines for found in SHORT_WORD.findall(line))
    return {word for (word, stop), n in counts.items() if stop and n >= 3 + 4 * counts[word, ""]}
