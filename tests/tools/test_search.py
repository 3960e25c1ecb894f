import os
import shutil
import sys

import pytest

from thermos.tools.files.search import engine as search_engine


@pytest.fixture(params=["ripgrep", "fallback"])
def searcher(request, host):
    if request.param == "fallback":
        host.environment = {**host.environment, "PATH": str(host.workspace)}
    elif not shutil.which("rg"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("ripgrep is not on PATH")
    return host


def fill(host):
    host.write(".gitignore", "build/\r\n*.log\r\n!keep.log\r\nmade.py\r\n")
    host.write("src/.gitignore", "/local.py\n")
    for name in (
        *("src/a.py", "src/b.ts", ".github/ci.yml", "keep.log", ".env.example", "src/in/local.py"),
        *("build/out.py", "x.log", "src/local.py", "src/made.py", ".env", "certs/Site.PEM"),
    ):
        host.write(name, "first\r\nneedle café\r\n")
    host.write("data.bin", b"\0\1\2needle\n")


async def found(host, **arguments):
    output = await host.call("search", **{"pattern": "needle", "output": "files"} | arguments)
    return output.text.splitlines()


@pytest.mark.parametrize("repository", [True, False])
async def test_search_skips_ignored_and_secret_files(searcher, repository):
    fill(searcher)
    if repository:
        searcher.write(".git/config", "needle\n")
        searcher.write("../.gitignore", "*\n")
    searcher.environment["RIPGREP_CONFIG_PATH"] = str(searcher.write("../rc", "--no-ignore\n"))
    expected = ".env.example .github/ci.yml keep.log src/a.py src/b.ts src/in/local.py"
    assert await found(searcher) == expected.split()
    assert not searcher.asked


async def test_search_options(searcher):
    fill(searcher)
    assert await found(searcher, glob="*.py") == ["src/a.py", "src/in/local.py"]
    assert await found(searcher, glob="src/*.{py,ts}", path="src") == ["src/a.py", "src/b.ts"]
    assert await found(searcher, path="build") == ["build/out.py"]
    assert "No matches" in (await searcher.call("search", pattern="needle", glob=".env")).text
    output = await searcher.call("search", pattern="^NEE.*É$", ignore_case=True, path="src/a.py")
    assert output.text == "src/a.py\n2:needle café"
    assert "No matches" in (await searcher.call("search", pattern="--files")).text
    invalid = await searcher.call("search", pattern="f(")
    assert invalid.is_error and "regex parse error" in invalid.text


async def test_search_is_bounded(searcher):
    searcher.write("long", "x" * 290 + searcher.key + "x" * 100_000 + "\n")
    searcher.write("many", "needle\n" * 5000)
    lines = (await searcher.call("search", pattern="needle")).text.splitlines()
    assert len(lines) == 202 and "5,000 matches in 1 file" in lines[-1]
    long = (await searcher.call("search", pattern="xxx")).text
    assert len(long) < 400 and "sk-" not in long


async def test_context_comes_once_under_each_path(searcher):
    searcher.write("a", "1\r\nneedle\r\n3\r\nneedle\r\n5\r\n6\r\n7\r\n8\r\nneedle")
    searcher.write("b", "needle\n")
    output = await searcher.call("search", pattern="needle", before=1, after=2)
    assert output.text == "a\n1-1\n2:needle\n3-3\n4:needle\n5-5\n6-6\n8-8\n9:needle\nb\n1:needle"


async def test_counts_leave_out_secret_files(searcher):
    searcher.write("a", "needle needle\nneedle\n")
    searcher.write("b/c", "needle\n")
    searcher.write(".env", "needle\n")
    assert await found(searcher, output="count") == ["a:2", "b/c:1", "[3 matches in 2 files.]"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_match_across_lines(searcher, newline):
    searcher.write("a", newline.join(["x", "f(", "  a?", ")", "y", "f()", ""]))
    for pattern in (r"f\(\n[^\n]*\n\)\n", r"f\($.*?^\)"):
        lines = await found(searcher, pattern=pattern, multiline=True, after=1, output=None)
        assert lines == ["a", "2:f(", "3:  a?", "4:)", "5-y"]
    assert await found(searcher, pattern=r"f\(.*?\)", multiline=True, output="count") == ["a:2"]


async def test_the_excerpt_of_a_long_line_holds_its_match(searcher):
    searcher.write("a", "é" * 20_000 + "needle" + "y" * 20_000)
    excerpt = f"1:[...] {'é' * 100}needle{'y' * 194} [...]"
    assert await found(searcher, output=None) == ["a", excerpt]


@pytest.mark.parametrize("output", [None, "files", "count"])
async def test_past_the_cap_every_folder_is_shown_and_counted(searcher, output):
    for number in range(250):
        searcher.write(f"docs/{number}", "needle\n" * 2)
    for name in ("src/deep/z", "top", "private/.env"):
        searcher.write(name, "needle\n")
    *lines, footer = await found(searcher, output=output)
    assert {"src/deep/z", "top"} <= {line.partition(":")[0] for line in lines}
    assert footer.startswith("[502 matches in 252 files.")
    assert footer.endswith("By folder: ./ 1, docs/ 500, src/deep/ 1]")


@pytest.mark.parametrize("arguments", [{"output": "lines"}, {"before": -1}, {"after": 10**30}])
async def test_bad_options_are_named(host, arguments):
    output = await host.call("search", pattern="x", **arguments)
    assert output.is_error and next(iter(arguments)) in output.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")
async def test_links_and_pipes_are_not_followed(searcher):
    outside = searcher.write("../outside/file", "needle\n")
    (searcher.workspace / "folder").symlink_to(outside.parent)
    (searcher.workspace / "file").symlink_to(outside)
    os.mkfifo(searcher.workspace / "pipe")
    assert "No matches" in (await searcher.call("search", pattern="needle")).text
    assert (await searcher.call("list_files")).text.split() == ["file", "folder", "pipe"]


async def test_a_folder_that_holds_the_workspace(searcher):
    outside = searcher.write("../outside", "needle\n").resolve()
    searcher.write("inside", "needle\n")
    lines = await found(searcher, path="..", output=None)
    assert sorted(lines[::2]) == sorted([outside.as_posix(), "inside"])


async def test_a_runaway_regex_is_stopped(host, monkeypatch):
    monkeypatch.setattr(search_engine, "TIMEOUT_SECONDS", 0.7)
    host.environment = {}
    host.environment["PATH"] = str(host.workspace)
    host.write("a", "a" * 80 + "!\n")
    assert "Stopped after" in (await host.call("search", pattern="(a+)+$")).text


async def test_list_files(host):
    fill(host)
    host.write(".git/config", "")
    (host.workspace / "empty").mkdir()
    top = ".env .env.example .github/ci.yml .gitignore certs/Site.PEM data.bin empty/ keep.log src/"
    inside = ["  .gitignore", "  a.py", "  b.ts", "  in/local.py"]
    assert (await host.call("list_files")).text.splitlines() == top.split() + inside
    shallow = await host.call("list_files", path="src", depth=1)
    assert shallow.text.splitlines() == ["src/", *inside[:3], "  in/"]
    assert (await host.call("list_files", glob="*.{ts,yml}")).text == ".github/ci.yml\nsrc/b.ts"
    assert (await host.call("list_files", path="build")).text == "build/out.py"


async def test_a_long_list_keeps_the_shallow_entries(host):
    for number in range(500):
        host.write(f"a/{number}", "")
    host.write("z/deep", "")
    lines = (await host.call("list_files")).text.splitlines()
    assert len(lines) == 402 and lines[-2] == "z/" and "Narrow" in lines[-1]
