from unittest.mock import Mock

import pytest
from idrl.optimize.objectives import classifier
from idrl.optimize.objectives.detector import DetectorObjective
from idrl.optimize.objectives.stage import Effort
from idrl.optimize.space import Range, Space
from idrl.optimize.trials import Trial

from idrl import IdrlError, Pipeline
from idrl.io.datasets.coco import read_coco
from idrl.training import q_learning
from idrl.training.classifier import ClassifierData
from idrl.training.detector_learner import DetectorData
from idrl.training.settings import ClassifierSettings, DetectorSettings


@pytest.fixture(scope="module")
def samples(toy_coco):
    return read_coco(toy_coco).samples


@pytest.fixture(scope="module")
def detector(samples):
    base = DetectorSettings(crop=128, pixels=57344, batch_size=2)
    return DetectorObjective(base, Effort(3, 4, 1), DetectorData(samples[:10], samples[10:]))


def test_a_detector_trial_repeats_by_its_seed_and_stops_below_the_bar(detector):
    run, params = detector.start(0, threads=1), {"frozen_blocks": 3, "dropout": 0.2}
    whole, stopped = run(Trial(0, 5, params)), run(Trial(1, 5, params, bar=101))
    assert whole.value > 50 and stopped.value is None and stopped.early == whole.early


def test_every_batch_size_sees_as_many_examples(detector):
    assert [detector.settings({"batch_size": size}, 0).steps for size in (1, 2, 6)] == [6, 3, 1]


@pytest.mark.parametrize("name", ["frozen_blocks", "learning_rat", "steps"])
def test_a_space_that_training_would_refuse_is_refused_at_once(detector, name):
    with pytest.raises(IdrlError, match=name):
        detector.check(Space({name: Range(low=1, high=3)}))


def test_the_latency_budget_screens_by_the_served_detectors_time(detector, pipeline, monkeypatch):
    monkeypatch.setattr(Pipeline, "load", lambda: pipeline)
    assert "over the budget" in detector.within(0.01)({"pixels": 20_000})
    assert detector.within(60_000)({"pixels": 20_000}) is None


def test_classifier_trials_share_the_frozen_features(samples, monkeypatch):
    monkeypatch.setattr(q_learning, "_DOUBT_STEPS", 5)
    monkeypatch.setattr(classifier, "encode_views", encode := Mock(wraps=classifier.encode_views))
    data = ClassifierData(samples[:8], samples[8:10], samples[10:])
    base = ClassifierSettings(side=56, views=1, batch_size=16)
    run = classifier.ClassifierObjective(base, Effort(60, 8, 2), data).start(0, threads=1)
    learnt, idle = (run(Trial(0, 0, {"learning_rate": rate})).value for rate in (3e-3, 1e-9))
    assert learnt > idle and encode.call_count == 1
