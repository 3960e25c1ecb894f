"""Takes snapshots off the disk. The caller holds the lock."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from thermos.checkpoints import snapshots
from thermos.checkpoints.git.shadow import Shadow
from thermos.util.atomic import write_atomically

MOST_STORE_BYTES = 2 * 2**30
_ALWAYS_KEPT = 2
_ENDS = (re.compile(rb'"before": ?"(\w{40})"'), re.compile(rb'"after": ?"(\w{40})"'))
_RESTORED = re.compile(rb'"restored": ?\["(\w{40})", ?"(\w{40})"')


def hold(shadow: Shadow, task_id: str, *snapshot_ids: str) -> None:
    """Saves a task's newest snapshots from pruning until its transcript names them."""
    for each in snapshot_ids:
        with suppress(FileNotFoundError):
            os.utime(shadow.git_dir / "refs" / "snapshots" / each)  # It may be an old one, reused.
    path, text = shadow.folder / "held" / task_id, " ".join(snapshot_ids)
    with suppress(FileNotFoundError):
        if path.read_text() == text:
            return  # Replacing a file's content makes the system write it out.
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def keep_only(shadow: Shadow, transcripts: Mapping[str, Path]) -> None:
    """Keeps what these tasks name. Their bytes are searched, so that damage hides nothing."""
    named, spans = set[bytes](), set[tuple[bytes, bytes]]()
    for held in shadow.folder.glob("held/*"):
        if held.name in transcripts:
            named.update(held.read_bytes().split())
        else:
            held.unlink()
    for path in transcripts.values():
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                ends = [found for pattern in _ENDS for found in pattern.findall(line)]
                named.update(ends, *_RESTORED.findall(line))
                spans.update(pairwise(ends))
    kept = [each for each in _stored(shadow) if each.encode() in named]
    _pin(shadow, ((a.decode(), b.decode()) for a, b in spans), set(kept))
    _drop_others(shadow, kept)


def trim(shadow: Shadow) -> None:
    """Drops the older half of the snapshots until the store is within its cap."""
    while _size(shadow) > MOST_STORE_BYTES and len(stored := _stored(shadow)) > _ALWAYS_KEPT:
        _drop_others(shadow, stored[-max(len(stored) // 2, _ALWAYS_KEPT) :])


def _stored(shadow: Shadow) -> list[str]:
    """Oldest first."""
    refs = (shadow.git_dir / "refs" / "snapshots").glob("[0-9a-f]*")
    return [ref.name for ref in sorted(refs, key=lambda ref: ref.stat().st_mtime_ns)]


def _size(shadow: Shadow) -> int:
    kibibytes = re.findall(r"size\S*: (\d+)", shadow.line("count-objects", "-v"))
    return sum(map(int, kibibytes)) * 2**10


def _pin(shadow: Shadow, spans: Iterable[tuple[str, str]], kept: Collection[str]) -> None:
    """A file that was taken in during a span has its old content in neither end's tree."""
    blobs, folder = set[str](), shadow.git_dir / "refs" / "pinned"
    pairs = [pair for pair in spans if pair[0] in kept and pair[1] in kept]
    loaded = snapshots.load_all(shadow, {each for pair in pairs for each in pair})
    taken_in = {each.id: each.taken_in for each in loaded}
    for before, after in pairs:
        late = (each for path, each in taken_in[after].items() if path not in taken_in[before])
        blobs.update(version.blob for version in late if version)
    for pin in folder.glob("*"):
        if pin.name not in blobs:
            pin.unlink()
    found = shadow.line("cat-file", "--batch-check", stdin="\n".join([*blobs, ""]).encode())
    for blob in re.findall(r"(\w+) blob ", found):
        write_atomically(folder / blob, f"{blob}\n".encode())


def _drop_others(shadow: Shadow, kept: list[str]) -> None:
    dropped = set(_stored(shadow)).difference(kept)
    if snapshots.latest_id(shadow) not in kept:
        whole = (each.id for each in snapshots.load_all(shadow, kept[::-1]) if each.only is None)
        snapshots.go_back(shadow, next(whole, None))
    for each in dropped:
        (shadow.git_dir / "refs" / "snapshots" / each).unlink()
    if any(shadow.git_dir.glob("objects/pack/*.pack")):
        shadow.run("repack", "-adqn", "--window=0", "--no-write-bitmap-index")
    shadow.run("prune", "--expire=now")
