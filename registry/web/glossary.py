"""What the site's words mean, for a reader who came from a paper. A tag links to its entry."""

LEVELS = {
    "reported": "A source claims it, and nobody here has checked it.",
    "reproducible": "Its source is pinned and its samples are stored, so anyone can rerun it.",
    "verified": "One controlled operator measured or reproduced it.",
    "replicated": "Two controlled operators did.",
}
TERMS = {
    "Evidence": LEVELS
    | {"disputed": "A controlled operator got another time, or found the same code wrong."},
    "Numbers": {
        "±": "Half the width of the 95% confidence interval of the value, in the same unit. It "
        "covers the noise between trials on one machine, and not what another machine would give.",
        "passed": "It ran to its end, and no check that its harness made found a wrong output.",
        "comparison group": "The runs with one workload, protocol, environment and metric. Only "
        "these are ranked against each other.",
        "rank": "A run's place in its comparison group. Runs whose intervals overlap may tie.",
        "source-native comparison": "The source timed these runs and judged their outputs by its "
        "own rules. Its order is kept.",
        "speed-up": "The baseline's time over the kernel's, where both were timed in one job.",
        "cohort": "The serving runs with one model, workload, harness, quality policy and set of "
        "accelerators. Only the software and its configuration compete.",
    },
    "Reruns": {
        "rerun": "The same code and workload, timed again and signed.",
        "reproduced": "On the same kind of card, the rerun is within 5% of the original, or for a "
        "speed-up within 10%.",
        "differs": "The rerun is outside that band.",
        "failed": "The rerun gave a wrong output, or did not finish.",
        "inconclusive": "The rerun was too noisy or disturbed to say.",
        "not comparable": "The rerun used another card or another way of timing.",
        "attestation": "A signature on a run. It proves who vouches for the measurement, and not "
        "what hardware made it.",
        "controlled operator": "A signer whom this registry's maintainers list as trusted. Only "
        "their signatures change an evidence level.",
        "community": "Any other signer. Their results are shown, and change no level.",
    },
    "Corrections": {
        "retracted": "A maintainer marked it as wrong. It stays here, and has no rank.",
        "superseded": "Another record replaces it. It stays here, and has no rank.",
        "withheld": "It was taken down. Its digest still says so.",
    },
}
MEANING = {word: meaning for terms in TERMS.values() for word, meaning in terms.items()}


def anchor(word: str) -> str:
    return word.replace("±", "interval").replace(" ", "-")
