"""People read code as UTF-8. Under another encoding, what they see as a comment may run."""

import codecs
import io
import tokenize

_SAME_FOR_ASCII = ("ascii", "iso8859-1")


def misleading(source: bytes) -> str | None:
    """The encoding that it declares, unless Python surely reads it as UTF-8 would."""
    # Python's compiler finds a declaration on a line that is not UTF-8, and tokenize does not.
    valid = source.decode(errors="replace").encode()
    # Releases of Python differ on whether a lone carriage return ends a line.
    for text in (valid, valid.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
        try:
            declared, _ = tokenize.detect_encoding(io.BytesIO(text).readline)
        except SyntaxError:  # no such encoding, so nothing runs
            continue
        name = codecs.lookup(declared).name
        if name not in ("utf-8", "utf-8-sig") and not (name in _SAME_FOR_ASCII and text.isascii()):
            return declared
    return None
