"""Write a file whole or not at all, and never over the data that it was made from."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from curvesmith.errors import InputError

PathLike = str | os.PathLike[str]

# Linux gives up after this many links.
_MOST_LINKS = 40


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, and not before."""
    try:
        target = destination(path)
        if isinstance(target, int):
            sys.stdout.flush()
            with os.fdopen(os.dup(target), "wb") as file:
                yield file
        elif target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as file:
                yield file
        else:
            with _drafted(target) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. "
            "Check the folder and the space in it, or choose another path."
        ) from error


@contextmanager
def _drafted(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def destination(path: PathLike) -> Path | int:
    """The file that `path` leads to, or the descriptor if it is the likes of /dev/stdout.

    Whoever opened a descriptor chose whether to append, so its file is not ours to replace.
    """
    target = Path(path).expanduser().absolute()
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(target.parent)
        if folder == descriptors and target.name.isdecimal():
            return int(target.name)
        target = Path(folder, target.name)
        try:
            target = target.parent / target.readlink()
        except OSError as error:
            if error.errno == errno.ELOOP:
                break
            return target
        except ValueError:
            raise InputError(f"{os.fspath(path)!r} is not a path. Choose another.") from None
    raise link_loop(os.fspath(path))


def link_loop(name: str) -> InputError:
    return InputError(
        f"{name} leads through symbolic links that form a loop. Remove the link, or choose "
        "another path."
    )


def refuse_overwriting(path: PathLike, inputs: Iterable[PathLike], option: str = "") -> None:
    """`option` is what the user called this output, such as "--save "."""
    target = Path(path).expanduser()
    for source in inputs:
        with suppress(OSError):
            if target.is_file() and target.samefile(source):
                break
    else:
        return
    raise InputError(
        f"{option}{os.fspath(path)} would overwrite the input file. Choose another name."
    )
