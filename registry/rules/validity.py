"""What makes one well-formed manifest invalid. The verifier and every reader ask here alike."""

from registry.format.findings import Finding
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.rules.standing import malformed
from registry.rules.values import impossible_statistics


def own_faults(manifest: Manifest) -> list[Finding]:
    if manifest.kind is Kind.RUN:
        return impossible_statistics(manifest.spec)
    return malformed(manifest) if manifest.kind is Kind.CORRECTION else []
