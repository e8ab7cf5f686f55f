"""Deep Q-learning (Mnih et al. 2015) on the two-step decision."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from idrl.core.decision import Actions
from idrl.inference.classifier import wants_closer_look
from idrl.models.q_network import QNetwork
from idrl.training.calibration import blend_looks, calibrate, fit_temperature
from idrl.training.crop_features import CropFeatures
from idrl.training.replay import ReplayBuffer
from idrl.training.settings import ClassifierSettings

_EPISODES_PER_STEP = 64
_EXPLORING_LOOKS = 0.8
_DOUBT_STEPS = 500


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
    network: QNetwork,
    crops: CropFeatures,
    settings: ClassifierSettings,
    doubt_only: bool = False,
    rewards: Tensor | None = None,
) -> Iterator[int]:
    """Trains in place, and yields after each step. `doubt_only` learns just when to look closer.

    `rewards` replaces what each crop's label would give each final action. NaN is not known.
    """
    rewards = network.first.rewards[crops.labels] if rewards is None else rewards
    steps = _DOUBT_STEPS if doubt_only else settings.steps
    actions = Actions(network.labels)
    network.set_dropout(settings.dropout)
    target, replay_buffer = copy.deepcopy(network).eval(), ReplayBuffer(settings.replay_size)
    trained = network.gain if doubt_only else network
    rate = settings.learning_rate * (5 if doubt_only else 1)
    optimizer = torch.optim.AdamW(trained.parameters(), rate, weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    for step in range(1, steps + 1):
        # Play. Exploring favours the closer look: final actions teach the same, taken or not.
        met = torch.randint(len(crops), (_EPISODES_PER_STEP,))
        with torch.no_grad():
            greedy = wants_closer_look(network.eval().glance(crops.glance[met])["values"].numpy())
        exploring = torch.rand(len(met)) < epsilon(step / steps, settings.final_epsilon)
        by_chance = torch.rand(len(met)) < _EXPLORING_LOOKS
        replay_buffer.add(met, torch.where(exploring, by_chance, torch.from_numpy(greedy)))

        # Replay. A label gives the reward of every final action; only the closer look bootstraps.
        met, looked = replay_buffer.sample(settings.batch_size)
        first = network.train(not doubt_only).glance(crops.glance[met])
        loss = _error(first["values"][:, : actions.look_closer], rewards[met])
        if looked.sum() > 1:
            closer = crops.closer[met[looked]]
            second = network.closer(closer, first["state"][looked].detach())
            with torch.no_grad():
                state = target.glance(crops.glance[met[looked]])["state"]
                later = target.closer(closer, state)["values"]
                best, otherwise = first["values"][looked, : actions.look_closer].max(1)
            # Judged by the closer look's values alone: a look that changes no action gains nothing.
            gain = later.amax(1) - later.gather(1, otherwise[:, None])[:, 0]
            worth = best + gain - settings.look_cost
            loss = loss + _error(second["values"], rewards[met[looked]])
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
    """Refit the calibration and the worth of a closer look on crops that were not memorised."""
    blend_looks(network.eval(), unseen)
    with torch.no_grad():
        first = network.first.raw(unseen.glance)
        second = network.second.raw(unseen.closer, [first.state])
    calibrate(network.first, first, unseen)
    calibrate(network.second, second, unseen)
    for _ in learn(network, unseen, settings, doubt_only=True):
        pass
    looks, waste = _both_looks(network, unseen)[2], unseen.labels < network.labels
    for head, logits, ends in (network.first, first, ~looks), (network.second, second, looks):
        fit_temperature(head.temperature, logits.labels[ends & waste], unseen.labels[ends & waste])


def play(network: QNetwork, crops: CropFeatures, settings: ClassifierSettings) -> Outcome:
    return Outcome(*(each.float().mean().item() for each in episodes(network, crops, settings)))


def episodes(
    network: QNetwork,
    crops: CropFeatures,
    settings: ClassifierSettings,
    looks: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """An `Outcome`'s fields, crop by crop. `looks` overrules the choice to look closer."""
    actions = Actions(network.labels)
    first, second, wanted = _both_looks(network, crops)
    looks = wanted if looks is None else looks
    first["values"] = first["values"][:, : actions.look_closer]
    last = {name: second[name].where(looks[:, None], first[name]) for name in second}
    taken = last["values"].argmax(1)
    reward = network.first.rewards[crops.labels, taken] - looks * settings.look_cost
    named = taken.where(taken < actions.labels, last["probabilities"].argmax(1))
    right = (named == crops.labels)[crops.labels < actions.labels]
    return reward, right, looks, taken == actions.unsure


def _error(values: Tensor, rewards: Tensor) -> Tensor:
    known = ~rewards.isnan()
    return F.mse_loss(values[known], rewards[known])


@torch.no_grad()
def _both_looks(
    network: QNetwork, crops: CropFeatures
) -> tuple[dict[str, Tensor], dict[str, Tensor], Tensor]:
    first = network.eval().glance(crops.glance)
    looks = wants_closer_look(first["values"].numpy())
    return first, network.closer(crops.closer, first["state"]), torch.from_numpy(looks)
