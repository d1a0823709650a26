"""A training job's files, opened, and the settings that follow from their size."""

from dataclasses import replace
from functools import cached_property
from itertools import islice

from uvr_nmt.decoding.translate import Vocabularies
from uvr_nmt.model_folder import contents
from uvr_nmt.model_folder.manifest import Manifest, longest_source
from uvr_nmt.pipeline.stages.training import PreparedSplit, Train
from uvr_nmt.settings import UNSUPERVISED_RATE, Training
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.profile import PROFILE_SAMPLE, SourceProfile
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.text.vocabularies import load_vocabulary
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.sizing import CorpusSize, sized_model, sized_training
from uvr_nmt.util.reading import read_lines


def open_pairs(split: PreparedSplit) -> Pairs:
    """Everything stays memory-mapped."""
    images = split.images.open() if split.images else None
    return Pairs(Sequences.open(split.source), Sequences.open(split.target), images)


class TrainingData:
    """Side 0 is the corpus's source language, and side 1 its target."""

    def __init__(self, job: Train) -> None:
        self.job = job
        self.base = Manifest.load(job.start_from) if job.start_from else None
        self.pairs, self.dev, self.word_list = (
            open_pairs(split) if split else None for split in (job.pairs, job.dev, job.word_list)
        )
        self.related = [(each.languages, open_pairs(each.pairs)) for each in job.related]
        self.texts = {text.side: Sequences.open(text.train) for text in job.texts}
        # For each text, its translation into the other language.
        self.teacher = {x.side: Sequences.open(x.teacher) for x in job.texts if x.teacher}
        self.tokenisers = [Tokeniser(job.languages[i], job.tokenising[i].load()) for i in (0, 1)]
        loaded = {folder: load_vocabulary(folder) for folder in set(job.vocabularies)}
        self.vocabularies = loaded[job.vocabularies[0]], loaded[job.vocabularies[1]]
        self.by_language = dict(zip(job.languages, self.vocabularies, strict=True))
        self.source_sides = range(len(job.directions))
        # A model that is fine-tuned may have a vocabulary without them.
        self.teaches_placeholders = bool(
            job.settings.placeholders
            and self.vocabularies[1].has_placeholders
            and (self.pairs or self.teacher)
        )
        size = self._size()
        self.shape, self.settings = sized_model(job.shape, size), self._sized(size)
        self.batch_tokens = self.settings.batch_tokens or 0

    def start_token(self, side: int) -> int:
        """For writing that side's language."""
        return self.vocabularies[side].start_token(self.job.languages[side])

    def for_search(self, side: int) -> Vocabularies:
        """For translating from that side."""
        return Vocabularies(self.vocabularies[side], self.vocabularies[1 - side], self.longest)

    @cached_property
    def longest(self) -> int:
        by_side = (
            max(longest_source(text.lengths()) for text in self._sentences(side))
            for side in self.source_sides
        )
        return max(min(by_side), self.base.longest_source if self.base else 0)

    @cached_property
    def profiles(self) -> dict[str, SourceProfile]:
        """For each language that the model reads."""
        job, profiles = self.job, {}
        lines = [self._lines(side) for side in (0, 1)]
        paired = len(self.pairs.source.sample(PROFILE_SAMPLE)) if self.pairs else 0
        for side, (code, _) in enumerate(job.directions):
            profile = SourceProfile.learn(
                self.tokenisers[side], lines[side], lines[1 - side], paired
            )
            if job.start_from and self.base and code in dict(self.base.directions):
                earlier = contents.load_profile(
                    job.start_from, self.base, code, self.by_language[code]
                )
                profile = profile.after(earlier)
            profiles[code] = profile
        return profiles

    def _paired(self, side: int) -> list[Sequences]:
        """That language's side of the pairs, and then of each related corpus."""
        own = [(self.job.languages, self.pairs)] if self.pairs else []
        return [
            text
            for languages, pairs in own + self.related
            for language, text in zip(languages, (pairs.source, pairs.target), strict=True)
            if language == self.job.languages[side]
        ]

    def _sentences(self, side: int) -> list[Sequences]:
        return self._paired(side) + ([self.texts[side]] if side in self.texts else [])

    def _lines(self, side: int) -> list[str]:
        """A sample of a language's tokenised lines, with those of the pairs first."""
        samples = (text.sample(PROFILE_SAMPLE).tolist() for text in self._paired(side))
        lines = [self.vocabularies[side].decode(ids) for sample in samples for ids in sample]
        for text in (text for text in self.job.texts if text.side == side):
            lines += islice(read_lines(text.tokens), PROFILE_SAMPLE)
        return lines

    def _size(self) -> CorpusSize:
        corpora = filter(None, [self.pairs, self.word_list, *(pairs for _, pairs in self.related)])
        written = [
            x for each in corpora for x in (each.target, each.source)[: len(self.source_sides)]
        ]
        subwords = sum(len(text.ids) for text in (*written, *self.texts.values()))
        if not (self.pairs and self.dev):
            return CorpusSize(subwords)
        dev, train = (float(pairs.source.lengths().mean()) for pairs in (self.dev, self.pairs))
        return CorpusSize(subwords, dev / train)

    def _sized(self, size: CorpusSize) -> Training:
        job, settings = self.job, self.job.settings
        if len(set(job.vocabularies)) > 1 or not isinstance(self.vocabularies[1], BpeVocabulary):
            settings = replace(settings, bpe_dropout=0)
        if not self.dev:  # the criterion is then the BLEU of round trips
            settings = replace(settings, choose_by="bleu")
        if job.unsupervised:
            rate, optimiser = settings.learning_rate, settings.optimiser or "adam"
            settings = replace(
                settings, learning_rate=rate or UNSUPERVISED_RATE, optimiser=optimiser
            )
        return sized_training(settings, size, job.is_fine_tuning)
