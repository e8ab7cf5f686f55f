"""Trains a finished detector search's best three and its base settings for longer, by seed.

    python benchmarks/confirm_search.py --data coco.json --trial-steps 600 --out studies/night

It takes the options of `idrl search`; `--out` is the finished study. Give more steps and photos.
"""

import argparse
import statistics

import optuna
from idrl.optimize.request import read_study
from idrl.optimize.study import Machines, hire
from idrl.optimize.trials import Trial

from idrl.cli import search

SEEDS = 1000, 1001, 1002


def main():
    commands = argparse.ArgumentParser().add_subparsers()
    search.add_to(commands)
    options = commands.choices["search"].parse_args()
    stored = optuna.load_study(study_name="idrl", storage=f"sqlite:///{options.out}/study.db")
    scored = [trial for trial in stored.trials if trial.value is not None]
    best = sorted(scored, key=lambda trial: trial.value, reverse=True)[:3]
    entrants = {"base settings": {}} | {f"trial {trial.number}": trial.params for trial in best}
    trials = [Trial(n, seed, p) for n, p in enumerate(entrants.values()) for seed in SEEDS]
    machines = Machines(options.workers, options.threads, options.ray)
    with hire(read_study(options).objective, machines, len(trials)) as workers:
        outcomes = sorted(workers.map(trials), key=lambda pair: pair[0].seed)
    print("| | Mean | Standard deviation | By seed |\n|---|---|---|---|")
    for number, name in enumerate(entrants):
        values = [score.value for trial, score in outcomes if trial.number == number]
        mean, spread = statistics.mean(values), statistics.stdev(values)
        print(f"| {name} | {mean:.1f} | {spread:.1f} | {', '.join(f'{v:.1f}' for v in values)} |")


if __name__ == "__main__":
    main()
