"""A training run of the DQLN: it mines, fine-tunes and Q-learns, and resumes at any point."""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from tqdm import tqdm

from idrl.core.decision import NOT_WASTE
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import require_choice
from idrl.io.datasets.samples import Sample, fingerprint, write_split
from idrl.io.files import read_json, sha256, write_json
from idrl.io.runs import open_run
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.models.encoders import Encoders
from idrl.models.q_network import QNetwork
from idrl.models.weights import load_tensors, save_tensors
from idrl.training.crop_features import CropFeatures, encode_samples, encode_views
from idrl.training.examples import cut_examples
from idrl.training.fine_tuning import fine_tune
from idrl.training.mining import Finder, as_served, in_scenes, served_boxes, with_false_alarms
from idrl.training.q_learning import Outcome, learn, learn_doubt, play
from idrl.training.settings import ClassifierSettings
from idrl.training.views import Views

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifierData:
    train: Sequence[Sample]
    val: Sequence[Sample]
    tune: Sequence[Sample]
    """Where doubt and calibration are fitted."""

    def fingerprints(self) -> list[str]:
        return [fingerprint(part) for part in vars(self).values()]

    @property
    def kinds(self) -> list[str]:
        return sorted({i.kind for sample in self.train for i in sample.instances if i.kind})


def train_classifier(
    data: ClassifierData,
    start: Path | None,
    settings: ClassifierSettings,
    out: Path,
    find: Finder | None = None,
) -> Outcome:
    """`start` is a weights file, or None for the public encoders. Returns validation figures."""
    counts = checked_labels(data, settings)
    given = {"data": data.fingerprints(), "kinds": data.kinds, "start": start and sha256(start)}
    given["detector"] = find.fingerprint if find else None
    with open_run(out, "classifier", settings.model_dump() | given):
        if (out / WEIGHTS).exists():
            return Outcome(**load_tensors(out / WEIGHTS)[1]["validation"])
        write_split(out, vars(data))
        data = mined(data, find, out)
        model = starting_model(start, counts, data.kinds, settings)
        views = Views(cut_examples(data.train, settings), settings)
        if model.kinds and not data.kinds:
            views = _with_own_kinds(model, views, settings)
        fine_tune(model, views, settings, out / "checkpoint.safetensors")
        train = kept(
            out / "train.safetensors",
            lambda: encode_views(model, views, settings.views, settings.seed),
        )
        val = kept(out / "val.safetensors", lambda: encode_samples(model, data.val))
        tune = kept(out / "tune.safetensors", lambda: encode_samples(model, data.tune))
        model.q_network = fit_q_network(model.q_network, train, val, tune, settings)
        outcome = play(model.q_network, val, settings)
        model.save(out / WEIGHTS, validation=asdict(outcome))
        return outcome


def starting_model(
    start: Path | None,
    counts: Mapping[str, int],
    kinds: Sequence[str],
    settings: ClassifierSettings,
) -> Dqln:
    """Takes over all of `start` that still fits. New labels drop its kinds."""
    earlier = Dqln.load(start, settings.side) if start else None
    kinds = kinds if settings.epochs else ()  # only fine-tuning teaches new ones
    if earlier and not kinds and list(earlier.labels) == list(counts):
        kinds = earlier.kinds
    q_network = starting_network(earlier, counts, kinds, settings)
    encoders = earlier.encoders if earlier else Encoders(settings.side)
    return Dqln(encoders, q_network, list(counts), kinds, settings.margin).eval()


def starting_network(
    earlier: Dqln | None,
    counts: Mapping[str, int],
    kinds: Sequence[str],
    settings: ClassifierSettings,
) -> QNetwork:
    torch.manual_seed(settings.seed)
    network = QNetwork(torch.tensor(settings.rewards.table(counts)), len(kinds))
    if earlier:
        parts = {"state", "waste", "waste_line"}
        if list(earlier.labels) == list(counts):
            parts |= {"logits", "temperature", "gain"}
        if list(earlier.kinds) == list(kinds):
            parts |= {"kinds", "kind_temperature"}
        state = earlier.q_network.state_dict()
        taken = {name: tensor for name, tensor in state.items() if parts & set(name.split("."))}
        network.load_state_dict(taken, strict=False)
    return network


