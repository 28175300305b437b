"""What `attest`, `rerun` and `measure` write and say once they have signed."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from registry.adapters import files
from registry.cli.looking import signer_text, verdict_text
from registry.cli.options import check_output, command_line
from registry.cli.output import print_json, say, warn
from registry.format import paths
from registry.format.saved import packet
from registry.format.text import count
from registry.rules.evidence.verdict import Verdict
from registry.rules.records.attestations import CAVEAT, Attestation
from registry.tasks.hosting.intake import Limits
from registry.tasks.measuring.attest import Attested
from registry.tasks.place import Place
from registry.tasks.reading.dossier import Dossier, dossier
from registry.tasks.reading.view import ask

_QUICK_TO_CHECK = 120  # records, or about 40 reruns: well within a server's limit on CPU time


def report(options: Namespace, place: Place, attested: Attested, sent: str | None = None) -> None:
    """`sent` is the pull request or branch that it has gone to, if it has."""
    uploads = _write_uploads(options.out, place, attested) if options.out and attested.files else []
    runs = ask(place, lambda view: [dossier(view, a.subject) for a in attested.attestations])
    verdicts = Counter(
        reproduction.judgement.verdict
        for run in runs
        if run.run
        for reproduction in run.run.rerun_of[:1]
    )
    counts = {verdict.value: verdicts[verdict] for verdict in Verdict if verdicts[verdict]}
    if options.json:
        print_json(
            {
                "runs": runs,
                **attested.stored.to_json(),
                "verdicts": counts,
                "pending": attested.pending,
                "leftOut": attested.left_out,
                "uploads": list(map(str, uploads)),
                "submitted": sent,
                "study": attested.study,
            }
        )
        return
    if attested.left_out:
        say(f"Left out, since --only-passed was given: {count(attested.left_out, 'run')}.")
    if not runs:
        return
    for run, attestation in zip(runs, attested.attestations, strict=True):
        _say_run(run, attestation)
    warn(CAVEAT)
    if not attested.study and any(
        run.failure and not (run.run and run.run.rerun_of) for run in runs
    ):
        warn("A run did not pass. That is a result too, so delete it if you would not publish it.")
    if sent:
        say(f"Submitted: {sent}")
    else:
        names = ", ".join(map(str, uploads))
        upload = f", or upload {names} on a registry's /submit page" if uploads else ""
        submit = command_line(options, "submit")
        warn(f"Stored in records/. Next: `{submit}` opens a pull request{upload}.")
    if attested.pending:
        have = "has" if attested.pending == 1 else "have"
        say(f"{count(attested.pending, 'task')} of the job {have} no result yet.")
    if attested.awaits_study:
        say("The study is written once every task has one. Give all the results together.")
    if attested.study:
        say(f"Study {attested.study}")
        warn(f"Next: `{command_line(options, 'report', paths.short(attested.study))}`.")
    if counts:
        say(f"Verdicts: {', '.join(f'{number} {name}' for name, number in counts.items())}.")


def _write_uploads(first: Path, place: Place, attested: Attested) -> list[Path]:
    """FILE, and then FILE-2, FILE-3 and so on where one file would pass a server's limits."""
    records = min(Limits.records, _QUICK_TO_CHECK)
    packets = packet.pack_within(attested.files, Limits.body_bytes, records)
    names = [first, *(first.with_stem(f"{first.stem}-{n}") for n in range(2, len(packets) + 1))]
    for name in names:
        check_output(place, name, packet.FORMAT.encode())
    for name, data in zip(names, packets, strict=True):
        files.write(name, data)
    return names


def _say_run(run: Dossier, attestation: Attestation) -> None:
    if not (run.run and run.manifest):
        return
    say(f"{run.digest}  {run.title}")
    say(f"  {run.manifest.spec['status']}{f': {run.value}' if run.value else ''}")
    for signed in run.run.assessed.evidence.signatures:
        if signed.attestation.digest == attestation.digest:
            if signed.speed_up:
                say(f"  speed-up {signed.speed_up} over {paths.short(signed.speed_up.baseline)}")
            say(f"  signed by {signer_text(signed)}")
    for reproduction in run.run.rerun_of[:1]:
        say(f"  verdict: {verdict_text(reproduction)}")
        if not reproduction.is_independent:
            say("  You signed the original too, so this rerun is not independent.")
    for flag in run.run.flags:
        say(f"  flag: {flag.explanation}")
