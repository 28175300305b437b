"""What the rules know of each kind of manifest: its title, its references and its own checks."""

from collections.abc import Callable
from dataclasses import dataclass

from registry.format.findings import Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.kinds import studies, titles
from registry.rules.records import references as referring
from registry.rules.records.attestations import Lookup
from registry.rules.records.references import Reference, in_fields
from registry.rules.records.standing import correction_faults
from registry.rules.records.values import impossible_statistics


@dataclass(frozen=True, slots=True)
class KindRules:
    """Each is a function of a spec that has passed its schema."""

    title: Callable[[Json], str | None]
    references: Callable[[Json], list[Reference]] = lambda spec: []
    faults: Callable[[Json], list[Finding]] = lambda spec: []
    joint_faults: Callable[[Json, Lookup], list[Finding]] | None = None  # with what it refers to


_WORKLOAD = KindRules(titles.of_workload, in_fields(operationSpecDigest=(Kind.OPERATION,)))
KINDS = {
    Kind.OPERATION: KindRules(titles.of_operation),
    Kind.WORKLOAD_CASE: _WORKLOAD,
    Kind.WORKLOAD_SUITE: _WORKLOAD,
    Kind.PROJECT: KindRules(titles.of_project),
    Kind.IMPLEMENTATION: KindRules(titles.of_implementation, referring.of_implementation),
    Kind.PROTOCOL: KindRules(titles.of_protocol),
    Kind.ENVIRONMENT: KindRules(titles.of_environment),
    Kind.RUN: KindRules(
        titles.of_run,
        in_fields(
            implementationDigest=(Kind.IMPLEMENTATION,),
            workloadDigest=WORKLOADS,
            protocolDigest=(Kind.PROTOCOL,),
            environmentDigest=(Kind.ENVIRONMENT,),
        ),
        impossible_statistics,
    ),
    Kind.MODEL: KindRules(titles.of_model),
    Kind.SERVING_STACK: KindRules(titles.of_serving_stack),
    Kind.SERVING_CONFIGURATION: KindRules(
        titles.of_serving_configuration, in_fields(stackDigest=(Kind.SERVING_STACK,))
    ),
    Kind.SERVING_WORKLOAD: KindRules(titles.of_serving_workload),
    Kind.SERVING_RUN: KindRules(
        titles.of_serving_run,
        in_fields(
            modelDigest=(Kind.MODEL,),
            configurationDigest=(Kind.SERVING_CONFIGURATION,),
            workloadDigest=(Kind.SERVING_WORKLOAD,),
        ),
    ),
    Kind.COUNT: KindRules(titles.of_count, in_fields(workloadDigest=(Kind.WORKLOAD_CASE,))),
    Kind.STUDY: KindRules(
        titles.of_study, studies.references, studies.faults, studies.repeated_workloads
    ),
    Kind.PUBLICATION: KindRules(titles.of_publication, referring.of_publication),
    Kind.NOTE: KindRules(titles.of_note, referring.of_note),
    Kind.CORRECTION: KindRules(titles.of_correction, referring.of_correction, correction_faults),
}


def references(manifest: Manifest) -> list[Reference]:
    return KINDS[manifest.kind].references(manifest.spec)


def own_faults(manifest: Manifest) -> list[Finding]:
    """What makes one well-formed manifest invalid. The verifier and every reader ask here alike."""
    return KINDS[manifest.kind].faults(manifest.spec)
