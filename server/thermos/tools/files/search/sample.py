"""What a search shows when it has found more than it can show."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import zip_longest

MOST_MATCHES = 200
_LEAST_FROM_A_FILE = 3
_MOST_FOLDERS = 30


def sample(counts: Mapping[str, int], base: str) -> tuple[list[str], int]:
    """The files to show, taken from each folder in turn, and the most matches from each."""
    sizes = range(MOST_MATCHES, _LEAST_FROM_A_FILE, -1) if len(counts) <= MOST_MATCHES else ()
    fitting = (x for x in sizes if sum(min(x, each) for each in counts.values()) <= MOST_MATCHES)
    most = next(fitting, _LEAST_FROM_A_FILE)
    chosen, left = [], MOST_MATCHES
    for name in _in_turn([name.removeprefix(base) for name in sorted(counts)]):
        if (left := left - min(most, counts[base + name])) < 0:
            break
        chosen.append(base + name)
    return sorted(chosen), most


def _in_turn(names: list[str]) -> list[str]:
    folders = defaultdict(list)
    for name in names:
        folder, slash, rest = name.partition("/")
        folders[folder + slash if slash else ""].append(rest or name)
    series = (
        [folder + each for each in (_in_turn(inside) if folder else inside)]
        for folder, inside in folders.items()
    )
    return [name for turn in zip_longest(*series) for name in turn if name]


def by_folder(counts: Mapping[str, int], base: str) -> str:
    """Every top folder, split as far as the list stays short."""
    best: Counter[str] = Counter()
    for depth in range(1, max(name.count("/") for name in counts) + 2):
        folders: Counter[str] = Counter()
        for name, count in counts.items():
            parts = name.removeprefix(base).split("/")[:-1][:depth]
            folders[base + "".join(f"{each}/" for each in parts) or "./"] += count
        if best and len(folders) > _MOST_FOLDERS:
            break
        best = folders
    return ", ".join(f"{folder} {count}" for folder, count in sorted(best.items()))
