"""The OpenAPI description. Tests hold every reply to it."""

from functools import cache

from registry.format.strict_json import Json
from registry.rules.evidence import Level
from registry.rules.verdict import Verdict
from registry.runner import __version__
from registry.tasks.reading import listing
from registry.tasks.reading import search as searching

TEXT, COUNT, NUMBER, BOOL = ({"type": name} for name in ("string", "integer", "number", "boolean"))
OBJECT = {"type": "object"}
DIGEST = {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"}


def _object(**fields: Json) -> Json:
    """Later releases may add fields."""
    return {"type": "object", "required": list(fields), "properties": fields}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _page(**items: Json) -> Json:
    return _object(total=COUNT, next=_or_null(TEXT), **{k: _list(v) for k, v in items.items()})


def _schemas() -> Json:
    value, manifest = _or_null(_ref("Value")), _or_null(_ref("Manifest"))
    level, maybe_text = {"enum": list(Level)}, _or_null(TEXT)
    speed_up = _or_null(_object(baseline=DIGEST, factor=NUMBER, lowest=NUMBER, highest=NUMBER))
    signature = _object(
        attestation=DIGEST,
        run=DIGEST,
        original=_or_null(DIGEST),
        signer=OBJECT,
        controlled=BOOL,
        operator=maybe_text,
        transparencyLog=BOOL,
        value=value,
        speedUp=speed_up,
    )
    verdict = _object(
        verdict={"enum": list(Verdict)},
        ratio=_or_null(NUMBER),
        reason=TEXT,
        otherSoftware=BOOL,
        policy=TEXT,
    )
    of_a_run = _object(
        **dict.fromkeys(("run", "protocol", "environment", "workload", "implementation"), manifest),
        comparisonKey=_or_null(DIGEST),
        rank=_or_null(COUNT),
        evidence=level,
        disputed=BOOL,
        observedRecently=BOOL,
        speedUp=speed_up,
        signatures=_list(signature),
        reproductions=_list(_ref("Reproduction")),
        flags=_list(_object(code=TEXT, explanation=TEXT)),
    )
    record = _object(
        digest=DIGEST,
        kind=maybe_text,
        title=TEXT,
        permalink=TEXT,
        commit=maybe_text,
        standing={"enum": ["current", "retracted", "superseded", "withheld"]},
        supersededBy=_or_null(DIGEST),
        value=value,
        **dict.fromkeys(("corrections", "notes", "publications"), _list(_object(digest=DIGEST))),
    )
    described = ("title", "implementation", "workload", "card", "status", "standing", "observedAt")
    findings = _list(
        _object(**dict.fromkeys(("code", "severity", "path", "pointer", "message", "fix"), TEXT))
    )
    return {
        "Manifest": _object(apiVersion=TEXT, kind=TEXT, metadata=OBJECT, spec=OBJECT),
        "Value": _object(
            text=TEXT, number=NUMBER, unit=TEXT, statistic=TEXT, interval=_or_null(_list(COUNT))
        ),
        "Reproduction": {"allOf": [signature, verdict]},
        "Dossier": record | {"if": _object(kind={"const": "BenchmarkRun"}), "then": of_a_run},
        "Brief": _object(digest=DIGEST, kind=TEXT, title=TEXT),
        "Result": _object(
            digest=DIGEST,
            **dict.fromkeys(described, TEXT),
            value=value,
            rank=_or_null(COUNT),
            evidence=level,
            disputed=BOOL,
            comparisonKey=_or_null(DIGEST),
        ),
        "Group": {
            "allOf": [
                _object(comparisonKey=DIGEST, workload=DIGEST, title=TEXT, method=TEXT),
                _page(runs=_ref("Result")),
            ]
        },
        "Named": _object(slug=TEXT, name=TEXT, runs=COUNT),
        "Signer": _object(
            id=TEXT, signer=OBJECT, operator=maybe_text, state=TEXT, attestations=COUNT
        ),
        "Receipt": _object(
            status=TEXT, findings=findings, branch=maybe_text, url=maybe_text, pending=BOOL
        ),
        "Error": _object(error=TEXT, findings=findings),
    }


def _reply(meaning: str, schema: Json) -> Json:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


def _parameter(name: str, where: str, meaning: str, schema: Json) -> Json:
    return {
        "name": name,
        "in": where,
        "required": where == "path",
        "description": meaning,
        "schema": schema,
    }


def _get(summary: str, schema: Json, *parameters: Json, gone: bool = False) -> Json:
    responses = {
        "200": _reply(summary, schema),
        "4XX": _reply("Not found, or a bad parameter", _ref("Error")),
    }
    responses |= {"410": _reply("It is withheld", schema)} if gone else {}
    responses |= {"302": {"description": "A prefix leads to its digest"}} if gone else {}
    return {"get": {"summary": summary, "parameters": list(parameters), "responses": responses}}


def _post(summary: str, schema: Json) -> Json:
    meanings = {"200": "Already present", "201": "Accepted", "202": "Accepted; the forge is behind"}
    responses = {code: _reply(meaning, _ref("Receipt")) for code, meaning in meanings.items()}
    responses["4XX"] = _reply("Invalid, refused, or over a limit", _ref("Error"))
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"post": {"summary": summary, "requestBody": body, "responses": responses}}


