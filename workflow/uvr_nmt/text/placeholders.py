"""Teaching a model to carry placeholders and tags from its source to its translation.

Few corpora have enough addresses or markup to learn that from. So in some pairs of each batch, a
word and its translation are both replaced by a placeholder, or are both put between tags.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import PLACEHOLDERS, TAG
from uvr_nmt.text.vocabulary import Vocabulary

Word = tuple[int, ...]  # the ids of its subwords
Link = tuple[int, int]  # the places of a source word and of its translation
Edit = tuple[int, int, str]  # a token, to stand in place of the words from a start to a stop

SAMPLE = 50_000  # pairs in which words are matched with their translations
MIN_PAIRS = 3  # that two words must share
WEAK, STRONG = 0.15, 0.4  # correlations between the presence of two words in a pair
# A word that is this common and this short is a function word, for which no span would stand.
COMMONEST, SHORT = 25, 4


@dataclass(frozen=True)
class Side:
    vocabulary: Vocabulary
    language: str

    def words(self, ids: list[int]) -> list[Word]:
        """Where no spaces mark the words, each subword counts as one."""
        return (
            [(x,) for x in ids[:-1]] if is_unspaced(self.language) else self.vocabulary.words(ids)
        )

    def rewrite(self, words: list[Word], edits: list[Edit]) -> list[int]:
        tokens, done = [], 0
        for start, stop, token in sorted(edits):
            tokens += [self.vocabulary.decode(chain(*words[done:start])), token]
            done = stop
        return self.vocabulary.encode(
            " ".join([*tokens, self.vocabulary.decode(chain(*words[done:]))])
        )

    def count_letters(self, word: Word) -> int:
        return sum(map(str.isalnum, self.vocabulary.decode(word)))


@dataclass(frozen=True)
class PlaceholderNoise:
    source: Side
    target: Side
    correlations: Mapping[Word, Mapping[Word, float]]  # by source word, then by target word
    content_words: frozenset[Word]  # of the source
    share: float  # of the pairs

    @classmethod
    def learn(cls, source: Side, target: Side, texts: Sequence[Sequences], share: float) -> Self:
        sources, targets = (
            [dict.fromkeys(side.words(ids)) for ids in text.sample(SAMPLE).tolist()]
            for side, text in zip((source, target), texts, strict=True)
        )
        ranked = [word for word, _ in Counter(chain(*sources)).most_common()]
        content_words = frozenset(
            word
            for rank, word in enumerate(ranked)
            if source.count_letters(word) > (SHORT if rank < COMMONEST else 0)
        )
        return cls(source, target, _correlations(sources, targets), content_words, share)

    def __call__(
        self, sources: Sequences, targets: Sequences, random: np.random.Generator
    ) -> tuple[Sequences, Sequences]:
        source_ids, target_ids = sources.tolist(), targets.tolist()
        for row in np.flatnonzero(random.random(len(sources)) < self.share):
            words = self.source.words(source_ids[row]), self.target.words(target_ids[row])
            source_edits, target_edits = self._edits(*words, random)
            source_ids[row] = self.source.rewrite(words[0], source_edits)
            target_ids[row] = self.target.rewrite(words[1], target_edits)
        return Sequences.of(source_ids), Sequences.of(target_ids)

    def _edits(
        self, source: list[Word], target: list[Word], random: np.random.Generator
    ) -> list[list[Edit]]:
        links = self._links(source, target)
        placeholders = random.permutation(list(PLACEHOLDERS)).tolist()
        if not links:  # the best guess is that it stands equally far through both sentences
            share = random.random()
            places = (int(share * len(words)) for words in (source, target))
            return [[(place, place, placeholders[0])] for place in places]
        edits: list[list[Edit]] = [[], []]
        taken: list[set[int]] = [set(), set()]
        for number in random.permutation(len(links))[: random.integers(1, 4)]:
            i, j = links[number]
            # A name takes the place of an article too, and tags may enclose several words.
            articles = i and j and target[j - 1] in self.correlations.get(source[i - 1], ())
            wider = bool(articles and random.random() < 0.5)
            spans = range(i - wider, i + 1), range(j - wider, j + 1)
            if not all(used.isdisjoint(span) for used, span in zip(taken, spans, strict=True)):
                continue
            is_tagged, placeholder = random.random() < 0.25, placeholders.pop()
            for side, used, span in zip(edits, taken, spans, strict=True):
                used.update(span)
                if is_tagged:
                    side += [(edge, edge, TAG) for edge in (span.start, span.stop)]
                else:
                    side.append((span.start, span.stop, placeholder))
        return edits

    def _links(self, source: list[Word], target: list[Word]) -> list[Link]:
        """Content words and their translations: the clear ones, or else the likeliest."""
        scores = np.zeros((len(source), len(target)))
        for i, word in enumerate(source):
            known = self.correlations.get(word, {})
            scores[i] = [1 if other == word else known.get(other, 0) for other in target]
        rivals = scores.sum(0) + scores.sum(1)[:, None] - 2 * scores
        # Words that always come together, as in `at school`, are told apart by their order.
        shares = [np.linspace(0, 1, len(words)) for words in (source, target)]
        near = scores * np.exp(-abs(shares[0][:, None] - shares[1]))
        mutual = (near == near.max(0)) & (near == near.max(1, keepdims=True))
        mutual &= (scores >= STRONG) & np.array([[x in self.content_words] for x in source])
        clear = mutual & (rivals < scores / 2)
        return [(i, j) for i, j in np.argwhere(clear if clear.sum() > 1 else mutual).tolist()]


def _correlations(
    sources: Sequence[Mapping[Word, None]], targets: Sequence[Mapping[Word, None]]
) -> dict[Word, dict[Word, float]]:
    """Pearson's phi, for the source and target words that tend to come in the same pairs."""
    (source_words, x), (target_words, y) = _presence(sources), _presence(targets)
    both = (x.T @ y).tocoo()
    p, q = x.mean(0)[both.row], y.mean(0)[both.col]
    phi = (both.data / len(sources) - p * q) / np.sqrt(p * (1 - p) * q * (1 - q) + 1e-12)
    found: dict[Word, dict[Word, float]] = defaultdict(dict)
    for k in np.flatnonzero((both.data >= MIN_PAIRS) & (phi >= WEAK)):
        found[source_words[both.row[k]]][target_words[both.col[k]]] = float(phi[k])
    return dict(found)


def _presence(sentences: Sequence[Mapping[Word, None]]) -> tuple[list[Word], csr_array]:
    """The words, and a [sentences, words] matrix with a 1 where a sentence has a word."""
    ids = {word: id_ for id_, word in enumerate(dict.fromkeys(chain(*sentences)))}
    columns = [ids[word] for word in chain(*sentences)]
    starts = np.cumsum([0, *map(len, sentences)])
    return list(ids), csr_array((np.ones(len(columns)), columns, starts))
