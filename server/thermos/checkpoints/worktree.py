"""Writes recorded versions back into the workspace, and nowhere else."""

import hashlib
import os
import secrets
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from thermos.atomic import move_over
from thermos.checkpoints.shadow import Shadow
from thermos.checkpoints.snapshots import EXECUTABLE, LINK, Edit, Version, folders_of
from thermos.errors import ThermosError

PARTLY_RESTORED = "Only some files may have been restored. Undo the rewind to get them all back."


class PartlyRestoredError(ThermosError):
    pass


def obstructed(workspace: Path, edits: Sequence[Edit]) -> set[str]:
    """The paths that something is in the way of, which these edits do not remove."""
    removed = {workspace / edit.path for edit in edits if edit.new is None}
    return {edit.path for edit in edits if _is_obstructed(workspace, edit, removed)}


def changed(workspace: Path, edits: Sequence[Edit]) -> set[str]:
    """The paths that are no longer as these edits expect."""
    differ = {
        edit.path for edit in edits if edit.old and not _holds(workspace / edit.path, edit.old)
    }
    return differ | obstructed(workspace, edits)


def _holds(path: Path, version: Version) -> bool:
    """By content, since a file can change and keep its size and time."""
    if path.is_symlink():
        data = os.fsencode(os.readlink(path).replace(os.sep, "/"))  # noqa: PTH115 (Path's tidies)
    elif path.is_file():
        data = path.read_bytes()
    else:
        return False
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
    return blob.hexdigest() == version.blob


def apply(shadow: Shadow, edits: Sequence[Edit]) -> None:
    """Makes all the edits, or undoes those made so far."""
    done: list[Edit] = []
    try:
        _apply(shadow, edits, done)
    except (OSError, ThermosError) as error:
        failure = f"Cannot restore the files: {error}."
        try:
            _apply(shadow, [Edit(edit.path, edit.new, edit.old) for edit in done], [])
        except (OSError, ThermosError):
            raise PartlyRestoredError(f"{failure} {PARTLY_RESTORED}") from error
        raise ThermosError(f"{failure} The files are as they were.") from error


def _apply(shadow: Shadow, edits: Sequence[Edit], done: list[Edit]) -> None:
    # Removals come first: a file may stand where a folder is to be, or the reverse.
    removals = [edit for edit in edits if edit.new is None]
    for edit in removals:
        (shadow.workspace / edit.path).unlink()
        done.append(edit)
    writes = [(edit, edit.new) for edit in edits if edit.new]
    contents = shadow.blobs([version.blob for _, version in writes])
    for (edit, version), data in zip(writes, contents, strict=True):
        _write(shadow.workspace / edit.path, version.mode, data)
        done.append(edit)
    for edit in removals:
        with suppress(OSError):
            for folder in reversed(list(folders_of(edit.path))):
                if _leads_elsewhere(shadow.workspace / folder):
                    break
                (shadow.workspace / folder).rmdir()


def _write(path: Path, mode: str, data: bytes) -> None:
    """Replaces the file, so that nothing is written through a symbolic or hard link."""
    if _leads_elsewhere(path.parent):
        raise ThermosError(f"{path.parent} is a link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if _is_folder(path):
        for folder, _, _ in os.walk(path, topdown=False):
            Path(folder).rmdir()
    draft = path.with_name(f".thermos-{secrets.token_hex(6)}")
    try:
        if mode == LINK:
            draft.symlink_to(os.fsdecode(data))
        else:
            draft.touch(exist_ok=False)
            model = path if path.is_file() and not path.is_symlink() else draft
            bits = stat.S_IMODE(model.stat().st_mode) & 0o666
            with draft.open("wb") as file:
                draft.chmod(bits | (bits & 0o444) >> 2 if mode == EXECUTABLE else bits)
                file.write(data)
        move_over(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _is_obstructed(workspace: Path, edit: Edit, removed: Collection[Path]) -> bool:
    for name in folders_of(edit.path):
        folder = workspace / name
        if folder in removed or not os.path.lexists(folder):
            return False
        if not _is_folder(folder):
            return True
    path = workspace / edit.path
    return edit.old is None and os.path.lexists(path) and not _is_emptied(path, removed)


def _is_emptied(path: Path, removed: Collection[Path]) -> bool:
    if _is_folder(path):
        return all(_is_emptied(child, removed) for child in path.iterdir())
    return path in removed


def _is_folder(path: Path) -> bool:
    return not _leads_elsewhere(path) and path.is_dir()


def _leads_elsewhere(path: Path) -> bool:
    """Unlike `is_symlink`, this sees Windows junctions and links further up."""
    return path.is_symlink() or Path(os.path.realpath(path)) != path
