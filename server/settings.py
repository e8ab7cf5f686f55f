"""What an operator can set, and the sizes that follow from it."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from limits import parse_many

from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.cores import usable_cores

KEYS_VARIABLE = "IDRL_API_KEYS"
REVIEW_VARIABLE = "IDRL_REVIEW_KEY"

_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://(\[[\da-f:.]+]|[^A-Z/?#\[\]:]*)(:\d+)?")


def _keys_from_environment() -> list[str]:
    text = os.environ.get(KEYS_VARIABLE)
    keys = (text or "").replace(",", " ").split()
    if text is not None and not keys:  # a secret that failed to arrive must not open the server
        raise IdrlError(ErrorCode.BAD_OPTION, f"{KEYS_VARIABLE} is empty; fill it or unset it")
    return keys


@dataclass(frozen=True)
class Settings:
    """Each but the keys is the option of `idrl serve` with the same name."""

    keys: Sequence[str] = field(default_factory=_keys_from_environment, repr=False)
    public: bool = False
    allow_host: Sequence[str] = ()
    allow_origin: Sequence[str] = ()
    rate_limit: str = "600/minute"
    streams: int = field(default_factory=lambda: max(usable_cores() // 4, 1))
    queue: int = 32
    deadline: float = 60
    stuck_after: float = 60
    feedback: Path | None = None
    feedback_limit: int = 10_000
    review_key: str = field(default_factory=lambda: os.environ.get(REVIEW_VARIABLE, ""), repr=False)

    def __post_init__(self) -> None:
        _require(self.streams >= 1, "--streams must be 1 or more")
        _require(self.queue >= 0, "--queue must be 0 or more")
        _require(0 < self.deadline < math.inf, "--deadline must be above 0 and finite")
        _require(self.stuck_after > 0, "--stuck-after must be above 0")
        _require(self.feedback_limit >= 1, "--feedback-limit must be 1 or more")
        _require(
            not self.feedback or (len(self.review_key) >= 16 and self.review_key not in self.keys),
            f"--feedback needs {REVIEW_VARIABLE}: 16 characters or more, and not an API key",
        )
        try:
            [rate] = parse_many(self.rate_limit)
            allowed = rate.amount
        except ValueError:
            allowed = 0
        _require(allowed > 0, "--rate-limit must be one rate, like 600/minute or 10/second")
        for host in self.allow_host:
            _require(not {":", "/"} & set(host), f"--allow-host takes a name alone, not {host}")
        for origin in self.allow_origin:
            _require(
                origin == "*" or bool(_ORIGIN.fullmatch(origin)),
                f"--allow-origin must be like https://maps.example.org, not {origin}",
            )

    @property
    def workers(self) -> int:
        """One photo is decoded while the others are in the networks. More would only use memory."""
        return self.streams + 1


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise IdrlError(ErrorCode.BAD_OPTION, message)
