"""A whole search, from its description to its report."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from idrl.inference.cores import usable_cores
from idrl.workers import Cluster, Workers

from .ledger import open_ledger
from .methods import choose_method
from .report import write_report
from .search import Plan, Search
from .space import Space
from .trials import Objective, Score, Screen, Trial


@dataclass(frozen=True)
class Study:
    """What decides the results. A folder refuses another."""

    objective: Objective
    space: Space
    method: str
    plan: Plan
    latency: Latency | None = None


@dataclass(frozen=True)
class Latency:
    milliseconds: float
    screen: Screen


@dataclass(frozen=True)
class Machines:
    """Where trials run and are stored. By default: a worker a core, and SQLite."""

    workers: int | None = None
    threads: int | None = None
    ray: str | None = None
    trial_seconds: float | None = None
    storage: str | None = None


def run_study(study: Study, machines: Machines, out: Path) -> dict[str, object]:
    objective, plan, latency = study.objective, study.plan, study.latency
    method = choose_method(study.method, plan.population)
    identity = {
        **objective.identity(),
        "objective": objective.measure,
        "space": study.space.to_dict(),
        "--method": study.method,
        "--population": plan.population,
        "--steps": plan.steps,
        "--seed": plan.seed,
        "--max-latency": latency and latency.milliseconds,
    }
    with open_ledger(out, machines.storage, identity, study.space, objective.maximize) as ledger:
        with hire(objective, machines, plan.population) as workers:
            screen = latency.screen if latency else None
            Search(ledger, workers, plan, screen).run(study.space, method)
        return write_report(ledger, objective, study.space, out)


def hire(objective: Objective, machines: Machines, population: int) -> Workers[Trial, Score]:
    threads = machines.threads or 1
    if machines.ray is not None:
        cluster = Cluster(machines.ray, threads)
        count = min(machines.workers or cluster.capacity, cluster.capacity, population)
    else:
        cluster, cores = None, usable_cores()
        count = min(machines.workers or objective.gpus or max(cores // threads, 1), population)
        threads = machines.threads or max(cores // count, 1)
    start = partial(objective.start, threads=threads)
    return Workers(start, count, cluster=cluster, timeout=machines.trial_seconds)
