"""The kinds of manifest."""

import re
from enum import StrEnum
from functools import cached_property

KERNELINDEX_API = "kernelindex.dev/v1alpha1"
REGISTRY_API = "kernel-registry/v1"


class Kind(StrEnum):
    """The kinds of manifest. Each refers only to those above it; Notes and Corrections to any."""

    OPERATION = "OperationSpec"
    WORKLOAD_CASE = "WorkloadCase"
    WORKLOAD_SUITE = "WorkloadSuite"
    PROJECT = "SoftwareProject"
    IMPLEMENTATION = "ImplementationRevision"
    PROTOCOL = "BenchmarkProtocol"
    ENVIRONMENT = "ExecutionEnvironment"
    RUN = "BenchmarkRun"
    MODEL = "ModelRevision"
    SERVING_STACK = "ServingStackRevision"
    SERVING_CONFIGURATION = "ServingConfiguration"
    SERVING_WORKLOAD = "ServingWorkload"
    SERVING_RUN = "ServingRun"
    COUNT = "WorkCount"
    STUDY = "Study"
    PUBLICATION = "Publication"
    NOTE = "Note"
    CORRECTION = "Correction"

    @cached_property
    def folder(self) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "-", self).lower()

    @cached_property
    def api_version(self) -> str:
        return REGISTRY_API if self in OWN_KINDS else KERNELINDEX_API


COMMENTS = (Kind.PUBLICATION, Kind.NOTE, Kind.CORRECTION)  # an excerpt may lack what these name
OWN_KINDS = (Kind.COUNT, Kind.STUDY, *COMMENTS)
WORKLOADS = (Kind.WORKLOAD_CASE, Kind.WORKLOAD_SUITE)
RUNS = (Kind.RUN, Kind.SERVING_RUN)
BY_NAME = {kind.value: kind for kind in Kind}
