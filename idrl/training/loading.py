"""Feeds a training loop with batches, each of which is made from its step's number."""

import itertools
from collections.abc import Iterator

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

_MOST_WORKERS = 8


def batches_from[T](batches: Dataset[T], step: int, device: torch.device) -> Iterator[T]:
    """On a CPU, training takes every core and the batches are made in line."""
    workers = min(torch.get_num_threads() - 1, _MOST_WORKERS) if device.type == "cuda" else 0
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(step),
        num_workers=workers,
        pin_memory=workers > 0,
        worker_init_fn=_use_one_core,
    )
    return iter(loader)


def _use_one_core(_: int) -> None:
    cv2.setNumThreads(1)
