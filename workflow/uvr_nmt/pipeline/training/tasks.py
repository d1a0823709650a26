"""The tasks that a job's data gives, and each one's part in training."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import count
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_greedily
from uvr_nmt.models.seq2seq import SentenceImages, Seq2Seq
from uvr_nmt.pipeline.training.data import TrainingData
from uvr_nmt.settings import Decoding, SemiSupervised, Training, Unsupervised
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.placeholders import SAMPLE, PlaceholderNoise, Side
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.training.batches import BatchOrder, Pairs
from uvr_nmt.training.mixture import Turns, take_turns
from uvr_nmt.training.noise import BpeDropout, WordNoise, tag_sources
from uvr_nmt.training.process_group import ProcessGroup
from uvr_nmt.training.schedule import count_updates
from uvr_nmt.training.tasks import (
    Augmentation,
    BackTranslation,
    Denoising,
    Parallel,
    Task,
)

if TYPE_CHECKING:
    from uvr_nmt.vision.retrieval import Retriever

GREEDY = Decoding(beam=1, max_length_ratio=1.3, max_length_extra=5, safeguards=False)


T = TypeVar("T", bound=Task)


class Tasks:
    def __init__(self, data: TrainingData, model: Seq2Seq, group: ProcessGroup) -> None:
        self.data, self.model, self.group = data, model, group
        self._placeholders = cache(self._learn_placeholders)

    def build(self) -> tuple[list[Task], Training]:
        """The tasks, and the settings with the length that those imply."""
        data, job = self.data, self.data.job
        if job.semi_supervised:
            return self._semi_supervised(job.semi_supervised), data.settings
        if job.unsupervised:
            return self._unsupervised(job.unsupervised)
        assert data.pairs
        order = BatchOrder(data.pairs, data.batch_tokens, data.settings.accumulate, job.seed)
        task = self._between(Parallel(order, data.pairs), *job.languages)
        return [self._of_sentences(task, 0)], data.settings

    def translate(self, side: int, text: Sequences, seed: int | None = None) -> Sequences:
        """From that side, by the model as it is now. With a seed, the translations are samples."""
        data, model = self.data, self.model.reversed_direction() if side else self.model
        images = self._find_images(text) if data.job.table and side == 0 else None
        closed = data.vocabularies[1 - side].is_closed
        request = Request(GREEDY, data.start_token(1 - side), closed, sampling_seed=seed)
        return translate_greedily(Member(model, images), data.settings.precision, text, request)

    def _unsupervised(self, own: Unsupervised) -> tuple[list[Task], Training]:
        """Each update has one batch of each language, for both denoising and back-translation."""
        data, settings = self.data, self.data.settings
        orders = [
            BatchOrder(Pairs(x, x), data.batch_tokens // 2, settings.accumulate, data.job.seed + i)
            for i, x in data.texts.items()
        ]
        updates = count_updates(settings, max(order.updates_per_epoch for order in orders))
        iteration, noise = -(-updates // own.iterations), WordNoise(own.word_dropout, own.shuffle)
        tasks: list[Task] = []
        for side, order in enumerate(orders):
            fades_by = iteration if own.fade_denoising else None
            denoising = replace(self._denoising(side, order), noise=noise, weight=own.denoising)
            translation = self._back_translation(side, order, iteration, own.refresh_every)
            tasks.append(replace(denoising, fades_by=fades_by))
            tasks.append(
                replace(
                    translation,
                    noise=noise,
                    always_noisy=own.noisy_back_translation,
                    weight=own.translation,
                )
            )
        length = iteration * own.iterations
        return tasks, replace(
            settings, max_epochs=None, max_updates=length, validate_every=iteration, patience=None
        )

    def _semi_supervised(self, own: SemiSupervised) -> list[Task]:
        """Each batch is one task's, since a part for each of so many would be too small."""
        data, settings, seeds = self.data, self.data.settings, count(self.data.job.seed)

        def order(pairs: Pairs) -> BatchOrder:
            return BatchOrder(pairs, data.batch_tokens, 1, next(seeds))

        corpora = [(kind, order(pairs), pairs, ends) for kind, pairs, ends in self._corpora()]
        texts = {side: order(Pairs(text, text)) for side, text in data.texts.items()}
        orders = [*(each for _, each, _, _ in corpora), *texts.values()]
        per_epoch = -(-sum(each.updates_per_epoch for each in orders) // settings.accumulate)
        updates = np.arange(count_updates(settings, per_epoch))
        pretraining = math.ceil(own.pretraining * len(updates))
        always, is_pretraining = np.ones(len(updates)), updates < pretraining
        # Related languages give way to the corpus's own, unless they are all the pairs there are.
        fading = np.interp(updates, [pretraining, len(updates)], [1, not data.pairs])

        parts: list[tuple[Task, BatchOrder, np.ndarray]] = []  # each with when it is active
        for kind, each, pairs, languages in corpora:
            task = self._between(Parallel(each, pairs), *languages)
            if kind == "pairs":
                task = self._of_sentences(task, data.job.languages.index(languages[0]))
            parts.append((task, each, fading if kind == "related" else always))
        for side, each in texts.items():
            back = self._back_translation(side, each, pretraining, own.refresh_every, own.sampled)
            if own.tagged:
                back = replace(back, augmentations=[*back.augmentations, tag_sources])
            parts.append((back, each, always if back.teacher else ~is_pretraining))
            if not back.teacher:
                parts.append((self._denoising(side, each), each, is_pretraining))
        weights = [each.tokens ** (1 / own.temperature) * active for _, each, active in parts]
        turns = take_turns(np.array(weights), settings.accumulate)
        return [
            replace(task, order=Turns(each, taken, per_epoch))
            for (task, each, _), taken in zip(parts, turns, strict=True)
        ]

    def _corpora(self) -> Iterator[tuple[str, Pairs, tuple[str, str]]]:
        """The pairs, the word list and each related corpus, in both directions."""
        data, languages = self.data, self.data.job.languages
        corpora = [("pairs", languages, data.pairs), ("words", languages, data.word_list)]
        corpora += [("related", codes, pairs) for codes, pairs in data.related]
        for kind, codes, pairs in corpora:
            for side in (0, 1):
                if pairs:
                    yield kind, pairs.from_side(side), (codes[side], codes[1 - side])

    def _denoising(self, side: int, order: BatchOrder) -> Denoising:
        start = self.data.start_token(side)
        return Denoising(order, self.data.texts[side], side, WordNoise(), start_token=start)

    def _back_translation(
        self, side: int, order: BatchOrder, iteration: int, every: int | None, sampled: bool = False
    ) -> BackTranslation:
        def translate(text: Sequences, update: int) -> Sequences:
            return self.translate(side, text, update if sampled else None)

        data, languages = self.data, self.data.job.languages
        text, teacher = data.texts[side], data.teacher.get(side)
        task = BackTranslation(
            order, text, side, translate, iteration, every, teacher, WordNoise(), group=self.group
        )
        return self._of_sentences(
            self._between(task, languages[1 - side], languages[side]), 1 - side
        )

    def _between(self, task: T, source: str, target: str) -> T:
        """Set up any task that translates between those languages."""
        data, job = self.data, self.data.job
        vocabulary = data.by_language.get(target, data.vocabularies[1])
        task = replace(task, start_token=vocabulary.start_token(target))
        if job.table and source == job.languages[0]:
            task = replace(task, find_images=self._find_images)
        if rate := data.settings.bpe_dropout:
            assert isinstance(vocabulary, BpeVocabulary)
            halves = np.array(vocabulary.halves(), np.int32)
            task = replace(task, augmentations=[BpeDropout(halves, rate)])
        return task

    def _of_sentences(self, task: T, side: int) -> T:
        """Add what only a task on the corpus's own sentences, from that side, teaches."""
        first = [self._placeholders(side)] if self.data.teaches_placeholders else []
        joined = self.data.settings.concatenate or 0
        return replace(task, concatenate=joined, augmentations=[*first, *task.augmentations])

    def _learn_placeholders(self, side: int) -> Augmentation:
        """Words are matched in the pairs, and in what the teacher has translated."""
        data = self.data
        corpora = [data.pairs.from_side(side)] if data.pairs else []
        if teacher := data.teacher.get(1 - side):
            corpora.append(Pairs(teacher, data.texts[1 - side]))
        texts = [
            Sequences.concatenate([text.sample(SAMPLE) for text in column])
            for column in zip(*((x.source, x.target) for x in corpora), strict=True)
        ]
        source, target = (
            Side(data.vocabularies[i], data.job.languages[i]) for i in (side, 1 - side)
        )
        return PlaceholderNoise.learn(source, target, texts, data.settings.placeholders)

    def _find_images(self, sources: Sequences) -> SentenceImages:
        lines = list(map(self.data.vocabularies[0].decode, sources.tolist()))
        retriever, features = self._retrieval
        return SentenceImages(retriever.retrieve(lines).images, features)

    @cached_property
    def _retrieval(self) -> tuple["Retriever", np.ndarray]:
        from uvr_nmt.vision.retrieval import Retriever
        from uvr_nmt.vision.table import LookupTable

        job = self.data.job
        assert job.table and job.retrieval and job.features  # noqa: PT018
        return Retriever(LookupTable.load(job.table), job.retrieval), np.load(job.features, "r")
