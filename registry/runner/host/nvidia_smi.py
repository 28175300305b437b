"""Reads the card through nvidia-smi. It only ever queries, and what it cannot read is None."""

import os
import re
import subprocess
from dataclasses import dataclass
from typing import Any

# NVML's clock event reasons, by bit.
_REASONS = (
    *("gpu_idle", "applications_clocks", "sw_power_cap", "hw_slowdown", "sync_boost"),
    *("sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "display_clocks"),
)
_LISTED_CARD = re.compile(r"GPU \d+: .*\(UUID: (\S+)\)")
_LISTED_SLICE = re.compile(r"MIG .* Device +(\d+): \(UUID: (\S+)\)")
_SLICE_INSTANCE = re.compile(r"MIG Device\n *Index *: (\d+)\n *GPU Instance ID *: (\d+)")
_PROCESS_INSTANCE = re.compile(r"GPU instance ID *: (\d+)\n.*\n *Process ID *: \d+")


@dataclass(frozen=True)
class _Card:
    uuid: str | None  # of the whole card, which is all that --id takes
    sliced: bool = False
    our_slice: str | None = None  # its index, where that can be told


def describe(uuid: str | None) -> dict[str, Any]:
    """`uuid` is the one that torch reports, here and below."""
    card = _locate(uuid)
    driver, power, mig = _fields(card, "driver_version", "power.limit", "mig.mode.current")
    return {
        "driver": driver,
        "powerLimitWatts": _number(power),
        "mig": card.sliced or mig == "Enabled",
    }


def processes(uuid: str | None) -> int | None:
    """How many processes hold the card, or our slice of it."""
    return _processes(_locate(uuid))


def conditions(uuid: str | None) -> dict[str, Any]:
    """Call this from the process that holds the card: it takes one process to be its own."""
    card = _locate(uuid)
    sm, memory, temperature = _fields(card, "clocks.sm", "clocks.mem", "temperature.gpu")
    # Newer drivers renamed the field, and one unknown field fails a whole query.
    mask = (
        _fields(card, "clocks_event_reasons.active")[0]
        or _fields(card, "clocks_throttle_reasons.active")[0]
    )
    # In a container the ids are the host's, so they are counted, not matched. An empty list hides
    # even this process, and so says nothing.
    holders = _processes(card)
    return {
        "smClockMhz": _number(sm),
        "memoryClockMhz": _number(memory),
        "temperatureCelsius": _number(temperature),
        "throttleReasons": _reasons(mask),
        "otherProcesses": holders - 1 if holders else None,
    }


def _locate(uuid: str | None) -> _Card:
    """Finds the card. For a MIG slice, torch reports the slice's UUID or the card's."""
    slices: dict[str, dict[str, str]] = {}  # by card, each slice's index by its UUID
    current: dict[str, str] = {}
    for line in (_run("-L") or "").splitlines():
        if listed := _LISTED_CARD.search(line):
            current = slices.setdefault(listed[1], {})
        elif listed := _LISTED_SLICE.search(line):
            current[listed[2]] = listed[1]
    as_slice = (uuid or "").replace("GPU-", "MIG-")
    for card, own in slices.items():
        if own and (uuid in (None, card) or as_slice in own):
            chosen = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]
            only = next(iter(own.values())) if len(own) == 1 else None
            return _Card(card, sliced=True, our_slice=own.get(chosen) or own.get(as_slice) or only)
    return _Card(uuid)


def _processes(card: _Card) -> int | None:
    if not card.sliced:
        rows = _rows(card, "--query-compute-apps=pid")
        return None if rows is None else sum(row.isdigit() for row in rows)
    # Slices share memory and cache only within one GPU instance, and only -q names a process's.
    report = _run("-q", f"--id={card.uuid}") or ""
    ours = dict(_SLICE_INSTANCE.findall(report)).get(card.our_slice)
    return None if ours is None else _PROCESS_INSTANCE.findall(report).count(ours)


def _fields(card: _Card, *fields: str) -> list[str | None]:
    rows = _rows(card, f"--query-gpu={','.join(fields)}") or []
    cells = [cell.strip() for cell in rows[0].split(",")] if len(rows) == 1 else []
    if len(cells) != len(fields):
        return [None] * len(fields)
    return [None if cell.startswith("[") or cell == "N/A" else cell for cell in cells]


def _rows(card: _Card, query: str) -> list[str] | None:
    only_ours = [f"--id={card.uuid}"] if card.uuid else []
    reply = _run(query, "--format=csv,noheader,nounits", *only_ours)
    return None if reply is None else [row.strip() for row in reply.splitlines() if row.strip()]


def _run(*arguments: str) -> str | None:
    command = ["nvidia-smi", *arguments]
    try:
        reply = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return reply.stdout


def _number(cell: str | None) -> int | None:
    return round(float(cell)) if cell and re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) else None


def _reasons(mask: str | None) -> list[str] | None:
    if not mask or not re.fullmatch("0x[0-9A-Fa-f]+", mask):
        return None
    bits = [bit for bit in range(64) if int(mask, 16) >> bit & 1]
    return [_REASONS[bit] if bit < len(_REASONS) else f"bit_{bit}" for bit in bits]
