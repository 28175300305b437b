"""Whether a file is a Sigstore trusted root."""

from registry.format import strict_json
from registry.format.errors import Invalid
from registry.format.findings import Code

_MEDIA_TYPE = "application/vnd.dev.sigstore.trustedroot"


def check(data: bytes) -> None:
    """Only its outline, since importing sigstore would cost every `verify` half a second.

    A root that is wrong in detail vouches for nothing: each attestation under it gets a finding.
    """
    root = strict_json.loads(data)
    if not (
        isinstance(root, dict)
        and str(root.get("mediaType")).startswith(_MEDIA_TYPE)
        and all(isinstance(root.get(k), list) for k in ("tlogs", "certificateAuthorities"))
    ):
        problem = "It is not a Sigstore trusted root with a log and a certificate authority."
        raise Invalid.one(Code.INVALID_TRUST, problem, "Run `registry trust refresh`.")
