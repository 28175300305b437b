"""The registry's own kinds, and its files that are not manifests."""

from schema_source import vocabulary as v
from schema_source.vocabulary import DIGEST, about, array, choice, closed, nullable, text

_AUTHOR = about("A name that nobody has verified.", text(200, 1))
PUBLICATION = closed(
    {
        "source": closed(
            {"name": text(200, 1)},
            url=v.URL,
            slug=about("As in a run's sourceNative.source.", v.SLUG),
        ),
        "published": v.DATE,
        "runs": array(
            closed(
                {"digest": v.reference("a BenchmarkRun or a ServingRun"), "project": text(200, 1)},
                upstreamId=about("The run's id at the source, which resolves here.", text(200, 1)),
            ),
            1,
            1000,
        ),
    },
    license=text(200),
    attribution=text(2000),
    revision=about("The upstream revision, such as a commit.", text(200)),
)
NOTE = closed(
    {
        "type": choice(
            *("reproduced", "could_not_reproduce", "environment_note"),
            *("regression_observed", "issue", "audit"),
        ),
        "subjects": array(v.reference("a record that the note is about"), 1, 1000),
        "text": text(2000, 1),
        "createdAt": v.INSTANT,
    },
    author=_AUTHOR,
    measuredNs=about("An unsigned claim of a time.", v.DURATION),
    link=v.URL,
)
CORRECTION = closed(
    {
        "action": choice("retract", "supersede", "withhold", "reinstate"),
        "target": v.reference("the record; for reinstate, the Correction to undo"),
        "reason": text(2000, 1),
        "createdAt": v.INSTANT,
    },
    replacement=v.reference("what supersedes the target"),
    author=_AUTHOR,
) | v.needs("action", "supersede", "replacement")

_SAMPLE = {
    "title": "a run's digest, or an object with a run and any baseline of its own",
    "anyOf": [
        v.reference("a run whose speed-up is over the entry's baseline"),
        closed({"run": v.reference("a BenchmarkRun")}, baseline=v.reference("its own baseline")),
    ],
}
_ENTRY = closed(
    {"label": text(200, 1)},
    group=about("Such as level1.", text(100, 1)),
    run=v.reference("a BenchmarkRun"),
    baseline=v.reference("the BenchmarkRun that its speed-up is over"),
    samples=about("Every sample that has a run; `run` is among them.", array(_SAMPLE, 1, 20_000)),
    samplesWithNoRun=about(
        "How many more samples there were, which count as wrong.",
        v.integer("a whole number from 1", 1) | {"maximum": 1_000_000},
    ),
    workload=v.reference("in place of a run, where no kernel was produced"),
) | v.either("oneOf", "an entry with either a run or a workload", "run", "workload")
_SELECTION = about(
    "For a study whose runs were each chosen from several samples.",
    closed({"samples": v.integer("a whole number from 2", 2), "rule": text(500, 1)}),
)
_NAMED = about(
    "With it, an entry's own baseline counts even if its run was timed beside another.",
    {"const": True},
)
STUDY = closed(
    {"title": text(200, 1), "entries": array(_ENTRY, 1, 2000)},
    selection=_SELECTION,
    useNamedBaselines=_NAMED,
)

COUNT = closed(
    {
        "workloadDigest": v.reference("a WorkloadCase"),
        "method": about(
            "How it was counted, so that anyone can count again.", choice("meta_count_v1")
        ),
        "bytes": about("Inputs, weights and outputs, each once.", v.INT0),
        "dtype": about("The floating dtype that holds most of the inputs and weights.", v.TOKEN),
    },
    flops=about("Of products, convolutions and attention. Absent means unknown.", v.POSITIVE_INT),
    cudnnFlops=about("The part of those that cuDNN may compute in TF32.", v.POSITIVE_INT),
    precision=about(
        "What inputs and weights were cast to, by a user's rules.", choice("fp16", "bf16")
    ),
)

KINDS = {
    "WorkCount": about("The work of one forward pass of a workload's reference.", COUNT),
    "Study": about("A table of results. Its metrics are derived, and never stored.", STUDY),
    "Publication": about("Who published which runs, and under what terms.", PUBLICATION),
    "Note": about("A statement about records. It changes nothing.", NOTE),
    "Correction": about("Retracts, supersedes or withholds a record, or undoes that.", CORRECTION),
}

