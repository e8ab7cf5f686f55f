"""Deep Q-learning (Mnih et al. 2015) on the two-step decision, and its calibration."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from idrl.core.decision import Actions
from idrl.models.q_network import QHead, QNetwork
from idrl.training.crop_features import CropFeatures
from idrl.training.replay import ReplayBuffer
from idrl.training.settings import ClassifierSettings

_EPISODES_PER_STEP = 64
_EXPLORING_LOOKS = 0.8
_DOUBT_STEPS = 500
_LEAST_CALIBRATION_CROPS = 30


@dataclass(frozen=True)
class Outcome:
    """Means over the episodes that the greedy policy plays."""

    reward: float
    top1: float
    looked_closer: float
    unsure: float


def epsilon(done: float, final: float) -> float:
    """The chance of a random action: from 1 down to `final` in the first half of training."""
    return max(final, 1 - 2 * done * (1 - final))


def learn(
    network: QNetwork, crops: CropFeatures, settings: ClassifierSettings, doubt_only: bool = False
) -> Iterator[int]:
    """Trains in place, and yields after each step. `doubt_only` learns just when to look closer."""
    steps = _DOUBT_STEPS if doubt_only else settings.steps
    actions = Actions(len(network.first.rewards))
    target, replay_buffer = copy.deepcopy(network).eval(), ReplayBuffer(settings.replay_size)
    trained = network.gain if doubt_only else network
    rate = settings.learning_rate * (5 if doubt_only else 1)
    optimizer = torch.optim.AdamW(trained.parameters(), rate, weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    for step in range(1, steps + 1):
        # Play. Exploring favours the closer look: final actions teach the same, taken or not.
        met = torch.randint(len(crops), (_EPISODES_PER_STEP,))
        with torch.no_grad():
            greedy = network.eval().glance(crops.glance[met])["values"].argmax(1)
        exploring = torch.rand(len(met)) < epsilon(step / steps, settings.final_epsilon)
        by_chance = torch.rand(len(met)) < _EXPLORING_LOOKS
        replay_buffer.add(met, torch.where(exploring, by_chance, greedy == actions.look_closer))

        # Replay. A label gives the reward of every final action; only the closer look bootstraps.
        met, looked = replay_buffer.sample(settings.batch_size)
        rewards = network.first.rewards[crops.labels[met]]
        first = network.train(not doubt_only).glance(crops.glance[met])
        loss = F.mse_loss(first["values"][:, : actions.look_closer], rewards)
        if looked.sum() > 1:
            closer = crops.closer[met[looked]]
            second = network.closer(closer, first["state"][looked].detach())
            with torch.no_grad():
                state = target.glance(crops.glance[met[looked]])["state"]
                later = target.closer(closer, state)["values"].amax(1)
            worth = settings.rewards.look_closer + later
            loss = loss + F.mse_loss(second["values"], rewards[looked])
            loss = loss + F.mse_loss(first["values"][looked, actions.look_closer], worth)
        network.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % settings.target_every == 0:
            target.load_state_dict(network.state_dict())
        network.eval()
        yield step


def learn_doubt(network: QNetwork, unseen: CropFeatures, settings: ClassifierSettings) -> None:
    """Refit the temperatures and the worth of a closer look on crops that were not memorised."""
    everything = torch.ones(len(unseen), dtype=torch.bool)
    _calibrate(network, unseen, everything, everything)
    for _ in learn(network, unseen, settings, doubt_only=True):
        pass
    looks = _both_looks(network, unseen)[2]
    _calibrate(network, unseen, ~looks, looks)


def play(network: QNetwork, crops: CropFeatures, settings: ClassifierSettings) -> Outcome:
    actions = Actions(len(network.first.rewards))
    first, second, looks = _both_looks(network, crops)
    values = second["values"].where(looks[:, None], first["values"][:, : actions.look_closer])
    taken = values.argmax(1)
    reward = network.first.rewards[crops.labels, taken] + looks * settings.rewards.look_closer
    right = values[:, : actions.labels].argmax(1) == crops.labels
    means = (reward, right, looks, taken == actions.unsure)
    return Outcome(*(each.float().mean().item() for each in means))


@torch.no_grad()
def _both_looks(
    network: QNetwork, crops: CropFeatures
) -> tuple[dict[str, Tensor], dict[str, Tensor], Tensor]:
    first = network.eval().glance(crops.glance)
    looks = first["values"].argmax(1) == Actions(len(network.first.rewards)).look_closer
    return first, network.closer(crops.closer, first["state"]), looks


def _calibrate(network: QNetwork, crops: CropFeatures, glanced: Tensor, looked: Tensor) -> None:
    first, second, _ = _both_looks(network, crops)
    _fit_temperature(network.first, first["probabilities"][glanced], crops.labels[glanced])
    _fit_temperature(network.second, second["probabilities"][looked], crops.labels[looked])


def _fit_temperature(head: QHead, probabilities: Tensor, labels: Tensor) -> None:
    """Temperature scaling (Guo et al. 2017), by a search over one number."""
    if len(labels) >= _LEAST_CALIBRATION_CROPS:
        logits, factors = probabilities.clamp(min=1e-30).log(), torch.logspace(-0.3, 0.9, 97)
        losses = torch.stack([F.cross_entropy(logits / factor, labels) for factor in factors])
        head.temperature *= factors[losses.argmin()]
