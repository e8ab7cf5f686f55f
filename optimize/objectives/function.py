"""Scores parameters by a function of the user's."""

import os
import random
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from idrl.core.errors import ErrorCode, IdrlError

from ..space import Params
from ..trials import Score, Trial


@dataclass(frozen=True)
class FunctionObjective:
    file: Path
    function: str
    maximize: bool
    gpus = 0

    @classmethod
    def named(cls, name: str, maximize: bool) -> Self:
        """From `FILE.py:FUNCTION`. It is loaded once here, so that a mistake starts no study."""
        file, _, function = name.rpartition(":")
        if not file.endswith(".py"):
            raise IdrlError(
                ErrorCode.BAD_OPTION,
                f"objective {name!r} is not detector, classifier or FILE.py:FUNCTION",
            )
        objective = cls(Path(file).resolve(), function, maximize)
        objective._load()
        return objective

    @property
    def measure(self) -> str:
        return f"{self.file.name}:{self.function}"

    def identity(self) -> Mapping[str, object]:
        return {"--maximize": self.maximize}

    def config(self, params: Params) -> Mapping[str, object]:
        return params

    def start(self, worker: int, threads: int) -> Callable[[Trial], Score]:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        function = self._load()

        def run(trial: Trial) -> Score:
            random.seed(trial.seed)
            np.random.seed(trial.seed)  # noqa: NPY002  (for the function's own use)
            return Score(float(function(dict(trial.params))))

        return run

    def _load(self) -> Callable[[Params], Any]:
        sys.path.append(str(self.file.parent))
        try:
            with redirect_stdout(sys.stderr):
                function = runpy.run_path(str(self.file)).get(self.function)
        except Exception as error:
            raise IdrlError(ErrorCode.BAD_OPTION, f"cannot load {self.file}: {error}") from error
        if not callable(function):
            raise IdrlError(ErrorCode.BAD_OPTION, f"{self.file} has no function {self.function}")
        loaded: Callable[[Params], Any] = function
        return loaded
