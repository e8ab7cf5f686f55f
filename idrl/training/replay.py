"""The experience that Q-learning draws its batches from."""

import torch
from torch import Tensor


class ReplayBuffer:
    """A ring of the latest episodes: the crop that each one met, and whether it looked closer.

    That is the whole transition, since the crop's label gives the reward of every final action.
    """

    def __init__(self, capacity: int) -> None:
        self._episodes = torch.zeros(capacity, 2, dtype=torch.int64)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._episodes))

    def add(self, crops: Tensor, looked: Tensor) -> None:
        places = (self._added + torch.arange(len(crops))) % len(self._episodes)
        self._episodes[places] = torch.stack([crops, looked.long()], 1)
        self._added += len(crops)

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        crops, looked = self._episodes[torch.randint(len(self), (count,))].unbind(1)
        return crops, looked.bool()
