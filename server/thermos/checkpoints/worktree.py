"""Writes recorded versions back into the workspace, and nowhere else."""

import os
import stat
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from thermos.checkpoints import access
from thermos.checkpoints.access import EXECUTABLE, LINK, Access
from thermos.checkpoints.capture import MOST_NAMED_BYTES
from thermos.checkpoints.git.shadow import Shadow, blob_id
from thermos.checkpoints.snapshots import UNRECORDED, Edit, Version
from thermos.checkpoints.stamps import folders_of
from thermos.util.atomic import draft_beside, move_over, replace_file
from thermos.util.errors import ThermosError


class PartlyRestoredError(ThermosError):
    """A rewind failed after it had changed some files."""


def obstructed(workspace: Path, edits: Sequence[Edit]) -> set[str]:
    """The paths that something is in the way of, which these edits do not remove."""
    removed = {workspace / edit.path for edit in edits if edit.new is None}
    return {edit.path for edit in edits if _is_obstructed(workspace, edit, removed)}


def changed(workspace: Path, edits: Sequence[Edit]) -> set[str]:
    """The paths that are no longer as these edits expect."""
    recorded = ((edit.path, edit.old.blob) for edit in edits if edit.old and edit.old != UNRECORDED)
    # By content, since a file can change and keep its size and time.
    differ = {path for path, blob in recorded if blob_at(workspace / path) != blob}
    return differ | obstructed(workspace, edits)


def blob_at(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_symlink():
            return blob_id(os.fsencode(os.readlink(path).replace(os.sep, "/")))  # noqa: PTH115
        if path.is_file() and path.stat().st_size <= MOST_NAMED_BYTES:
            return blob_id(path.read_bytes())
    return None


def apply(shadow: Shadow, edits: Sequence[Edit], folders: Mapping[str, Access]) -> None:
    """Makes all the edits, or undoes those made so far. `folders` is for those that it makes."""
    undoing: list[Edit] = []
    try:
        _apply(shadow, edits, folders, undoing)
    except (OSError, ThermosError) as error:
        failure = f"Cannot restore the files: {error}."
        try:
            _apply(shadow, undoing, folders, [])
        except (OSError, ThermosError):
            raise PartlyRestoredError(failure) from error
        raise ThermosError(f"{failure} The files are as they were.") from error


def _apply(
    shadow: Shadow, edits: Sequence[Edit], folders: Mapping[str, Access], undoing: list[Edit]
) -> None:
    root, sources = shadow.workspace, {edit.source for edit in edits}
    # Removals come first: a file may stand where a folder is to be, or the reverse.
    removals = [edit for edit in edits if edit.new is None]
    for edit in removals:
        if edit.path not in sources:
            _unlink(root / edit.path)
            undoing.append(Edit(edit.path, None, edit.old))
    for edit in edits:
        if edit.source:
            _make_room(root, edit.path, folders)
            (root / edit.source).rename(root / edit.path)
            undoing.append(Edit(edit.source, None, UNRECORDED, edit.path))
    writes = [(edit, edit.new) for edit in edits if edit.new and not edit.source]
    contents = shadow.blobs([version.blob for _, version in writes])
    for (edit, version), data in zip(writes, contents, strict=True):
        if blob_id(data) != version.blob:
            raise ThermosError(f"the checkpoint of {edit.path} is damaged")
        _make_room(root, edit.path, folders)
        _write(root / edit.path, version, data)
        undoing.append(Edit(edit.path, version, edit.old))
    for edit in removals:
        with suppress(OSError):
            for folder in reversed(list(folders_of(edit.path))):
                if _leads_elsewhere(root / folder):
                    break
                (root / folder).rmdir()


def _unlink(path: Path) -> None:
    if sys.platform == "win32" and not path.is_symlink():
        path.chmod(stat.S_IWRITE)  # It cannot remove a read-only file.
    path.unlink()


def _make_room(root: Path, name: str, folders: Mapping[str, Access]) -> None:
    path = root / name
    if _leads_elsewhere(path.parent):
        raise ThermosError(f"{path.parent} is a link")
    for folder in () if path.parent.is_dir() else folders_of(name):
        if not (root / folder).is_dir():
            (root / folder).mkdir()
            if known := folders.get(folder):
                access.grant(root / folder, known._replace(mode=known.mode | stat.S_IRWXU))
    if _is_folder(path):
        for folder, _, _ in os.walk(path, topdown=False):
            Path(folder).rmdir()


def _write(path: Path, version: Version, data: bytes) -> None:
    if version.mode != LINK and _can_be_rewritten(path, version):
        replace_file(path, data)
        _grant(path, version)
        return
    with draft_beside(path) as draft:
        if version.mode == LINK:
            draft.symlink_to(os.fsdecode(data))
        else:
            draft.touch(0o600 if version.access else 0o666, exist_ok=False)
            draft.write_bytes(data)
            _grant(draft, version)
        if sys.platform == "win32" and os.path.lexists(path):
            _unlink(path)
        move_over(draft, path)


def _can_be_rewritten(path: Path, version: Version) -> bool:
    """Nothing is written through a symbolic link, or a hard link that the file did not have."""
    if path.is_symlink() or not os.access(path, os.W_OK):
        return False
    status = path.stat()
    return status.st_nlink == 1 or status.st_ino == (version.access and version.access.inode)


def _grant(path: Path, version: Version) -> None:
    if version.access:
        access.grant(path, version.access)
        return
    bits = stat.S_IMODE(path.stat().st_mode) & 0o666
    path.chmod(bits | (bits & 0o444) >> 2 if version.mode == EXECUTABLE else bits)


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
    if path not in removed and _is_folder(path):
        return all(_is_emptied(child, removed) for child in path.iterdir())
    return path in removed


def _is_folder(path: Path) -> bool:
    return not _leads_elsewhere(path) and path.is_dir()


def _leads_elsewhere(path: Path) -> bool:
    """Unlike `is_symlink`, this sees Windows junctions and links further up."""
    return path.is_symlink() or Path(os.path.realpath(path)) != path
