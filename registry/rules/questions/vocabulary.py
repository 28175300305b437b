"""The words of a question, and the other names that people have for an operation."""

import re

FILLER = frozenset(
    "a an the and for with on in of at to by is are there what which who how any has have do does "  # noqa: SIM905
    "i me my we our you can please find show give need want using long take takes "
    "best good fast faster fastest quick quickest kernel kernels gpu implementation operation "
    "shape size".split()
)
# Each row has the spellings of one thing. A name's key takes the first.
_SYNONYMS = (
    ("matvec", "matrix vector multiplication", "gemv"),
    ("bmm", "batched matrix multiplication", "batched matmul"),
    ("matmul", "matrix multiplication", "matrix multiply"),
    ("sdpa", "scaled dot product attention"),
    ("rope", "rotary position embedding", "rotary embedding"),
    ("moe", "mixture of experts"),
    ("cumsum", "cumulative sum"),
    ("cumprod", "cumulative product"),
    ("swish", "silu"),
    ("norm", "normalization", "normalisation"),
    ("conv", "convolution"),
    ("pool", "pooling"),
    ("avg", "average"),
    ("add", "addition"),
    ("sort", "sorting"),
    ("kldiv", "kl divergence"),
    ("top_k", "top k", "topk"),
    ("top_p", "top p", "topp"),
)
_FOUND = [re.compile(rf"\b(?:{'|'.join(row)})\b") for row in _SYNONYMS]


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def name_key(name: str) -> str:
    """The same for `gemm_n4096` and `GEMM n4096`, and for `Max Pooling 2D` and `maxpool2d`."""
    text = " ".join(words_in(name))
    for row in _SYNONYMS:
        text = re.sub("|".join(other.replace(" ", " ?") for other in row[1:]), row[0], text)
    return "".join(word for word in text.split() if word not in FILLER)


def other_names(name: str) -> list[str]:
    """The one-word spellings of each thing in it that has several."""
    text = " ".join(words_in(name))
    rows = (row for row, spelled in zip(_SYNONYMS, _FOUND, strict=True) if spelled.search(text))
    return [spelling for row in rows for spelling in row if " " not in spelling]


def shortened(words: list[str]) -> list[str]:
    """Replaces long names by short ones, such as `mixture of experts` by `moe`.

    Alone, such a name's words mean other things.
    """
    text = " ".join(words)
    for short, *others in _SYNONYMS:
        for parts in (other.split() for other in others if " " in other):
            spelled = "[ _-]".join(part for part in parts if part not in FILLER)
            text = re.sub(rf"(?<!\S){spelled}(?!\S)", short, text)
    return text.split()
