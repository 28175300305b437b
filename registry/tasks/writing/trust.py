"""Edits the trust policy and the Sigstore roots, and makes keys."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from registry.adapters import files
from registry.adapters.records import Records
from registry.adapters.signing import keys, roots
from registry.adapters.tree import MemoryTree, Overlay
from registry.format import paths
from registry.format.errors import BadInput, Invalid
from registry.format.paths import Blob
from registry.format.text import decode
from registry.rules.records.trust import ListedSigner, Policy, Signer, SignerState
from registry.tasks.place import Place
from registry.tasks.verifying.file_checks import check_folder
from registry.tasks.writing.store import add_files, replace_file


def keygen(path: Path, passphrase: str | None) -> keys.PublicKey:
    """Writes the private key, and the public one beside it with .pub added."""
    key, public = keys.PrivateKey.generate(), Path(f"{path}.pub")
    for taken in (path, public):
        if taken.exists() or taken.is_symlink():
            raise BadInput(f"{taken} exists, and a key is never overwritten. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_new(path, key.pem(passphrase), mode=0o600)
    try:
        files.write_new(public, key.public.pem)
    except OSError:
        path.unlink()
        raise
    return key.public


def public_key(path: Path) -> keys.PublicKey:
    """Reads a public key's file, or the .pub beside a private key's."""
    data = decode(files.read(path, paths.MAX_MANIFEST), str(path)).encode()
    if b"PRIVATE KEY" in data:
        if Path(f"{path}.pub").exists():
            return public_key(Path(f"{path}.pub"))
        if not keys.is_encrypted(data, str(path)):
            return keys.PrivateKey.read(data, str(path), None).public
    try:
        return keys.PublicKey.read(data)
    except Invalid as error:
        raise error.at(str(path)) from error


def policy_of(records: Records) -> Policy:
    """Unlike `records.policy`, this refuses a broken one, which an edit would otherwise erase."""
    data = records.tree.read(paths.POLICY)
    try:
        return Policy() if data is None else Policy.read(data)
    except Invalid as error:
        raise error.at(paths.POLICY) from error


def add(place: Place, operator: str, signer: Signer, key: keys.PublicKey | None = None) -> None:
    def edit(policy: Policy) -> Policy:
        for entry in policy.entries:
            if (entry.signer, entry.signer.claims) == (signer, signer.claims):
                if (entry.operator, entry.state) == (operator, SignerState.ACTIVE):
                    return policy
                raise BadInput(
                    f"{signer} is already listed for {entry.operator}, as {entry.state}. Use a new "
                    f"signer, or edit {paths.POLICY}."
                )
        return Policy((*policy.entries, ListedSigner(operator, signer, SignerState.ACTIVE)))

    _edit(place, edit)
    if key:
        add_files(place, [(None, {paths.path_of(Blob.KEY, key.digest): key.pem})])


def set_state(place: Place, name: str, state: SignerState) -> list[ListedSigner]:
    """Sets each signer that `name` is: an operator, an identity, or a key's first digits."""
    changed: list[ListedSigner] = []

    def named(entry: ListedSigner) -> bool:
        prefix = paths.hex_of(name)
        by_key = len(prefix) >= 8 and paths.hex_of(entry.signer.id).startswith(prefix)
        return by_key or name in (entry.operator, entry.signer.identity)

    def moved(entry: ListedSigner) -> ListedSigner:
        # Retiring a revoked signer would make all that it signed count again.
        if named(entry):
            entry = entry if entry.state is SignerState.REVOKED else replace(entry, state=state)
            changed.append(entry)
        return entry

    _edit(place, lambda policy: Policy(tuple(map(moved, policy.entries))))
    if not changed:
        raise BadInput(f"No operator or signer is named {name!r}. See `registry trust list`.")
    return changed


def set_root(place: Place, name: str, data: bytes, origin: str) -> bool:
    """Whether it changed. It is refused if an attestation that verifies now would cease to."""
    from registry.adapters.signing.keyless import Root

    path = f"{paths.ROOTS}/{name}.json"
    if not paths.is_root(path):
        raise BadInput("A root's --name is lower-case letters, digits, dots and hyphens.")
    try:
        roots.check(data)
        Root(data)
    except Invalid as error:
        raise error.at(origin) from error
    with files.locked(place.lock("write")):
        before = Records(place.work_tree())
        if before.tree.read(path) == data:
            return False
        after = Records(Overlay(before.tree, MemoryTree({path: data}), [path]))
        folder = paths.folder_of(Blob.ATTESTATION)
        if broken := check_folder(after, folder).findings:
            broken = sorted(set(broken) - set(check_folder(before, folder).findings), key=str)
        if broken:
            raise BadInput(
                f"Under this root {broken[0].path} would no longer verify. Keep the old root, and "
                "store this one beside it with --name."
            )
        replace_file(place, path, data)
    return True


def _edit(place: Place, edit: Callable[[Policy], Policy]) -> None:
    place.work_tree()
    with files.locked(place.lock("write")):
        before = policy_of(place.records())
        if (data := edit(before).stored_bytes()) != before.stored_bytes():
            try:
                Policy.read(data)
            except Invalid as error:
                raise error.at("The new policy") from error
            replace_file(place, paths.POLICY, data)
