"""The statistical first teacher: a noisy channel that re-estimates itself from its own output."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from uvr_nmt.bilingual.lexicon import CANDIDATES, FIRST, Language, Lexicon
from uvr_nmt.bilingual.stack_decoder import NOTHING, Channel, decode
from uvr_nmt.bilingual.trigrams import Trigrams, learn_trigrams
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, UNK
from uvr_nmt.util.process_pool import job_threads

ROUNDS, SAMPLE = 5, 10_000  # sentences of each language, in each round
TEMPERATURE = 0.05  # turns the lexicon's scores into probabilities
PRIOR = 3.0  # occurrences that the lexicon is worth, against the teacher's own links
KNOWN = 10.0  # of those, that a link in a real pair is worth
FUNCTION_WORDS, UNLINKED = 15, 0.5  # the most frequent words, and how often one has no partner
CHANNEL, DIRECT = 1.0, 0.3  # weights of log p(source | target) and log p(target | source)
WORD_BONUS, JUMP = 1.0, -1.0  # for each word written, and each place skipped
LEAVE_OUT, PUT_IN = 1.7, 1.0  # bonuses, without which deletion and insertion die out
CHUNK = 500  # sentences


class Teacher:
    """Side 0 translates from the first language, and side 1 from the second."""

    def __init__(self, languages: Sequence[Language], links: sparse.csr_array) -> None:
        """`links[a, b]` is how often word a of the first language meets word b of the second."""
        self.languages, self.links = languages, links
        self.models: list[Trigrams] = [learn_trigrams(x.text, len(x.vocabulary)) for x in languages]

    @classmethod
    def learn(
        cls,
        languages: Sequence[Language],
        lexicons: Sequence[Lexicon],
        seed: int,
        known: sparse.csr_array | None = None,
    ) -> "Teacher":
        """`known` counts the links in real pairs, if there are any."""
        sizes = [len(language.vocabulary) for language in languages]
        guesses = _guess(lexicons[0], sizes[1]), _guess(lexicons[1], sizes[0])
        counts = [np.bincount(x.text.ids, minlength=len(x.vocabulary))[:, None] for x in languages]
        teacher = cls(
            languages, sparse.csr_array(guesses[0] * counts[0] + (guesses[1] * counts[1]).T)
        )
        prior, random = PRIOR * (guesses[0] + guesses[1].T), np.random.default_rng(seed)
        if known is not None:
            prior, teacher.links = prior + KNOWN * known, teacher.links + KNOWN * known
        for _ in range(ROUNDS):
            seen = []
            for side, language in enumerate(languages):
                rows = np.sort(random.permutation(len(language.text))[:SAMPLE])
                seen.append(teacher._decode(side, language.text.take(rows))[:, :: 1 - 2 * side])
            pairs = np.concatenate(seen)
            teacher.links = prior + sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), sizes)
        return teacher

    def translate(self, side: int, text: Sequences) -> Sequences:
        words = self._decode(side, text)[:, 1]
        words = words[words != NOTHING]
        return Sequences(words, np.r_[0, np.flatnonzero(words == EOS) + 1])

    def _decode(self, side: int, text: Sequences) -> np.ndarray:
        channel = _channel(sparse.csr_array(self.links.T if side else self.links))
        ids, offsets, model = np.array(text.ids), np.array(text.offsets), self.models[1 - side]
        chunks = [offsets[start : start + CHUNK + 1] for start in range(0, len(text), CHUNK)]
        with ThreadPoolExecutor(job_threads()) as pool:
            return np.concatenate(list(pool.map(lambda x: decode(ids, x, channel, model), chunks)))


def _guess(lexicon: Lexicon, targets: int) -> sparse.csr_array:
    """p(target | source), where the most frequent words may also be left out."""
    weights = np.exp((lexicon.scores - lexicon.scores[:, :1]) / TEMPERATURE)
    weights /= weights.sum(1, keepdims=True)
    weights[:UNK] = 0
    unlinked = np.zeros((len(weights), 1))
    unlinked[FIRST:], unlinked[FIRST : FIRST + FUNCTION_WORDS] = UNLINKED / 50, UNLINKED
    words = np.column_stack([lexicon.candidates, np.full(len(weights), NOTHING)])
    rows = np.arange(len(words)).repeat(words.shape[1])
    values = np.column_stack([weights, unlinked]).ravel()
    return sparse.csr_array((values, (rows, words.ravel())), (len(words), targets))


def _channel(links: sparse.csr_array) -> Channel:
    by_source, by_target = links.sum(1), links.sum(0)
    # An insertion or a deletion is weighed against all the places where there could be one.
    by_source[NOTHING] = by_target[NOTHING] = links.sum()
    found = links.tocoo()
    order = np.lexsort((-found.data, found.row))
    rows, columns, counts = found.row[order], found.col[order], found.data[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = (ranks < CANDIDATES) & (counts > 0)
    rows, columns, counts, ranks = (x[kept] for x in (rows, columns, counts, ranks))
    words = np.full((links.shape[0], CANDIDATES), UNK)
    scores = np.full(words.shape, -np.inf)
    words[rows, ranks] = columns
    scores[rows, ranks] = (
        CHANNEL * np.log(counts / by_target[columns])
        + DIRECT * np.log(counts / by_source[rows])
        + WORD_BONUS * (columns != NOTHING)
        + LEAVE_OUT * (columns == NOTHING)
        + PUT_IN * (rows == NOTHING)
    )
    best_first = np.argsort(-scores, axis=1)
    words, scores = (np.take_along_axis(x, best_first, 1) for x in (words, scores))
    return Channel(words, scores, JUMP)
