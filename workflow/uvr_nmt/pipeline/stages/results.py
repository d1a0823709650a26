"""Scores, the report, and putting results where users look for them."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.evaluation.table import write_scores
from uvr_nmt.model_folder.manifest import MANIFEST, PHOTO_FOLDERS, Manifest
from uvr_nmt.pipeline.stage import RECORD, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.report.study import Experiment
from uvr_nmt.settings import Decoding
from uvr_nmt.text.joiner import bare_tokens
from uvr_nmt.text.languages import plain
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec
from uvr_nmt.util.atomic import replacing, write_bytes, write_json, write_lines
from uvr_nmt.util.ownership import replacing_own
from uvr_nmt.util.reading import count_lines, read_json, read_lines

# Snakemake deletes a rule's outputs before it starts, so a folder of results declares only this.
STAMP = ".published"
OUTDATED = "OUTDATED"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Score(Stage):
    """Score one translation with sacreBLEU."""

    rule = Rule("score", local=True)
    figures, statistics = Output("score.json"), Output("statistics.npy")
    chrf_statistics = Output("chrf_statistics.npy")

    made_by: Path | TokeniserSpec  # a model folder, or the tokenising of a system that has none
    language: str
    hypotheses: Path
    hypothesis_tokens: Path
    precision: Path
    references: Path
    rows: Path | None  # if only some are scored
    strip_diacritics: bool

    def run(self) -> None:
        from uvr_nmt.evaluation import scores

        language, total = self.language, count_lines(self.hypotheses)
        if isinstance(self.made_by, Path):
            manifest = Manifest.load(self.made_by)
            settings, parameters = manifest.languages[language].tokenising, manifest.parameters
        else:
            settings, parameters = self.made_by.load(), 0
        tokenise = Tokeniser(language, settings).tokenise
        chosen = read_json(self.rows) if self.rows else list(range(total))

        def read(lines: Iterable[str]) -> list[str]:
            kept = list(map(list(lines).__getitem__, chosen))
            stripped = (plain(line).translate(scores.ROMANIAN_DIACRITICS) for line in kept)
            return list(stripped) if self.strip_diacritics else kept

        text = read(read_lines(self.hypotheses))
        tokens = read(map(bare_tokens, read_lines(self.hypothesis_tokens)))
        wanted = list(zip(*map(json.loads, read_lines(self.references)), strict=True))
        wanted_tokens = [read(bare_tokens(tokenise(x)) for x in lines) for lines in wanted]
        references, lowercase = list(map(read, wanted)), settings.lowercase
        columns = (scores.as_scored(x, lowercase, language) for x in (text, *references))
        for path, found in {
            self.statistics: scores.bleu_statistics(
                scores.token_bleu(language), tokens, *wanted_tokens
            ),
            self.chrf_statistics: scores.chrf_statistics(*columns),
        }.items():
            # Every sentence has a row, scored or not, so that any two systems pair row by row.
            statistics = np.zeros((total, found.shape[1]), found.dtype)
            statistics[chosen] = found
            with replacing(path) as scratch:
                np.save(scratch, statistics)
        result: dict[str, Any] = {"sentences": len(text), "parameters": parameters}
        (result["precision"],) = read_lines(self.precision)
        if text:
            result["bleu_tok"] = scores.multi_bleu(tokens, *wanted_tokens, language=language)
            result |= scores.standard_scores(
                text, *references, lowercase=lowercase, language=language
            )
            log.info(
                f"{self.out.name}: bleu_tok {result['bleu_tok']:.2f}, bleu {result['bleu']:.2f}"
            )
        write_json(self.figures, result)


@dataclass(frozen=True)
class ScoreRow:
    corpus: str
    system: str
    seed: int
    test_set: str
    direction: str
    note: str
    figures: Path


@dataclass(frozen=True)
class Scores(Stage):
    """Gather all scores in one table, and mark the results that it leaves out."""

    rule = Rule("scores", local=True, place="results")
    table, settings = Output("scores.tsv", "updated"), Output("run.json", "updated")

    rows: list[ScoreRow]
    published: list[Path]  # this run's models and translations, which it waits for
    record: Unkeyed[Path]  # of this run

    def run(self) -> None:
        rows = [asdict(row) | read_json(row.figures) for row in self.rows]
        for corpus, test in {(r["corpus"], r["test_set"]) for r in rows if not r["sentences"]}:
            log.warning(f"{corpus}: {test} has no sentence left, so it is not scored")
        write_scores(self.table, (row for row in rows if row["sentences"]))
        write_bytes(self.settings, self.record.read_bytes())
        models = (path.parent for path in self.out.glob(f"models/*/*/seed*/{MANIFEST}"))
        marks = {folder: folder / OUTDATED for folder in models}
        for file in self.out.glob("translations/*/*/seed*/*.txt"):
            marks[file] = file.with_name(f"{file.name}.{OUTDATED}")
        for path, mark in marks.items():
            if path in self.published:
                mark.unlink(missing_ok=True)
            elif not mark.exists():
                write_lines(mark, ["An earlier run made this. scores.tsv leaves it out."])
                log.info(f"{path} is from an earlier run, and is marked {OUTDATED}")


@dataclass(frozen=True)
class PublishModel(Stage):
    """Put a finished model under its corpus, system and seed."""

    rule = Rule(
        "publish_model", Cost(disk_per_mb=1), local=True, place="results", folder="models/{run}"
    )
    stamp = Output(STAMP)

    model: Path
    decoding: Decoding  # so that the folder translates as the run did
    length_penalties: dict[str, Path]  # as tuned, by target language
    photo_folders: Unkeyed[list[str]]

    def run(self) -> None:
        manifest = Manifest.load(self.model)
        with replacing_own(self.out, "model", in_results=True) as folder:
            manifest.copy_files(self.model, folder)
            tuned = {to: read_json(x)["length_penalty"] for to, x in self.length_penalties.items()}
            replace(manifest, decoding=self.decoding, length_penalties=tuned).seal(folder)
            if any(self.photo_folders):
                write_json(folder / PHOTO_FOLDERS, self.photo_folders)
        write_lines(self.stamp, [])


@dataclass(frozen=True)
class PublishTranslation(Stage):
    """Put a translation under its corpus, system and seed."""

    rule = Rule("publish_translation", local=True, place="results", folder="translations/{run}")
    translation = Output("{test}.txt", "updated")

    hypotheses: Path
    test: str

    def run(self) -> None:
        write_bytes(self.translation, self.hypotheses.read_bytes())


@dataclass(frozen=True)
class Report(Stage):
    """Show the whole run on one page, and write its tables."""

    rule = Rule("report", local=True, place="results")
    page, stamp = Output("report.html", "updated"), Output(f"tables/{STAMP}")

    title: str
    experiments: list[Experiment]
    template: Path
    jobs: Unkeyed[list[Path]]  # their folders

    def run(self) -> None:
        from uvr_nmt.report import costs, images
        from uvr_nmt.report.figures import charts
        from uvr_nmt.report.scores import score_table
        from uvr_nmt.templates import render

        paths = {f"{job.parent.name}/{job.name}": job / RECORD for job in self.jobs}
        records = {name: read_json(path) for name, path in paths.items() if path.exists()}
        groups = defaultdict(list)
        for experiment in self.experiments:
            groups[experiment.name, experiment.corpus].append(experiment)
        sections = [(score_table(group), list(charts(group))) for group in groups.values()]
        others = {
            "coverage": images.coverage_table(self.experiments),
            "gates": images.gate_table(self.experiments),
            "image_costs": costs.image_cost_table(self.experiments, records),
            "stages": costs.stage_table(records),
        }
        page = render(
            self.template.name,
            name=self.title,
            sections=sections,
            samples=list(images.samples(self.experiments)),
            machines=sorted({r["machine"] for r in records.values() if "machine" in r}),
            versions=sorted({r["versions"].get("uvr-nmt", "") for r in records.values()} - {""}),
            **others,
        )
        with replacing_own(self.stamp.parent, "tables", in_results=True) as folder:
            for table in (*(table for table, _ in sections), *others.values()):
                if table.rows:
                    table.save(folder)
        write_lines(self.page, [page])
        write_lines(self.stamp, [])
        log.info(f"{self.page} is written, with its tables in {self.stamp.parent}")
