"""How each kind of manifest behaves in lists, search, the feed and bundles."""

from collections.abc import Callable
from dataclasses import dataclass

from registry.format.kinds import Kind
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.evidence.assessment import STRANGERS_TEXT, is_strangers
from registry.rules.records.values import primary_value


@dataclass(frozen=True)
class KindReading:
    part_of_a_run: str | None = None  # its role, if runs are measured with it
    searched: bool = False  # it is listed beside the runs that a search finds
    news: Callable[[Json], str] | None = None  # its line in the feed, if it has one
    brings_references: bool = True  # in a bundle; one that may name a thousand records does not


def _value_or_status(spec: Json) -> str:
    return str(primary_value(spec) or spec["status"])


def _note_text(spec: Json) -> str:
    return (
        f"This is {STRANGERS_TEXT}: “{spec['text']}”" if is_strangers(spec) else str(spec["text"])
    )


KINDS = {
    Kind.OPERATION: KindReading(part_of_a_run="operation", searched=True),
    Kind.WORKLOAD_CASE: KindReading(part_of_a_run="workload"),
    Kind.WORKLOAD_SUITE: KindReading(part_of_a_run="workload"),
    Kind.PROJECT: KindReading(searched=True),
    Kind.IMPLEMENTATION: KindReading(part_of_a_run="implementation"),
    Kind.PROTOCOL: KindReading(part_of_a_run="protocol"),
    Kind.ENVIRONMENT: KindReading(part_of_a_run="environment"),
    Kind.RUN: KindReading(news=_value_or_status),
    Kind.MODEL: KindReading(searched=True),
    Kind.SERVING_STACK: KindReading(),
    Kind.SERVING_CONFIGURATION: KindReading(),
    Kind.SERVING_WORKLOAD: KindReading(),
    Kind.SERVING_RUN: KindReading(searched=True, news=_value_or_status),
    Kind.COUNT: KindReading(),
    Kind.STUDY: KindReading(
        searched=True, news=lambda spec: f"A study of {count(len(spec['entries']), 'workload')}."
    ),
    Kind.PUBLICATION: KindReading(
        news=lambda spec: f"{len(spec['runs']):,} runs.", brings_references=False
    ),
    Kind.NOTE: KindReading(news=_note_text, brings_references=False),
    Kind.CORRECTION: KindReading(news=lambda spec: spec["reason"]),
}
