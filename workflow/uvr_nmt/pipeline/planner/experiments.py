"""Jobs that take each corpus, system and seed from raw text to scores."""

from collections import defaultdict

from uvr_nmt.config import Resolved, choose
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner.corpus import CorpusJobs
from uvr_nmt.pipeline.planner.evaluation import plan_results
from uvr_nmt.pipeline.planner.report import Planned, Run, plan_report
from uvr_nmt.pipeline.planner.system import SystemJobs
from uvr_nmt.pipeline.planner.teacher import plan_steps
from uvr_nmt.pipeline.stages.bilingual import Teach
from uvr_nmt.pipeline.stages.results import PublishModel, PublishTranslation, ScoreRow, Scores
from uvr_nmt.pipeline.stages.text import LearnSubwords
from uvr_nmt.settings import Corpus, Experiment, Recipe, Split


def make_plan(resolved: Resolved, allow_missing: bool = False) -> Plan:
    config = resolved.config
    plan = Plan(config)
    planned = [
        _plan_experiment(plan, each, choose("corpus", each.corpus, plan.corpora), recipes)
        for each, recipes in zip(config.experiments, resolved.recipes, strict=True)
    ]
    replaced = {job.out.resolve() for job in plan.of(PublishModel)}
    for base in (recipe.start_from for each in resolved.recipes for recipe in each.values()):
        if base and base.expanduser().resolve() in replaced:
            raise UserError(
                f"start_from: {base} is a model that this run would replace. "
                "Give the run another `name`."
            )
    _check_all_used(plan, resolved)
    _plan_score_table(plan, planned)
    plan_report(plan, planned)
    if plan.missing and not allow_missing:
        raise UserError("\n".join(plan.missing.values()))
    return plan


def _check_all_used(plan: Plan, resolved: Resolved) -> None:
    """Whether these sections are used depends on the files, which `config/` does not read."""
    recipes = [recipe for each in resolved.recipes for recipe in each.values()]
    for sections, stage, cause in (
        (["bpe"], LearnSubwords, "the model in `start_from` keeps its subwords"),
        (["vectors", "alignment", "lexicon", "score_steps"], Teach, "no system has a teacher"),
    ):
        for name in resolved.given.intersection(sections):
            is_set = any(getattr(recipe, name) != getattr(Recipe(), name) for recipe in recipes)
            if is_set and not (plan.of(stage) or plan.config.only):
                raise UserError(f"`{name}` would not be used, for {cause}. Remove it.")


def _plan_experiment(
    plan: Plan, experiment: Experiment, corpus: Corpus, recipes: dict[str, Recipe]
) -> Planned:
    # If a system loses the pairs that lack a photo, so do those that it is compared with.
    with_photos = plan.config.missing_images == "skip" and any(
        recipe.image_source == "own" for recipe in recipes.values()
    )
    name = f"{experiment.corpus}-with-photos" if with_photos else experiment.corpus
    systems: dict[str, list[Run]] = defaultdict(list)
    for system, recipe in recipes.items():
        tests = _test_sets(experiment, corpus, recipe, with_photos)
        for seed in dict.fromkeys(experiment.seeds):
            text = CorpusJobs(plan, corpus, recipe, seed, with_photos)
            trained = (jobs := SystemJobs(text)).train(tests, experiment.probes)
            for files, purpose in jobs.uses(tests):
                plan.note_use(files, purpose, system)
            if recipe.score_steps and jobs.teacher:
                for step, scores in plan_steps(text, jobs.teacher, trained).items():
                    systems[f"{system}+{step}"].append(Run(recipe, seed, None, scores))
            scores = list(plan_results(plan, f"{name}/{system}/seed{seed}", trained, recipe))
            systems[system].append(Run(recipe, seed, trained, scores))
    return Planned(experiment, name, systems)


def _test_sets(
    experiment: Experiment, corpus: Corpus, recipe: Recipe, with_photos: bool
) -> dict[str, Split]:
    """Those that the experiment names, or all. If that leaves none, the dev set is scored."""
    dev = corpus.dev or (corpus.train if recipe.learning != "unsupervised" else None)
    fallback = {"dev": dev} if dev else {}
    names = experiment.tests or corpus.tests
    chosen = {name: choose("test set", name, fallback | corpus.tests) for name in names}
    return {n: x for n, x in chosen.items() if not with_photos or _has_photos(x)} or fallback


def _has_photos(split: Split) -> bool:
    place = split.photos or split.features
    return place is not None and place.expanduser().exists()


def _plan_score_table(plan: Plan, planned: list[Planned]) -> None:
    rows = (
        ScoreRow(
            each.corpus, system, run.seed, x.label, x.direction, x.note(run.recipe), x.score.figures
        )
        for each in planned
        for system, runs in each.systems.items()
        for run in runs
        for x in run.scores
    )
    models = (job.folder for job in plan.of(PublishModel))
    translations = (job.translation for job in plan.of(PublishTranslation))
    plan.deliver(Scores(list(dict.fromkeys(rows)), [*models, *translations], plan.record))
