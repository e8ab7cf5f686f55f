import os
import signal
import time
from importlib import import_module
from pathlib import Path

import pytest

from idrl import IdrlError
from idrl.workers import Cluster, Failure, Workers


@pytest.fixture
def this(monkeypatch):
    """This module under a name by which a worker can import it."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return import_module(Path(__file__).stem)


def start(number):
    return obey


def refuse(number):
    raise ValueError("no model")


def obey(order):
    match order:
        case "raise":
            raise KeyError("lost")
        case "hang":
            time.sleep(60)
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case Path() if not order.exists():
            order.touch()
            os._exit(1)
    return order, os.getpid()


def test_each_kind_of_failure_costs_only_its_own_item(this, tmp_path):
    orders = ["raise", "hang", "die", tmp_path / "once", *range(6)]
    with Workers(this.start, 2, timeout=3) as workers:
        outcomes = dict(workers.map(orders))
    assert outcomes.pop("raise") == Failure("KeyError: 'lost'")
    assert outcomes.pop("hang") == Failure("stopped after 3 s")
    assert "died twice" in outcomes.pop("die").reason
    assert {order: value for order, (value, _) in outcomes.items()} == {o: o for o in orders[3:]}
    assert os.getpid() not in {pid for _, pid in outcomes.values()}


def test_items_are_drawn_only_as_workers_come_free(this):
    items = iter(range(1000))
    with Workers(this.start, 2) as workers:
        next(workers.map(items))
    assert next(items) == 2


def test_a_worker_that_cannot_start_ends_the_job(this):
    with pytest.raises(IdrlError, match="no model"), Workers(this.refuse, 1) as workers:
        list(workers.map([1]))


def test_no_ray_cluster_is_ever_started():
    with pytest.raises(IdrlError, match="running cluster"):
        Cluster("local")
