"""A private Git repository over the workspace, deaf to the user's Git configuration."""

import hashlib
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, field, frozen

from thermos.process.programs import on_path
from thermos.util.atomic import write_atomically
from thermos.util.errors import ThermosError
from thermos.util.files import to_json

FORMAT_VERSION = 2
"""Format 1 is the same, but has no partial snapshots."""
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_BLOBS_AT_ONCE = 32
_NO_CONVERSION = b"* -text -filter -ident !eol !working-tree-encoding\n"
_SETTINGS = (
    "gc.auto=0",
    "core.longpaths=true",
    "core.compression=1",
    "core.fsync=loose-object",
    "core.fsyncMethod=batch",
)
# With one author and date, equal states get equal ids.
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    # Otherwise glibc gives zlib's buffers back after each object, which takes most of the time.
    "MALLOC_TRIM_THRESHOLD_": str(4 * 2**20),
} | {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (("NAME", "Thermos"), ("EMAIL", "thermos"), ("DATE", "@0 +0000"))
}


class GitError(ThermosError):
    pass


def object_id(kind: bytes, data: bytes) -> str:
    return hashlib.sha1(b"%b %d\0%b" % (kind, len(data), data), usedforsecurity=False).hexdigest()


def blob_id(data: bytes) -> str:
    return object_id(b"blob", data)


def join(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


@frozen
class Shadow:
    workspace: Path
    folder: Path
    _program: str
    _environment: Mapping[str, str] = field(eq=False)

    @classmethod
    def find(cls, workspace: Path, folder: Path, environment: Mapping[str, str]) -> "Shadow":
        if not (program := on_path("git", environment)):
            raise ThermosError("Checkpoints need Git, which is not on the PATH. Install Git.")
        kept = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
        return cls(workspace, folder, program, kept | _ENVIRONMENT)

    @property
    def git_dir(self) -> Path:
        return self.folder / "git"

    @property
    def recent(self) -> Path:
        """Lists the files that changed in the last seconds before the latest snapshot."""
        return self.git_dir / "recent"

    @property
    def asked_for(self) -> Path:
        """Lists the files that calls have named since the latest snapshot."""
        return self.git_dir / "asked-for"

    @property
    def home(self) -> Path:
        return Path(self._environment.get("THERMOS_HOME") or self.folder).expanduser().resolve()

    def new_draft(self) -> Path:
        """A name for a working copy of the index. The caller holds the lock."""
        for leftover in self.git_dir.glob("draft-*"):
            with suppress(OSError):
                leftover.unlink()
        return self.git_dir / f"draft-{secrets.token_hex(8)}"

    def with_index(self, index: Path) -> "Shadow":
        return self.with_variables(GIT_INDEX_FILE=str(index))

    def with_variables(self, **variables: str) -> "Shadow":
        return evolve(self, environment={**self._environment, **variables})

    def users_paths(self, *names: str) -> list[Path]:
        """Where the repository around the workspace keeps these. GitError if there is none."""
        plain = {key: value for key, value in self._environment.items() if key != "GIT_INDEX_FILE"}
        ask = evolve(self, environment=plain)._run
        found = (ask(["rev-parse", "--git-path", name]).stdout for name in names)
        return [self.workspace / os.fsdecode(each.removesuffix(b"\n")) for each in found]

    def prepare(self) -> None:
        """Makes the repository, or checks its format. The caller holds the lock."""
        marker = self.folder / "format.json"
        try:
            version = json.loads(marker.read_bytes())["formatVersion"] if marker.exists() else 0
            is_newer = version > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise ThermosError(f"{marker} is damaged. Delete it to go on.") from error
        if is_newer:
            raise ThermosError(f"{self.folder} was written by a newer Thermos. Upgrade Thermos.")
        if version < FORMAT_VERSION:
            write_atomically(marker, to_json({"formatVersion": FORMAT_VERSION}))
        if not self.git_dir.exists():
            draft = Path(tempfile.mkdtemp(dir=self.folder))
            self._run(["init", "--quiet", "--bare", "--template=", str(draft)])
            write_atomically(draft / "info" / "attributes", _NO_CONVERSION)
            draft.rename(self.git_dir)

    def run(
        self, *arguments: str, stdin: bytes = b"", seconds: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        options = [f"--git-dir={self.git_dir}", f"--work-tree={self.workspace}"]
        options += [word for setting in _SETTINGS for word in ("-c", setting)]
        return self._run([*options, *arguments], stdin, seconds)

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.run(*arguments, stdin=stdin).stdout.decode().strip()

    def blobs(self, ids: Sequence[str]) -> Iterator[bytes]:
        for start in range(0, len(ids), _BLOBS_AT_ONCE):
            batch = ids[start : start + _BLOBS_AT_ONCE]
            output = self.run("cat-file", "--batch", stdin="\n".join([*batch, ""]).encode()).stdout
            at = 0
            for _ in batch:
                body = output.index(b"\n", at) + 1
                size = output[at:body].split()[-1]
                if not size.isdigit():
                    raise ThermosError(f"A checkpoint's file is missing from {self.folder}.")
                yield output[body : body + int(size)]
                at = body + int(size) + 1

    def merged(self, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
        """None if the two sets of changes overlap."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder, suppress(GitError):
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, data in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(data)
            result = self.run("merge-file", "-p", *map(str, paths))
            return None if result.returncode else result.stdout
        return None

    def _run(
        self, arguments: list[str], stdin: bytes = b"", seconds: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        result = subprocess.run(
            [self._program, *arguments],
            input=stdin,
            capture_output=True,
            cwd=self.workspace,
            env=self._environment,
            timeout=seconds,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # 1 is how Git's queries say "none".
        if result.returncode not in (0, 1):
            reason = result.stderr.decode(errors="replace").strip()[-500:]
            raise GitError(f"Git failed on the checkpoints in {self.folder}: {reason}")
        return result
