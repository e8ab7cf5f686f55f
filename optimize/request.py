"""Turns the options of `idrl search` into a study. A function's search does without torch."""

from argparse import Namespace
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.formats import Reader
from idrl.io.datasets.samples import Sample

from .objectives.function import FunctionObjective
from .search import Plan
from .space import Space
from .study import Latency, Machines, Study, run_study

_SPACES = Path(__file__).parent / "spaces"


def search(options: Namespace) -> dict[str, object]:
    machines = Machines(
        options.workers, options.threads, options.ray, options.trial_time, options.storage
    )
    return run_study(read_study(options), machines, options.out)


def read_study(options: Namespace) -> Study:
    if options.max_latency and options.objective != "detector":
        raise IdrlError(ErrorCode.BAD_OPTION, "--max-latency is for the detector")
    if (options.extra or options.imagenet) and options.objective != "detector":
        raise IdrlError(ErrorCode.BAD_OPTION, "--extra and --imagenet are for the detector")
    plan = Plan(options.population, options.seed, options.steps, options.time)
    build = {"detector": _detector, "classifier": _classifier}.get(options.objective, _function)
    return build(options, plan)


def _detector(options: Namespace, plan: Plan) -> Study:
    from idrl.training.detector_learner import DetectorData
    from idrl.training.settings import DetectorSettings, read_settings

    from .objectives.detector import DetectorObjective
    from .objectives.stage import Effort

    default = ["detector.toml", "latency.toml"] if options.max_latency else ["detector.toml"]
    space = _space(options, *default)
    base = read_settings(DetectorSettings, options.config, "detector")
    reader, (train, val) = _reader(options), _train_and_val(options, base.seed)
    data = DetectorData(train, val, reader.read(map(Path.absolute, options.extra)))
    effort = Effort(
        options.trial_steps or 150, options.trial_photos or 400, options.trial_val_photos or 60
    )
    start = options.start and options.start.absolute()
    objective = DetectorObjective(base, effort, data, start, options.imagenet)
    objective.check(space)
    most = options.max_latency
    latency = Latency(most, objective.within(most)) if most else None
    return Study(objective, space, options.method, plan, latency)


def _classifier(options: Namespace, plan: Plan) -> Study:
    from idrl.training.classifier import ClassifierData
    from idrl.training.settings import ClassifierSettings, read_settings

    from .objectives.classifier import ClassifierObjective
    from .objectives.stage import Effort

    space = _space(options, "classifier.toml")
    base = read_settings(ClassifierSettings, options.config, "classifier")
    train, val = _train_and_val(options, base.seed)
    train, tune = _reader(options).read_tune(train, [], base.seed)
    effort = Effort(
        options.trial_steps or 1000, options.trial_photos or 2000, options.trial_val_photos or 500
    )
    start = options.start and options.start.absolute()
    objective = ClassifierObjective(base, effort, ClassifierData(train, val, tune), start)
    objective.check(space)
    return Study(objective, space, options.method, plan)


def _function(options: Namespace, plan: Plan) -> Study:
    objective = FunctionObjective.named(options.objective, options.maximize)
    if not options.space:
        raise IdrlError(ErrorCode.BAD_OPTION, "a function needs --space: see docs/search.md")
    return Study(objective, Space.read(options.space), options.method, plan)


def _space(options: Namespace, *default: str) -> Space:
    return Space.read(*[options.space] if options.space else (_SPACES / name for name in default))


def _reader(options: Namespace) -> Reader:
    """Paths are made absolute, because a cluster's workers start in other folders."""
    return Reader(options.images and options.images.absolute(), options.label_map)


def _train_and_val(options: Namespace, seed: int) -> tuple[list[Sample], list[Sample]]:
    if not options.data:
        raise IdrlError(ErrorCode.BAD_OPTION, f"give the {options.objective}'s photos to --data")
    train, val = ([*map(Path.absolute, paths)] for paths in (options.data, options.val))
    return _reader(options).read_train_and_val(train, val, seed)
