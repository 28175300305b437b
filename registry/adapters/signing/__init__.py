"""Sigstore bundles, signed with a key or keyless, and the roots that they are checked against."""