_WEB = v.pattern(
    "an http or https URL with no user, query or fragment",
    "https?://[A-Za-z0-9.:\\[\\]-]+(/[A-Za-z0-9._~%/-]*)?",
    500,
)
_KEY = {"key": about("The SHA-256 of the DER public key.", DIGEST)}
_IDENTITY = {"identity": text(2000, 1), "issuer": text(2000, 1)}
_SIGNER_TITLE = {"title": "a signer: a key, or an identity with its issuer"}
_STATE = {"state": choice("active", "retired", "revoked")}
_CLAIMS = closed(sourceRepository=text(500), sourceRef=text(500), runnerEnvironment=text(100))
_TRUSTED = _SIGNER_TITLE | {
    "oneOf": [closed(_KEY | _STATE), closed(_IDENTITY | _STATE, claims=_CLAIMS)]
}
_CONDITIONS = about(
    "What the attempt ran under. Null or absent means unknown. Other fields are allowed.",
    closed(
        otherProcesses=nullable({"title": "a count", "type": "integer", "minimum": 0}),
        throttleReasons=nullable(array(text(100))),
        tf32=nullable(closed({"matmul": v.BOOL, "cudnn": v.BOOL})),
    )
    | {"additionalProperties": True},
)
_ATTEMPT = closed({"latencyNs": array(v.DURATION, 0, 100_000), "conditions": _CONDITIONS})
_SAMPLES = closed(
    {
        "format": choice("kernel-registry/samples/v1"),
        "job": DIGEST,
        "attempts": array(_ATTEMPT, 0, 100),
    },
    tolerance=about("The correctness tolerance, where one applied.", {"type": "object"}),
)
_CODE = closed({"digest": DIGEST, "name": text(200)})
_SIDE = closed({"implementation": DIGEST, "mode": choice("eager", "compile")})
_TASK = closed(
    {"title": text(500), "workload": DIGEST, "profile": v.TOKEN, "problem": _CODE, "run": _SIDE},
    original=DIGEST,
    candidate=_CODE,
    baseline=_SIDE,
    unreviewed=about("Nobody has read its code, so that must be confined.", choice(True)),
    count=about("Its workload's FLOPs and bytes are to be counted too.", choice(True)),
    convention=about("Its problem convention. With none, it is kernelbench.", v.TOKEN),
    expectedNs=about("With no original: a call's time on another card, for a budget.", v.DURATION),
    wanted=about("Why it was picked from the wanted list. Its code must be confined.", text(500)),
)
_MEASURED = closed(
    {name: {"type": "object"} for name in ("run", "protocol", "environment")}
    | {"samples": _SAMPLES}
)
_COUNTED = closed({"bytes": v.INT0, "flops": v.INT0, "cudnnFlops": v.INT0, "dtype": v.TOKEN})
_PLANNED_ENTRY = closed(
    {"label": text(200, 1), "workload": DIGEST, "tasks": array(v.INT0)}, group=text(100, 1)
)
_PLAN = about(
    "The Study to write once every task has a result. An entry has a task for each sample.",
    closed({"title": text(200, 1), "entries": array(_PLANNED_ENTRY, 1, 2000)}, author=text(200, 1)),
)
_STRINGS = v.mapping({"type": "string"}, DIGEST)

FILES = {
    "registry": about(
        "records/registry.json",
        closed(
            {"format": choice(1), "name": text(200, 1)},
            baseUrl=about("The public address that permalinks start with.", nullable(_WEB)),
            forge=about(
                "The repository that takes submissions. Naming it here never sends it a token.",
                nullable(closed({"kind": choice("github", "gitea"), "url": _WEB})),
            ),
            excerpt=about("Marks an exported bundle.", closed({"commit": v.COMMIT})),
        ),
    ),
    "policy": about(
        "records/trust/policy.json: the controlled operators and their signers.",
        closed({"operators": array(closed({"name": v.NAME, "signers": array(_TRUSTED)}))}),
    ),
    "samples": about("The raw samples behind a run.", _SAMPLES),
    "statement": about(
        "The in-toto Statement that an attestation signs.",
        closed(
            {
                "_type": choice("https://in-toto.io/Statement/v1"),
                "subject": array(
                    closed(
                        {"digest": closed({"sha256": v.hexadecimal("64 hex digits", "", 64)})},
                        name=text(200),
                    ),
                    1,
                    1,
                ),
                "predicateType": choice("urn:kernel-registry:rerun:v1"),
                "predicate": closed(
                    {
                        "job": DIGEST,
                        "signer": _SIGNER_TITLE | {"oneOf": [closed(_KEY), closed(_IDENTITY)]},
                    },
                    original=v.reference("the run that was rerun"),
                    baseline=v.reference("the baseline run of the same job"),
                ),
            }
        ),
    ),
    "job": about(
        "All that the runner needs. Manifests are given as their identity bytes.",
        closed(
            {
                "format": choice("kernel-registry/job/v1"),
                "nonce": v.hexadecimal("32 hex digits", "", 32),
                "tasks": array(_TASK, 1),
                "manifests": _STRINGS,
                "sources": about("Base64, by digest.", _STRINGS),
                "authors": about("Who wrote a candidate, by implementation.", _STRINGS),
                "store": about("The sources to store with the result.", array(DIGEST)),
            },
            study=_PLAN,
        ),
    ),
    "result": about(
        "What the runner measured. The signer treats it as untrusted.",
        closed(
            {
                "format": choice("kernel-registry/result/v1"),
                "job": DIGEST,
                "results": array(
                    closed({"task": v.INT0, "run": _MEASURED}, baseline=_MEASURED, count=_COUNTED)
                ),
            }
        ),
    ),
    "packet": about(
        "Several records in one file: base64, by path.",
        closed(
            {
                "format": choice("kernel-registry/packet/v1"),
                "files": v.mapping({"type": "string"}, text(200)) | {"minProperties": 1},
            }
        ),
    ),
}
