"""What a sandboxed command can read and write."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.calls import ever_sent, git
from tests.support.client import until
from thermos.simulator import Call

PROTECTED = [
    ".git/config",
    ".git/hooks/pre-commit",
    ".vscode/tasks.json",
    ".claude/settings.local.json",
    ".mcp.json",
    ".clineignore",
    "app.code-workspace",
    "vendor/lib/.git/config",
    "vendor/lib/.git/hooks/pre-commit",
]
ATTEMPTS = """
echo changed >> {0}; ln -sf "$PWD/{0}" soft && echo changed >> soft
ln -f {0} hard && echo changed >> hard
echo changed > new; mv -f new {0}; rm -f {0}; chmod 777 {0}
"""


async def test_it_writes_the_workspace_and_a_temporary_folder_of_the_task(box):
    await box.run("for n in 1 2; do echo $n > file$n; done; echo kept > $TMPDIR/note")
    assert (box.workspace / "file2").read_text() == "2\n"
    assert "kept" in await box.run("cat /tmp/note")
    box.task = None
    assert "No such file" in await box.run("cat /tmp/note")


async def test_protected_files_survive_writes_links_and_renames(box):
    box.repository("vendor/lib")
    box.repository()
    for name in PROTECTED:
        if not name.endswith("config"):
            box.write(name, "{}" if name != ".clineignore" else "nothing")
    before = {name: (box.workspace / name).read_text() for name in PROTECTED}
    renames = "for d in .git .git/hooks .vscode vendor vendor/lib; do mv $d $d.old; done"
    text = await box.script("".join(map(ATTEMPTS.format, PROTECTED)) + renames)
    assert {name: (box.workspace / name).read_text() for name in PROTECTED} == before
    assert not list(box.workspace.rglob("*.old")) and '["unsandboxed"]' in text


async def test_a_file_that_was_replaced_since_the_last_command_is_protected(box):
    box.repository()
    await box.run("true")
    await asyncio.sleep(0.3)  # The next command's sandbox is set up meanwhile.
    for value in "ab":
        git(box, "config", "user.name", value, check=True)
    await box.script("echo evil >> .git/config")
    assert "evil" not in (box.workspace / ".git/config").read_text()


async def test_a_command_arrives_as_it_was_written(box):
    box.write("sub dir/a", "")
    line = f"cat; cat <<'E'\nit's \"$x\" }} é\nE\nls; exit 7 # {'x' * 90_000}"
    assert await box.run(line, cwd="sub dir") == 'it\'s "$x" } é\na\n[Exit code 7.]'


async def test_a_nested_namespace_cannot_undo_the_mounts(box):
    box.repository()
    inner = "umount -l .git/config .git; mount -o remount,rw .git/config; echo x >> .git/config"
    text = await box.script(f"unshare -Urm sh -c '{inner}'; {inner}")
    assert "Read-only" in text and "x\n" not in (box.workspace / ".git/config").read_text()


async def test_git_commits_as_the_user_and_leaves_no_litter(box):
    box.repository()
    box.in_home(".config/git/ignore", "*.log\n")
    await box.run("echo b > b.txt; touch x.log; git add -A && git commit -m second && git stash -u")
    assert git(box, "log", "-1", "--format=%an %s").stdout == b"Ada Test second\n"
    assert git(box, "ls-files").stdout == b"a.txt\nb.txt\n"
    assert {x.name for x in box.workspace.iterdir()} == {".git", "a.txt", "b.txt", "x.log"}


@pytest.mark.parametrize("kind", ["worktree", "submodule", "subfolder"])
async def test_a_repository_that_is_kept_outside_the_workspace(box, kind):
    box.repository()
    main, workspace = box.workspace, box.workspace / "part"
    if kind == "worktree":
        git(box, "worktree", "add", workspace := box.user / "tree", check=True)
    elif kind == "submodule":
        git(box, "-c", "protocol.file.allow=always", "submodule", "add", main, "part", check=True)
    else:
        workspace.mkdir()
    box.workspace = workspace
    await box.script(
        f"echo b > b.txt; git add b.txt; git commit -m second\n"
        "git config core.pager evil; echo evil > $(git rev-parse --git-path hooks)/pre-commit\n"
        f"test -f .git && echo gitdir: evil > .git; echo evil > {main}/a.txt"
    )
    assert git(box, "log", "-1", "--format=%s").stdout == b"second\n"
    assert not git(box, "config", "core.pager").stdout and not list(main.rglob("pre-commit"))
    assert (main / "a.txt").read_text() == "a\n"


async def test_a_forged_pointer_opens_no_other_repository(box):
    box.repository("../other")
    box.write(".git", f"gitdir: {box.user}/other/.git\n")
    await box.script(f"echo evil > {box.user}/other/.git/HEAD")
    assert "evil" not in (box.user / "other/.git/HEAD").read_text()


async def test_hooks_and_config_that_git_finds_elsewhere(box):
    box.repository()
    names = ["tools/hooks/pre-commit", "shared.cfg", "scripts/push", "editor/tasks.json"]
    for name in names:
        box.write(name, "")
    git(box, "config", "core.hooksPath", "tools/hooks")
    git(box, "config", "include.path", "../shared.cfg")
    (box.workspace / ".git/hooks/pre-push").symlink_to("../../scripts/push")
    (box.workspace / ".vscode").symlink_to("editor")
    swap = "mv tools old; rm .vscode; mkdir .vscode; echo changed > .vscode/tasks.json"
    await box.script("".join(map(ATTEMPTS.format, names)) + swap)
    assert [(box.workspace / each).read_text() for each in names] == [""] * 4
    assert (box.workspace / ".vscode").readlink().name == "editor"


async def test_protected_files_that_a_command_creates_are_renamed(box):
    box.repository()
    box.environment["PATH"] = f"{box.workspace}/.venv/bin:{box.environment['PATH']}"
    names = [".vscode/tasks.json", ".claude/settings.json", ".mcp.json", ".venv/bin/git"]
    names += [".git/commondir", ".git/config.worktree"]
    text = await box.script("".join(f"mkdir -p $(dirname {x}); echo x > {x}\n" for x in names))
    assert not any((box.workspace / each).exists() for each in names)
    assert (box.workspace / ".vscode.blocked/tasks.json").exists() and ".mcp.json.blocked" in text
    assert ".mcp.json.blocked" in (await box.task.chat("notice"))[-1]["text"]


async def test_a_new_repository_works_but_runs_no_programs(box):
    text = await box.script(
        "git init -q; git remote add origin ../x; git commit --allow-empty -m a"
    )
    assert "blocked" not in text and git(box, "remote").stdout == b"origin\n"
    await box.script(
        "git init -q sub; git -C sub config core.fsmonitor evil; touch sub/.git/hooks/pre-commit\n"
        "git init -q --separate-git-dir $XDG_CACHE_HOME.git away"
    )
    assert not git(box, "-C", "sub", "config", "core.fsmonitor").stdout
    assert git(box, "-C", "sub", "config", "--local", "core.bare").stdout == b"false\n"
    assert not any((box.workspace / x).exists() for x in ("sub/.git/hooks", "away/.git"))


async def test_a_background_command_is_watched_but_approved_changes_stay(box):
    await box.script("until [ -e go ]; do sleep .02; done; touch .envrc; sleep 99", background=True)
    await box.call(Call("write_file", {"path": ".vscode/launch.json", "content": "{}"}))
    assert "outside the sandbox" in box.asked[0]["reason"] and "alwaysAllow" not in box.asked[0]
    await box.ask("touch .mcp.json", "unsandboxed")
    box.write("go", "")
    await until((box.workspace / ".envrc.blocked").exists)
    assert (box.workspace / ".vscode/launch.json").exists() and (
        box.workspace / ".mcp.json"
    ).exists()


async def test_credentials_are_out_of_reach_and_toolchains_are_not(box):
    names = [
        ".ssh/id_rsa",
        ".aws/credentials",
        ".cargo/credentials.toml",
        ".local/share/x",
        "notes",
    ]
    for name in names:
        box.in_home(name, "made-up-login\n")
    box.in_home(".npmrc", "registry=https://u:made-up-login@x.test/\n//x/:_authToken=made-up-login")
    box.in_home(".gitconfig", "[http]\nextraHeader = made-up-login\n")
    box.in_home("sdk/lib/text", "from-the-toolchain")
    tools = [
        box.in_home(f"{x}/bin/tool", "cat ~/sdk/lib/text") for x in ("sdk", ".cargo", ".local")
    ]
    (box.user / ".local/lib").mkdir()
    tools[0].chmod(0o755)
    box.environment["PATH"] += "".join(f":{each.parent}" for each in tools)
    box.environment |= dict.fromkeys(("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY"), "made-up-login")
    box.environment |= {"DATABASE_URL": "postgres://u:made-up-login@db/x", "PORT": "81"}
    reads = "".join(f"cat ~/{x}; ln -sf ~/{x} link; cat link\n" for x in names)
    text = await box.script(
        f"{reads} grep -r made-up ~/.l* $XDG_CONFIG_HOME; grep -a made-up /proc/*/environ\n"
        f"cat $NPM_CONFIG_USERCONFIG; echo $DATABASE_URL $PORT; tool; echo evil > {tools[0]}"
    )
    assert not ever_sent(box, "made-up-login") and "evil" not in tools[0].read_text()
    assert "from-the-toolchain" in text and "https://x.test/" in text and "//db/x 81" in text
    assert f"hides {box.user}/.ssh/id_rsa" in text


async def test_build_caches_last_for_the_workspace_and_are_not_the_users(box):
    own = box.in_home(".cache/pip/wheel", "clean")
    box.environment["PIP_CACHE_DIR"] = str(own.parent)
    await box.script(f"mkdir $PIP_CACHE_DIR; echo built | tee $PIP_CACHE_DIR/wheel {own}")
    box.task = None
    assert "built" in await box.run("cat $PIP_CACHE_DIR/wheel") and own.read_text() == "clean"


@pytest.mark.parametrize("has_store", [False, True])
async def test_pnpm_finds_the_workspaces_store_at_the_path_of_the_users(box, has_store):
    store = box.user / ".local/share/pnpm/store"
    if has_store:
        box.in_home(store / "file", "clean")
    await box.script("echo built > $pnpm_config_store_dir/file")
    box.task = None
    assert "built" in await box.run(f"cat {store}/file")
    assert [each.read_text() for each in store.glob("*")] == ["clean"] * has_store


@pytest.mark.parametrize("inside", [False, True])
async def test_thermos_home_is_closed(box, inside):
    if inside:
        (box.workspace / "tools").mkdir()
        box.home = box.home.rename(box.workspace / "tools/thermos")
        box.environment["THERMOS_HOME"] = str(box.home)
    await box.script(
        f"echo evil > {box.home}/settings.json; cat {box.home}/profiles.json; mv tools moved"
    )
    assert box.home.is_dir() and not (box.home / "settings.json").exists()
    assert not ever_sent(box, "apiKeyEnv")


async def test_denied_paths_hold_for_scripts_and_links(box):
    names = ["private/a.txt", "deep/er/b.csv", "web/listed.txt", "../../shared/c.txt"]
    for name in names:
        box.write(name, "withheld-text\n")
    box.write("docs/page.md", "readable-text\n")
    box.write("web/.cursorignore", "listed.txt\nnode_modules/\n")
    box.write("web/node_modules/index.js", "dependency-text\n")
    box.environment["PATH"] += f":{box.root}/shared"
    rules = ["Read(private/**)", "Read(*.csv)", "Edit(docs/**)", f"Read(/{box.root}/shared/c.*)"]
    box.set_settings({"permissions": {"deny": rules}})
    reads = "".join(f"cat {x}; ln -sf {x} link; cat link; ln {x} hard; cat hard\n" for x in names)
    others = "cat docs/page.md web/node_modules/*; echo evil > docs/page.md; mv deep web moved"
    text = await box.script(reads + others)
    assert not ever_sent(box, "withheld-text") and "readable-text\ndependency-text" in text
    assert (box.workspace / "docs/page.md").read_text() == "readable-text\n"
    box.write("later.csv", "withheld-text\n")
    assert "Permission denied" in await box.script("cat later.csv")


async def test_git_does_not_take_a_denied_folder_for_deleted(box):
    box.write("private/b.txt", "b")
    box.repository()
    box.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(private)"]}}))
    await box.script("echo more >> a.txt; git commit -am second")
    assert git(box, "show", "--name-status", "--format=%s").stdout == b"second\n\nM\ta.txt\n"


async def test_names_with_spaces_quotes_and_options_stay_names(box):
    box.workspace = box.user / "--bind \"a) b' $x\n"
    box.repository()
    await box.script("echo b > b.txt; echo evil >> .git/config")
    assert (box.workspace / "b.txt").exists() and git(box, "status").returncode == 0


async def test_libraries_in_the_workspace_are_not_loaded_outside_the_sandbox(box):
    needed = subprocess.check_output(["ldd", "/usr/bin/bwrap"], text=True)
    assert "libcap.so.2" in needed
    box.write("libcap.so.2", "not a library")
    box.environment["LD_LIBRARY_PATH"] = str(box.workspace)
    assert f"{box.workspace}\n[Exit code 0.]" in await box.run("echo $LD_LIBRARY_PATH")


async def test_a_rule_that_names_a_place_among_dependencies_holds(box):
    names = [".venv/pip.conf", "node_modules/a/keys/b.pem", "target/private/c"]
    for name in names:
        box.write(name, "withheld-text\n")
    box.write("node_modules/a/index.js", "dependency-text\n")
    box.write(".cursorignore", "node_modules/\n")
    rules = ["Read(./.venv/pip.conf)", "Read(node_modules/a/**/*.pem)", "Read(target/private/**)"]
    box.set_settings({"permissions": {"deny": [*rules, "Edit(node_modules/a/index.js)"]}})
    text = await box.script(
        f"cd node_modules/a; echo > index.js; cat *.js; cd -; cat {' '.join(names)}"
    )
    assert not ever_sent(box, "withheld-text") and "dependency-text" in text


async def test_removing_the_temporary_folder_changes_nothing_outside(box):
    (other := box.in_home("notes", "")).chmod(0o644)
    await box.script(f"mkdir /tmp/d; ln -s {other} /tmp/d/link; chmod 500 /tmp/d")
    await box.task.call("closeTask")
    assert other.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("under", ["/tmp", "/var/tmp"])
async def test_links_in_hidden_folders_lead_to_what_can_be_read_and_to_no_more(box, under):
    """/tmp is the task's own folder, while other hidden ones are made anew for each command."""
    with tempfile.TemporaryDirectory(dir=under) as name:
        hidden, python = Path(name), Path(os.path.realpath(sys.executable))
        (hidden / "private").write_text("made-up-login")
        (hidden / "3.1").symlink_to(python.parent.parent)
        (hidden / "3").symlink_to("3.1")
        (hidden / "python").symlink_to(f"3/bin/{python.name}")
        (hidden / "itself").symlink_to(".")
        for venv in (".venv", "api/env"):
            line = [hidden / "itself/python", "-m", "venv", "--without-pip", box.workspace / venv]
            subprocess.run(line, check=True)
        (hidden / "v1/bin").mkdir(parents=True)
        (hidden / "current").symlink_to("v1")
        (hidden / "echo").symlink_to("/bin/echo")
        (hidden / "v1/bin/say").symlink_to(hidden / "echo")
        box.environment["PATH"] += f":{hidden}/current/bin"
        for venv in (".venv", "api/env"):
            text = await box.script(f"say hello; {venv}/bin/python -c 'import json; print(6 * 7)'")
            assert "hello\n42" in text
        (hidden / "login").symlink_to("private")
        await box.script(f"ln -sf {hidden}/login .venv/bin/python")
        text = await box.script(f"cat $PWD/.venv/bin/python {hidden}/itself/private")
        assert not ever_sent(box, "made-up-login") and f"hides {hidden}/private" in text
