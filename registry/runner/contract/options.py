"""How to run a job: the options that the script shares with `registry rerun` and `measure`."""

import argparse
import re
from dataclasses import dataclass, fields

MIN_ATTEMPTS, MAX_ATTEMPTS = 3, 99
TIME_LIMIT = 900.0
EVERY_CARD = "all"
_NUMBER = r"[0-9]{1,6}(?:\.[0-9]+)?"
_SECONDS_IN = {"h": 3600, "m": 60, "min": 60, "s": 1}
_DURATION_PART = re.compile(rf"({_NUMBER}) *(h|min|m|s) *")


@dataclass(frozen=True)
class Options:
    devices: tuple[str, ...] = ("cuda",)
    attempts: int = MIN_ATTEMPTS
    time_limit: float = TIME_LIMIT
    budget: float | None = None  # seconds
    confine: bool | None = None  # None: where that works
    fork: bool = True
    shared_card: bool = False

    @classmethod
    def of(cls, parsed: argparse.Namespace) -> "Options":
        given = {field.name: getattr(parsed, field.name) for field in fields(cls)}
        given["devices"] = tuple(parsed.devices or cls.devices)
        return cls(**given)

    def arguments(self) -> list[str]:
        """The command line that gives these."""
        given = [f"--device={name}" for name in self.devices]
        given += ["--attempts", str(self.attempts), "--time-limit", f"{self.time_limit:f}"]
        if self.budget is not None:
            given += ["--budget", f"{self.budget:f}s"]
        if self.confine is not None:
            given.append("--confine" if self.confine else "--no-confine")
        if not self.fork:
            given.append("--no-fork")
        if self.shared_card:
            given.append("--shared-card")
        return given


def add_options(parser: argparse.ArgumentParser, *, for_a_try: bool = False) -> None:
    """A try has no budget, and its own --attempts."""
    parser.add_argument(
        "--device",
        type=device,
        action="append",
        dest="devices",
        metavar="DEVICE",
        help=f"cuda (the default), cuda:N, cpu, or {EVERY_CARD} for every card; repeat it for "
        f"several",
    )
    if not for_a_try:
        parser.add_argument(
            "--attempts",
            type=_attempts,
            default=MIN_ATTEMPTS,
            metavar="N",
            help="3 (default) to 99",
        )
        parser.add_argument(
            "--budget", type=duration, metavar="TIME", help="stop within this, such as 1h or 20m"
        )
    parser.add_argument(
        "--time-limit",
        type=_seconds,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help=f"for each attempt, compiling included (default {TIME_LIMIT:g})",
    )
    parser.add_argument(
        "--confine",
        action=argparse.BooleanOptionalAction,
        help="keep the code from your files and the network, or stop if that cannot be done "
        "(default: confined where Linux allows)",
    )
    parser.add_argument(
        "--no-fork", dest="fork", action="store_false", help="import torch anew for each attempt"
    )
    parser.add_argument(
        "--shared-card", action="store_true", help="go on though another process holds the card"
    )


def duration(text: str) -> float:
    """Parses a time into seconds. A bare number is refused, since it could be minutes as well."""
    spelled = text.strip().lower()
    parts = _DURATION_PART.findall(spelled)
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    if _DURATION_PART.sub("", spelled) or not 0 < seconds < 1e6:
        raise argparse.ArgumentTypeError("use a time with its unit, such as 1h, 1h30m, 20m or 90s")
    return seconds


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("use I/N, where I is from 1 to N")
    return int(match[1]), int(match[2])


def device(text: str) -> str:
    if not re.fullmatch(f"cpu|cuda(:[0-9]{{1,4}})?|{EVERY_CARD}", text):
        raise argparse.ArgumentTypeError(f"use cuda, cuda:N, cpu or {EVERY_CARD}")
    return text


def _attempts(text: str) -> int:
    if not (text.isdecimal() and MIN_ATTEMPTS <= int(text) <= MAX_ATTEMPTS):
        raise argparse.ArgumentTypeError(f"use a number from {MIN_ATTEMPTS} to {MAX_ATTEMPTS}")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(_NUMBER, text) or not float(text):
        raise argparse.ArgumentTypeError("use a number of seconds above zero")
    return float(text)
