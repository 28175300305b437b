"""Python keeps no bytecode for a zip file, so each runner would compile its modules anew."""

import _imp
import marshal
import sys
import zipimport
from contextlib import suppress
from functools import partial
from pathlib import Path


def keep_in(folder):
    zipimport._compile_source = partial(_compile_once, zipimport._compile_source, Path(folder))


def _compile_once(compile_anew, folder, path, source):
    kept = folder / f"{_imp.source_hash(sys.hexversion, source).hex()}.bytecode"
    with suppress(OSError, EOFError):  # it is absent, or another process is writing it
        code = marshal.loads(kept.read_bytes())
        _imp._fix_co_filename(code, path)
        return code
    code = compile_anew(path, source)
    with suppress(OSError):  # a confined worker may only read here
        kept.write_bytes(marshal.dumps(code))
    return code