def fit_q_network(
    start: QNetwork,
    train: CropFeatures,
    val: CropFeatures,
    tune: CropFeatures,
    settings: ClassifierSettings,
) -> QNetwork:
    """The best by validation reward, of `start` and the steps that are scored, each with doubt."""

    def scored(step: int) -> tuple[float, QNetwork]:
        candidate = copy.deepcopy(network)
        learn_doubt(candidate, tune, settings)
        outcome = play(candidate, val, settings)
        report = "step %d: validation reward %.3f, top-1 %.1f"
        log.info(report, step, outcome.reward, 100 * outcome.top1)
        return outcome.reward, candidate

    torch.manual_seed(settings.seed)
    network, every = copy.deepcopy(start), max(settings.steps // settings.validations, 1)
    candidates = [scored(0)]
    steps = tqdm(learn(network, train, settings), "Q-learning", settings.steps, disable=None)
    candidates += [scored(step) for step in steps if step % every == 0 or step == settings.steps]
    return max(candidates, key=lambda candidate: candidate[0])[1]


def checked_labels(data: ClassifierData, settings: ClassifierSettings) -> dict[str, int]:
    """The labels in order, each with its number of training examples."""
    counts = {
        name: Counter(label for s in samples for label, _ in s.labelled if label != NOT_WASTE)
        for name, samples in vars(data).items()
    }
    if len(counts["train"]) < 2:
        shown = next(map(repr, counts["train"]), "none")
        raise IdrlError(
            ErrorCode.BAD_DATA,
            f"the training photos must show at least two labels, but show {shown}",
        )
    for name, count in counts.items():
        if not count:
            raise IdrlError(ErrorCode.BAD_DATA, f"the {name} photos hold no labelled object")
        if unknown := sorted(count.keys() - counts["train"].keys()):
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"only the {name} photos show {', '.join(unknown)}; add examples to train on",
            )
    for true, costs in settings.costs.items():
        for label in true, *costs:
            require_choice("a label with a cost", label, [*sorted(counts["train"]), NOT_WASTE])
        if true in costs:
            raise IdrlError(
                ErrorCode.BAD_OPTION, f"{true!r} named {true!r} is right: it has no cost"
            )
    if single := sorted(label for label, count in counts["train"].items() if count == 1):
        log.warning("only one training example of: %s", ", ".join(single))
    return dict(sorted(counts["train"].items()))


def mined(data: ClassifierData, find: Finder | None, run: Path) -> ClassifierData:
    """With the detector's false alarms, and its boxes in the parts that are not trained on."""
    if not find:
        return data
    samples, path = [*data.train, *data.val, *data.tune], run / "detections.json"
    if not path.exists():
        progress = tqdm(samples, "finding false alarms", unit="photo", disable=None, leave=False)
        write_json(path, [in_scenes(find, sample) for sample in progress], indent=None)
    found = iter(read_json(path, ErrorCode.RUN_CONFLICT))
    train = [with_false_alarms(s, [tuple(box) for _, box in next(found)]) for s in data.train]
    val, tune = (
        [as_served(s, served_boxes(next(found))) for s in part] for part in (data.val, data.tune)
    )
    return ClassifierData(train, _if_labelled(val, data.val), _if_labelled(tune, data.tune))


def _if_labelled(served: Sequence[Sample], annotated: Sequence[Sample]) -> Sequence[Sample]:
    """A detector that is new to a user's tiny objects may have missed every one."""
    labels = {label for sample in served for label, _ in sample.labelled}
    return served if labels - {NOT_WASTE} else annotated


@torch.no_grad()
def _with_own_kinds(model: Dqln, views: Views, settings: ClassifierSettings) -> Views:
    """Data without kinds is given the model's own answers, so that it does not forget them."""
    crops, names = encode_views(model, views, 1, settings.seed), [*model.kinds, ""]
    state = model.q_network.glance(crops.glance)["state"]
    kinds = model.q_network.closer(crops.closer, state)["kinds"].argmax(1).tolist()
    pairs = zip(views.examples, kinds, strict=True)
    return Views([replace(example, kind=names[kind]) for example, kind in pairs], settings)


def kept(path: Path, encode: Callable[[], CropFeatures]) -> CropFeatures:
    """Encoding is slow, so a resumed run reads it back."""
    if not path.exists():
        save_tensors(path, vars(encode()))
    return CropFeatures(**load_tensors(path)[0])