def _paths() -> Json:
    digits = {"type": "string", "pattern": "^[0-9a-f]{8,64}$"}
    digest, workload, key = (
        _parameter(n, "path", "A digest in hex", digits) for n in ("hex", "workload", "key")
    )
    name = _parameter(
        "name",
        "path",
        "Such as benchmark-run, or a card's slug",
        {"type": "string", "pattern": "^[a-z0-9-]+$"},
    )
    after = _parameter("after", "query", "The `next` of the page before", TEXT)
    size = _parameter(
        "limit", "query", "The size of a page", COUNT | {"minimum": 1, "maximum": listing.MAX_PAGE}
    )
    query = _parameter("q", "query", "Words, a digest, a permalink or an external id", TEXT)
    filters = [
        _parameter(n, "query", f"Only runs with this {n}", TEXT) for n in searching.Filters.names()
    ]
    compared = _parameter("run", "query", "From two to eight digests", _list(TEXT))
    runs, records = _page(runs=_ref("Result")), _page(records=_ref("Brief"))
    note = _object(subject=TEXT, type=TEXT, text=TEXT)
    note["properties"] |= dict.fromkeys(("author", "measured", "link"), TEXT)
    comparison = _object(
        comparable=BOOL, differences=_list(TEXT), winners=_list(DIGEST), runs=_list(_ref("Dossier"))
    )
    status = _object(name=TEXT, commit=TEXT, records=OBJECT, evidence=OBJECT)
    news = _object(entries=_list(_object(digest=DIGEST, title=TEXT, summary=TEXT, when=TEXT)))
    health = _object(status={"enum": ["ok", "stale"]}, commit=TEXT, reason=_or_null(TEXT))
    return {
        "/sha256/{hex}.json": _get(
            "All that is known about a record", _ref("Dossier"), digest, gone=True
        ),
        "/api/status": _get("The commit served, and its totals", status),
        "/api/search": _get(
            "Search runs",
            {"allOf": [runs, _object(records=_list(_ref("Brief")))]},
            query,
            *filters,
            after,
            size,
        ),
        "/api/kinds/{name}": _get("The records of one kind", records, name, after, size),
        "/api/records/{hex}/referrers": _get(
            "What refers to a record", records, digest, after, size
        ),
        "/api/records/{hex}/runs": _get(
            "The runs measured with a record", runs, digest, after, size
        ),
        "/api/records/{hex}/groups": _get(
            "Those runs, by comparison group", _page(groups=_ref("Group")), digest, after
        ),
        "/api/groups/{workload}/{key}": _get(
            "One comparison group", _ref("Group"), workload, key, after, size
        ),
        "/api/compare": _get("Runs side by side", comparison, compared),
        "/api/cards": _get("The cards", _page(cards=_ref("Named")), after, size),
        "/api/sources": _get("The sources", _page(sources=_ref("Named")), after, size),
        "/api/signers": _get("The signers", _page(signers=_ref("Signer")), after, size),
        "/api/signers/{hex}": _get(
            "A signer's attestations", {"allOf": [_ref("Signer"), records]}, digest, after, size
        ),
        "/api/wanted/{name}": _get(
            "The runs on a card that most need a rerun", runs, name, after, size
        ),
        "/api/recent": _get("What was added lately", news),
        "/healthz": _get("Whether main is what is served, and if not, why", health),
        "/api/submissions": _post(
            "Submit manifests, or a packet with a signed run", {"type": ["object", "array"]}
        ),
        "/api/notes": _post("Submit a note", note),
    }


@cache
def description() -> Json:
    return {
        "openapi": "3.1.0",
        "info": {"title": "kernel-registry", "version": __version__},
        "paths": _paths(),
        "components": {"schemas": _schemas()},
    }
