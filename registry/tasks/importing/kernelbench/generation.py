"""What a run folder's generation_config.yaml says that its eval_results.json does not."""

from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput
from registry.format.saved.documents import MAX_YAML
from registry.format.text import decode, shorten

CONFIG = "generation_config.yaml"
# KernelBench overrides the precision for these.
_PRECISION_OF_BACKEND = {"tilelang": "fp16", "thunderkittens": "bf16"}


def require_same_work(results: Path, level: int) -> None:
    """Refuses results of other work than the problems of `level` state."""
    path = results.with_name(CONFIG)
    if not path.is_file():
        return
    settings = _settings(path)
    backend = settings.get("backend", "")
    precision = settings.get("precision") or _PRECISION_OF_BACKEND.get(backend, "fp32")
    if precision != "fp32":
        raise BadInput(
            f"{path} makes the precision {shorten(precision, 20)}, so KernelBench cast the inputs, "
            "and these are not results of the problems' own workloads. Generate and evaluate with "
            "precision=fp32, or write the dtype into a copy of each problem and use "
            "`registry measure`."
        )
    if (stated := settings.get("level", str(level))) != str(level):
        raise BadInput(
            f"{path} says level {shorten(stated, 20)}, and --level is {level}. Correct one of them."
        )


def _settings(path: Path) -> dict[str, str]:
    from registry.format.saved.yaml_reader import top_level_texts

    given = top_level_texts(decode(files.read(path, MAX_YAML), str(path)), str(path))
    return {
        key: text.lower() for key, text in given.items() if text.lower() not in ("", "null", "~")
    }
