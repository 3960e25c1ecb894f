"""The file patterns of a path-conditional rule: gitignore syntax, plus braces."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_PATTERNS = 256


@lru_cache(maxsize=1024)
def compile_globs(globs: tuple[str, ...]) -> "GitIgnoreSpec":
    """Matches lower-case paths. Raises ValueError for patterns that cannot be used."""
    import bracex
    from pathspec import GitIgnoreSpec

    # Rules written on Windows separate folders with backslashes.
    cleaned = [glob.lower().replace("\\", "/").removeprefix("./") for glob in globs]
    try:
        patterns = list(bracex.iexpand("{" + ",".join(cleaned) + ",}", limit=MAX_PATTERNS + 1))
    except (bracex.ExpansionLimitException, RecursionError) as error:
        raise ValueError("too many patterns") from error
    # `app/[id]/page.tsx` is more often a route than a character class, so it matches as both.
    literal = [pattern.replace("[", r"\[") for pattern in patterns if "[" in pattern]
    return GitIgnoreSpec.from_lines(literal + patterns)
