"""Functions of paths and files."""

import posixpath
import re
from collections.abc import Callable

from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.encoding import decode_utf8, encode_base64
from muster.hcl.functions.library import Function
from muster.hcl.scope import Context, Files
from muster.hcl.values import Value, check_string_length, make_set, to_string

MAX_PATH_CHARACTERS = 4096
_STEPS_PER_DISK_CALL = 100


def _on_disk(operation: Callable[..., Value], count: int = 1) -> Function:
    def apply(context: Context, *paths: str) -> Value:
        if context.files is None:
            raise BadValueError("file functions cannot be used here, since there are no files to read")
        if any("\0" in path or len(path) > MAX_PATH_CHARACTERS for path in paths):
            raise BadValueError(f"a path has no null character, and at most {MAX_PATH_CHARACTERS} others")
        context.spend(_STEPS_PER_DISK_CALL)
        try:
            return operation(context.files, *paths)
        except OSError as error:
            raise BadValueError(f"cannot read {quote(paths[0])}: {error.strerror or error}") from None

    return Function(apply, *[to_string] * count, takes_context=True)


def _expand_home(files: Files, path: str) -> str:
    return files.absolute(path) if path.startswith("~") else path


def _read(files: Files, path: str) -> bytes:
    content = files.read(_expand_home(files, path))
    check_string_length(len(content))
    return content


def _basename(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or ("/" if path else ".")


def _dirname(path: str) -> str:
    return posixpath.normpath(re.sub("^/+", "/", posixpath.dirname(path)))


FUNCTIONS = {
    "abspath": _on_disk(lambda files, path: posixpath.normpath(files.absolute(path))),
    "basename": Function(_basename, to_string),
    "dirname": Function(_dirname, to_string),
    "file": _on_disk(lambda files, path: decode_utf8(_read(files, path), quote(path))),
    "filebase64": _on_disk(lambda files, path: encode_base64(_read(files, path))),
    "fileexists": _on_disk(lambda files, path: files.exists(_expand_home(files, path))),
    "fileset": _on_disk(lambda files, folder, pattern: make_set(files.glob(folder, pattern)), count=2),
    "pathexpand": _on_disk(_expand_home),
}
