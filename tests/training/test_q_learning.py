from dataclasses import replace

import pytest
import torch

from idrl.core.decision import NOT_WASTE, Rewards
from idrl.models.q_network import STATE, QNetwork
from idrl.training.calibration import blend_looks, calibrate
from idrl.training.classifier import fit_q_network
from idrl.training.crop_features import UNKNOWN, CropFeatures
from idrl.training.q_learning import episodes, epsilon, play
from idrl.training.replay import ReplayBuffer
from idrl.training.settings import ClassifierSettings

SETTINGS = ClassifierSettings(steps=300, validations=1, target_every=20)
COUNTS = {"a": 100, "b": 100, "c": 100}


def crops(glance_sees, closer_sees, seed):
    """Three labels. Each look's features show the label, or are noise."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(300) % 3
    looks = [torch.randn(300, width, generator=generator) for width in (960, 768)]
    for features, sees in zip(looks, (glance_sees, closer_sees), strict=True):
        features[:, :300] += sees * torch.eye(3)[labels].repeat(1, 100)
    return CropFeatures(*looks, labels, torch.full_like(labels, UNKNOWN))


def fitted(counts, train, val, tune):
    torch.manual_seed(0)
    start = QNetwork(torch.tensor(Rewards().table(counts)))
    return fit_q_network(start, train, val, tune, SETTINGS)


@pytest.mark.parametrize(
    ("glance_sees", "closer_sees", "looks", "unsure"),
    [(True, True, 0, 0), (False, True, 1, 0), (False, False, 0, 1)],
)
def test_the_agent_pays_to_look_or_gives_up_only_when_that_earns_more(
    glance_sees, closer_sees, looks, unsure
):
    train, val, tune, test = (crops(glance_sees, closer_sees, seed) for seed in range(4))
    outcome = play(fitted(COUNTS, train, val, tune), test, SETTINGS)
    assert outcome.looked_closer == pytest.approx(looks, abs=0.1)
    assert outcome.unsure == pytest.approx(unsure, abs=0.1)
    assert outcome.top1 > 0.95 or unsure


def test_the_agent_learns_to_reject_what_is_no_waste():
    train, val, tune, test = (crops(True, True, seed) for seed in range(4))
    network = fitted({"a": 100, "b": 100}, train, val, tune)  # so the third label is no waste
    taken = network.glance(test.glance)["values"][:, :-1].argmax(1)
    assert ((taken == 3) == (test.labels == 2)).float().mean() > 0.95


def test_the_closer_look_takes_in_what_only_the_glance_has_seen():
    train, val, tune, test = (crops(True, False, seed) for seed in range(4))
    network = fitted(COUNTS, train, val, tune)
    network.second.naming[:, STATE:] = 0

    def top1():
        return episodes(network, test, SETTINGS, test.labels >= 0)[1].float().mean()

    assert top1() < 0.5
    blend_looks(network, tune)
    assert top1() > 0.9


def test_crops_with_kinds_calibrate_a_model_that_has_none():
    tune, network = crops(True, True, 0), QNetwork(torch.tensor(Rewards().table(COUNTS))).eval()
    with torch.no_grad():
        calibrate(network.first, network.first.raw(tune.glance), replace(tune, kinds=tune.labels))
    assert network.first.kind_temperature == pytest.approx(1, abs=0.03)


def test_rewards_favour_a_rare_label_and_follow_the_costs():
    costs = {"glass": {"paper": 3}, NOT_WASTE: {"glass": 0.5}}
    glass, paper, ground = Rewards(0.4, costs).table({"glass": 10, "paper": 40})
    assert glass == pytest.approx([5 / 3 * reward for reward in (1, -3, 0.4, -1)])
    assert paper == pytest.approx([5 / 6 * reward for reward in (-1, 1, 0.4, -1)])
    assert ground == [-0.5, 0, 0, 0.3]


def test_epsilon_falls_for_half_the_run_and_then_stays():
    assert [epsilon(done, 0.2) for done in (0, 0.25, 0.5, 1)] == pytest.approx([1, 0.6, 0.2, 0.2])


def test_replay_forgets_the_oldest_episodes():
    replay_buffer = ReplayBuffer(4)
    for met in torch.arange(6).split(3):
        replay_buffer.add(met, met % 2 == 1)
    met, looked = replay_buffer.sample(200)
    assert set(met.tolist()) == {2, 3, 4, 5} and torch.equal(looked, met % 2 == 1)
