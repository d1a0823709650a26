"""Each word's likely translations, from aligned vectors, and refined by context and spelling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from uvr_nmt.bilingual.csls import csls, csls_nearest, mutual, top, unit
from uvr_nmt.bilingual.maps import procrustes
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, SPECIALS, UNK
from uvr_nmt.text.vocabulary import Vocabulary

FIRST = len(SPECIALS)
CANDIDATES = 12
ROUNDS, REFINED_WORDS, ANCHOR_WORDS = 5, 5000, 1500
# The places where a word's context is counted, and their weight. Sides count for little, because
# languages differ in word order.
CONTEXTS = {(-1,): 0.6, (1,): 0.6, (-2, -1, 1, 2): 1.0, (*range(-10, 0), *range(1, 11)): 1.5}
VECTORS, SPELLING, FREQUENCY, KNOWN = 0.4, 0.8, 0.1, 1.0  # weights, beside 1 for context
SHORTEST_COGNATE = 4  # letters; shorter words are spelled alike by chance
BLOCK = 4_000_000  # tokens


@dataclass(frozen=True)
class Language:
    vocabulary: Vocabulary
    text: Sequences
    vectors: np.ndarray  # by id; zero for a word that has none


@dataclass(frozen=True)
class Lexicon:
    """Each word's candidates in one direction. A special token translates as itself."""

    candidates: np.ndarray  # [words, CANDIDATES] ids, best first
    scores: np.ndarray

    def word_by_word(self, text: Sequences) -> Sequences:
        return Sequences(self.candidates[:, 0].astype(np.int32)[text.ids], np.array(text.offsets))


def nearest_words(a: Language, b: Language) -> Lexicon:
    scores, columns = csls_nearest(a.vectors[FIRST:], b.vectors[FIRST:], CANDIDATES)
    candidates = np.concatenate([np.tile(np.arange(FIRST)[:, None], CANDIDATES), columns + FIRST])
    scores = np.concatenate([np.zeros((FIRST, CANDIDATES), np.float32), scores])
    candidates[FIRST:][~a.vectors[FIRST:].any(1)] = UNK  # to be carried over
    return Lexicon(candidates, scores)


def refine(
    a: Language, b: Language, known: sparse.csr_array | None = None
) -> tuple[Lexicon, Lexicon, np.ndarray]:
    """Both directions' lexicons, and a's vectors aligned anew. `known` counts real links."""
    sizes = [min(REFINED_WORDS, len(side.vocabulary) - FIRST) for side in (a, b)]
    x, z = (side.vectors[FIRST : FIRST + n] for side, n in zip((a, b), sizes, strict=True))
    contexts = [_contexts(side.text, n) for side, n in zip((a, b), sizes, strict=True)]
    fixed = _by_form(a.vocabulary, b.vocabulary, *sizes)
    if known is not None:
        links = known[FIRST : FIRST + sizes[0], FIRST : FIRST + sizes[1]].toarray()
        fixed += KNOWN * 2 * links / (links.sum(1, keepdims=True) + links.sum(0) + 1)
    scores, turn = csls(x @ z.T) + fixed, np.eye(x.shape[1], dtype=x.dtype)
    for _ in range(ROUNDS):
        pairs = mutual(scores.argmax(1), scores.argmax(0))
        anchors = pairs[pairs.max(1) < ANCHOR_WORDS]
        turn = procrustes(x, z, pairs)
        left, right = (_describe(counts, anchors[:, i]) for i, counts in enumerate(contexts))
        scores = csls(left @ right.T + VECTORS * (x @ turn @ z.T)) + fixed
    a = Language(a.vocabulary, a.text, a.vectors @ turn)
    lexicons = nearest_words(a, b), nearest_words(b, a)
    for lexicon, matrix in zip(lexicons, (scores, np.ascontiguousarray(scores.T)), strict=True):
        rows = slice(FIRST, FIRST + len(matrix))
        lexicon.scores[rows], columns = top(matrix, CANDIDATES)
        lexicon.candidates[rows] = columns + FIRST
    return *lexicons, a.vectors


def _contexts(text: Sequences, words: int) -> list[np.ndarray]:
    """For each kind of context, [words, ANCHOR_WORDS + 1] counts. The last is a sentence's edge."""
    width = ANCHOR_WORDS + 1
    counts = [np.zeros(words * width, np.float32) for _ in CONTEXTS]
    for start in range(0, len(text.ids), BLOCK):
        ids = np.asarray(text.ids[start : start + BLOCK], np.int64)
        sentence, word = np.cumsum(ids == EOS) - (ids == EOS), ids - FIRST
        column = np.where(ids == EOS, ANCHOR_WORDS, np.where(word < ANCHOR_WORDS, word, -1))
        for total, shifts in zip(counts, CONTEXTS, strict=True):
            for shift in shifts:
                other = np.roll(column, -shift)
                near = (np.roll(sentence, -shift) == sentence) | (len(shifts) == 1)
                usable = near & (other >= 0) & (word >= 0) & (word < words)
                total += np.bincount(word[usable] * width + other[usable], minlength=len(total))
    return [total.reshape(words, width) for total in counts]


def _describe(contexts: list[np.ndarray], anchors: np.ndarray) -> np.ndarray:
    """How much more often than by chance each word meets each anchor, which both languages have."""
    parts = []
    for counts, weight in zip(contexts, CONTEXTS.values(), strict=True):
        chosen = counts[:, [*anchors, ANCHOR_WORDS]]
        expected = (counts.sum(1, keepdims=True) + 1) * (chosen.sum(0) + 1) / (counts.sum() + 1)
        parts.append(weight * unit(np.log((chosen + 0.5) / (expected + 0.5)).clip(min=-0.5)))
    joined = np.concatenate(parts, 1)
    return unit(joined - joined.mean(0))


def _by_form(a: Vocabulary, b: Vocabulary, rows: int, columns: int) -> np.ndarray:
    """The part of a pair's score that comes from spelling and frequency."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = [*list(a.counts)[:rows], *list(b.counts)[:columns]]
    words = ["" if w.isalpha() and len(w) < SHORTEST_COGNATE else w for w in words]
    grams = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), strip_accents="unicode", dtype=np.float32
    )
    spellings = sparse.csr_array(grams.fit_transform(words))
    scores = SPELLING * (spellings[:rows] @ spellings[rows:].T).toarray()
    x, z = (
        np.log(np.fromiter(c.counts.values(), np.float32) / sum(c.counts.values())) for c in (a, b)
    )
    scores -= FREQUENCY * np.abs(x[:rows, None] - z[:columns])
    return scores
