"""The one glossary. The site shows it at /terms, and docs/glossary.md is built from it."""

LEVELS = {
    "reported": "A source claims it, and nobody here has checked it.",
    "reproducible": "Its source is pinned, and its stored samples give its figures.",
    "verified": "One controlled operator measured or reproduced it.",
    "replicated": "Two controlled operators did.",
}
TERMS = {
    "Records": {
        "record": "A file that is named by its digest: a manifest, an artifact, a key or an "
        "attestation.",
        "manifest": "A record in JSON, with a kind, a spec and metadata.",
        "digest": "The SHA-256 that names a record. A manifest's covers its spec, and not its "
        "metadata.",
        "reference": "A digest that must be that of a record here.",
        "pin": "A digest of bytes that need not be stored here.",
        "operation": "What is computed, whatever the sizes.",
        "workload": "The shapes and dtypes that an operation is computed on.",
        "run": "One measurement of an implementation on a workload, by a protocol, in an "
        "environment.",
        "study": "A table of results as one record. Each entry is a workload, with its run and "
        "baseline.",
        "count": "The FLOPs and bytes of one forward pass of a workload's reference, by a named "
        "method.",
        "publication": "Who published which runs, and on what terms.",
        "note": "A remark on records, which changes nothing. An audit is one that a maintainer "
        "reviewed.",
    },
    "Measuring": {
        "problem": "The code that defines an operation and makes its inputs, in some convention.",
        "candidate": "Someone's own kernel. A sample is one that a model wrote.",
        "baseline": "What a candidate is timed against, which is usually the problem's own code.",
        "trial": "One timed call.",
        "attempt": "One fresh process that makes 100 trials.",
        "timing profile": "It fixes the timer, the warm-up and the cache state.",
        "job": "All that the runner needs. Its result is what was measured, and is not signed yet.",
        "bench file": "A problem with sizes, inputs and a reference function. Its kernels are a "
        "library's own functions.",
        "sweep": "One problem at many sizes. In FlashInfer-Trace, the problem is a definition and "
        "a kernel is a solution.",
    },
    "Evidence": LEVELS
    | {"disputed": "A controlled operator got another time, or found the same code wrong."},
    "Numbers": {
        "±": "Half the width of the 95% confidence interval of the value, in the same unit. It "
        "covers the noise between trials on one machine, and not what another machine would give.",
        "passed": "It ran to its end, and no check that its harness made found a wrong output.",
        "comparison group": "The runs with one workload, protocol, environment, correctness rule "
        "and metric. Only these are ranked against each other.",
        "rank": "A run's place in its comparison group. Runs whose intervals overlap may tie.",
        "source-native comparison": "The source timed these runs and judged their outputs by its "
        "own rules. Its order is kept.",
        "speed-up": "The baseline's time over the kernel's. A paired one has both timed in turn, "
        "in one job; a study may also divide two times that were measured apart.",
        "leaderboard": "The signed speed-ups for one problem, card and baseline. It ranks no "
        "times.",
        "speed of light": "The least time that a card's peak bandwidth and arithmetic allow for a "
        "workload's counted bytes and FLOPs. A run's share of it is that time over its own.",
        "flag": "A reason for care with a run.",
        "claimed ratio": "A speed-up that was published with no times. It has no rank.",
        "pass@k": "The chance that at least one of k samples of a problem is correct.",
        "claim": "A number that links to a record.",
        "cohort": "The serving runs with one model, workload, harness, quality policy and set of "
        "accelerators. Only the software and its configuration compete.",
    },
    "Reruns": {
        "rerun": "The same code and workload, timed again and signed.",
        "verdict": "Whether a rerun bears its original out. The next five words are the verdicts.",
        "reproduced": "On the same kind of card, the rerun is within 5% of the original, or for a "
        "speed-up within 10%.",
        "differs": "The rerun is outside that band, and noise does not explain it.",
        "failed": "The rerun gave a wrong output, or did not finish.",
        "inconclusive": "The rerun was too noisy or disturbed to say.",
        "not comparable": "The rerun used another card, precision or way of timing, or the "
        "original has no time to compare.",
        "attestation": "A signature on a run. It proves who vouches for the measurement, and not "
        "what hardware made it.",
        "signer": "The key or the identity that signed an attestation.",
        "controlled operator": "A signer whom this registry's maintainers list as trusted. Only "
        "their signatures change an evidence level.",
        "community": "Any other signer. Their results are shown, and change no level.",
    },
    "Corrections": {
        "standing": "Whether a record is current, or one of these three.",
        "retracted": "A maintainer marked it as wrong. It stays here, and has no rank.",
        "superseded": "Another record replaces it. It stays here, and has no rank.",
        "withheld": "It was taken down. Its digest still says so.",
    },
    "Checking": {
        "finding": "What the verifier objects to.",
        "caution": "What an answer cannot know.",
        "gate": "The check of a change against main.",
        "forge": "Where the registry's pull requests go: GitHub or Gitea.",
        "bundle": "A ZIP of an excerpt, which is a small registry cut from one commit. A Sigstore "
        "bundle is an attestation's file.",
    },
}
MEANING = {word: meaning for terms in TERMS.values() for word, meaning in terms.items()}


def anchor(word: str) -> str:
    return word.replace("±", "interval").replace(" ", "-")
