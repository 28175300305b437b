"""What an audit note is about. Its schema has no field for that, so its opening words say."""

from enum import StrEnum

from registry.format.strict_json import Json


class Topic(StrEnum):
    CODE_CHANGED = "code_changed"


# Stored notes hold these words in their digests, so none may change.
OPENINGS = {Topic.CODE_CHANGED: "The code changed after it was timed."}


def topic_of(note: Json) -> Topic | None:
    """`note` is a spec. Only an audit, which a maintainer has reviewed, has a topic."""
    topics = (topic for topic, words in OPENINGS.items() if note["text"].startswith(words))
    return next(topics, None) if note["type"] == "audit" else None
