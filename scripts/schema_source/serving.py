"""KernelIndex's serving kinds."""

from schema_source import vocabulary as v
from schema_source.vocabulary import POSITIVE_INT, TOKEN, about, array, choice, closed, text

_LENGTHS = closed(
    {"distribution": TOKEN}, mean=v.POSITIVE_NUM, maximum=POSITIVE_INT, artifactDigest=v.DIGEST
)
_OBJECTIVE = closed(
    dict.fromkeys(("metric", "statistic", "unit"), TOKEN)
    | {"operator": choice("<=", "<"), "value": v.POSITIVE_NUM}
)

MODEL = closed(
    {"model": text(200)},
    repository=closed(
        {"host": choice("huggingface", "github", "other"), "id": text(200)}, revision=text(100)
    ),
    tokenizer=closed(name=text(200), revision=text(100), digest=v.DIGEST),
    architecture=text(100),
    parameterCount=POSITIVE_INT,
    contextLength=POSITIVE_INT,
    modality=TOKEN,
    license=text(200),
)
STACK = closed(
    {
        "project": closed({"name": text(200)}, repository=v.URL),
        "revision": closed(version=text(120), commit=v.COMMIT, containerDigest=v.DIGEST),
    },
    backends=array(TOKEN, at_most=8),
    apiProtocol=TOKEN,
    license=text(200),
)
CONFIGURATION = closed(
    {"stackDigest": v.reference("a ServingStackRevision")},
    dtype=TOKEN,
    quantization=TOKEN,
    attentionBackend=TOKEN,
    parallelism=closed(
        **dict.fromkeys(("tensor", "pipeline", "data", "expert", "context"), POSITIVE_INT)
    ),
    kvCache=closed(dtype=TOKEN, capacityTokens=POSITIVE_INT),
    limits=closed(
        **dict.fromkeys(("maxSequenceLength", "maxBatchSize", "maxNumTokens"), POSITIVE_INT)
    ),
    speculative=closed({"method": TOKEN}, draftModel=text(200)),
    options=v.mapping(text(500)),
)
WORKLOAD = closed(
    {"streaming": v.BOOL, "loadGeneration": choice("open_loop", "closed_loop", "offline")},
    dataset=closed({"name": text(200)}, digest=v.DIGEST),
    tokens=closed(prompt=_LENGTHS, output=_LENGTHS),
    arrival=TOKEN,
    requestRatePerSecond=v.POSITIVE_NUM,
    slo=about("The objectives that a valid run must meet.", array(_OBJECTIVE, at_most=8)),
    sampling=closed(temperature=v.NUM, seeded=v.BOOL),
    durationSeconds=POSITIVE_INT,
    requestCount=POSITIVE_INT,
)
RUN = closed(
    {
        "modelDigest": v.reference("a ModelRevision"),
        "configurationDigest": v.reference("a ServingConfiguration"),
        "workloadDigest": v.reference("a ServingWorkload"),
        "topology": closed(
            {
                "acceleratorModel": text(200),
                "acceleratorsPerNode": POSITIVE_INT,
                "nodeCount": POSITIVE_INT,
            },
            acceleratorVendor=TOKEN,
            interconnect=text(200),
        ),
        "harness": closed({"name": TOKEN, "version": text(100)}),
        "qualityPolicy": TOKEN,
        "status": choice("valid", "invalid", "incomplete_evidence"),
        "measurements": array(v.MEASUREMENT, 1, 64),
        "observedAt": v.INSTANT,
    },
    placement=TOKEN,
    sourceNative=closed(
        {"source": v.SLUG, "benchmark": text(200), "externalId": text(500)}
        | dict.fromkeys(("scenario", "division", "category"), TOKEN),
        metrics=v.mapping({"title": "a number or text", "anyOf": [v.NUM, text(500)]}),
    ),
    caveats=array(text(500), at_most=16),
)

KINDS = {
    "ModelRevision": about("A model that is served.", MODEL),
    "ServingStackRevision": about("One version of an inference server.", STACK),
    "ServingConfiguration": about("How a serving stack was set up.", CONFIGURATION),
    "ServingWorkload": about("The requests that were sent.", WORKLOAD),
    "ServingRun": about("One serving result. It is ranked only within its cohort.", RUN),
}
