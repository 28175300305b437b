"""Pasted pages, packets and bundles, a little damaged. Each is read, or refused."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import FolderTree, MemoryTree, Overlay
from registry.format import manifest, paths
from registry.format.errors import BadInput
from registry.format.saved.packet import pack, read_records
from registry.tasks.verifying.verify import verify_paths
from tests.support.builder import new_key
from tests.support.mutations import damaged_bytes, damaged_json
from tests.tasks.writing.test_add import PROTOCOL


def damaged(data):
    return damaged_bytes(data) | damaged_json(json.loads(data)).map(
        lambda d: json.dumps(d).encode()
    )


def test_no_damaged_page_or_packet_gives_a_traceback(reg):
    run = reg.run()
    page = (
        b"A title\nIts text\n" + json.dumps({"run": run.to_json()}, indent=1).encode() + b"\nMore"
    )
    saved = [page, PROTOCOL.encode(), f"```yaml\n{PROTOCOL}```\n".encode()]
    packet = pack({run.path: run.stored_bytes()})

    @given(st.one_of(*map(damaged_bytes, saved), damaged(run.stored_bytes()), damaged(packet)))
    def check(data):
        with suppress(BadInput):
            for path, stored in read_records(data, "pasted").items():
                assert paths.address_of(path)
                assert b'"files"' in data or manifest.read(stored).path == path

    check()


@pytest.mark.parametrize("way", ["key", "keyless"])
def test_no_damaged_bundle_gives_a_traceback_or_another_signer(reg, sigstore, way):
    reg.trust_root(sigstore)
    path = reg.rerun(reg.run(), by=new_key() if way == "key" else sigstore.signer()).attestation
    base, digest = FolderTree(reg.path), paths.address_of(path).digest

    @given(damaged(base.read(path)))
    def check(data):
        records = Records(Overlay(base, MemoryTree({path: data}), [path]))
        if not verify_paths(records, [path]).errors:
            found = records.open_attestation(Envelope.read(data))
            assert found.digest == digest  # the payload, which names the signer, is untouched

    check()
