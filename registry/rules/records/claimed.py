"""A speed-up that was published with no times behind it."""

from fractions import Fraction

from registry.format.strict_json import Json

FAMILY = "published_table"  # of the protocol of a run that came from a table
RATIO = {"metric": "speedup", "statistic": "claimed", "unit": "x"}
RATIO_KEY = "speedup:claimed:x"  # as a Value's


def ratio_of(run: Json) -> Fraction | None:
    for entry in run.get("measurements", ()):
        if entry.items() >= RATIO.items() and entry["value"] > 0:
            return Fraction(repr(entry["value"]))
    return None


def baseline_of(run: Json) -> str | None:
    """The interface of the problem's own code that its ratio is said to be over."""
    interface: str | None = run.get("sourceNative", {}).get("benchmark")
    return interface
