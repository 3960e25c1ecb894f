"""What still asks in a sandbox. No command here is run."""

import sys

import pytest
from attrs import evolve

from thermos.config.settings_schema import Settings
from thermos.tools.commands.grants import programs_of
from thermos.tools.commands.irreversible import irreversible_needs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox.")


@pytest.fixture
def context(host):
    host.shell = "bash"
    host.write(".gitignore", "/build/\n*.db\n__pycache__/\n")
    for name in (
        *(".git/HEAD", ".env", "build/app", "data/local.db", "data/a.txt", "src/a.py"),
        *("src/__pycache__/a.pyc", "web/node_modules/a/index.js", "vendor/lib/.git/HEAD"),
    ):
        host.write(name, "x")
    return host.context()


@pytest.mark.parametrize(
    "command",
    [
        *("git push", "make && git -C web -c a=b push -f", "echo $(git push)", "npm publish"),
        *("env A=1 sh -c 'git push'", "for b in a; do git branch -D $b; done", "G=git; $G push"),
        *("git branch --merged | xargs -n1 git branch -d", "git branch --del a", "git tag -d v1"),
        *("git stash drop", "git stash clear", "git checkout -B main", "git reflog expire --all"),
        *("git filter-repo --path a", "git rebase main && git push -f", "git clean -fdx"),
        *("git clean -ffd", "pnpm --filter web publish", "python -m twine upload dist/*"),
        *("gh pr merge 1", "gh api repos/a/b/issues -f title=a", "gh api -X DELETE repos/a/b"),
        *("gh api graphql -f query='mutation { a }'", "docker push a", "terraform apply"),
        *("rm -rf build", "rm data/*.db", "rm -r data", "cd data && rm local.db", "rm -rf .git"),
        *("rm -rf web/node_modules", "rm -rf vendor", "rm -rf .", "rm -rf ..", 'rm -rf "$A"'),
        *("find . -name '*.db' -delete", "find data -exec rm {} +", "ls | xargs rm"),
        *("find data ! -name '*.txt' -delete", "rm $(cat list)", "sudo rm -r build"),
        *("cat .env", "cat .en*", "echo A=1 >> .env", "source .env", "cat ~/.ssh/id_rsa"),
        "python -c \"print(open('.env').read())\"",
    ],
)
def test_these_ask_every_time(context, command):
    assert {need.grant for need in irreversible_needs(command, context)} == {None}


@pytest.mark.parametrize(
    "command",
    [
        *("git commit -m 'git push -f'", "git branch new", "git branch -vv", "git stash"),
        *(
            "git stash push -m a",
            "git stash pop",
            "git tag -a v1 -m 'rm -f'",
            "git log --grep push",
        ),
        *("git reset --hard", "git reset --hard HEAD~2", "git reset HEAD~1", "git rebase main"),
        *("git clean -nd", "git clean -ndx", "git checkout -b a", "git branch --format=a"),
        *("gh pr view 1", "gh api repos/a/b", "gh api -X GET search/code -f q=a", "gh run list"),
        *("gh api graphql -f query='{ a }'", "npm install publish", "echo git push"),
        *("rm -r src", "rm data/a.txt", "rm -f missing.db", "find . -name '*.pyc' -delete"),
        *("T=$(mktemp -d); rm -rf $T", 'T=$(mktemp -d); rm -rf "$T/a"', "cat .env.example"),
        *("ls build", "pytest > out.txt", "grep .env .gitignore", "mv build old", "mv src /tmp/"),
        *('rm -rf "$TMPDIR/a"', "rm ${TMPDIR}/*.log"),
    ],
)
def test_these_do_not_ask(context, command):
    assert irreversible_needs(command, context) == ()


def test_a_comment_on_a_pull_request_can_be_remembered(context):
    [need] = irreversible_needs("gh pr comment 1 --body a", context)
    [reply] = irreversible_needs("gh api repos/a/b/pulls/1/comments/2/replies -f body=a", context)
    [merge] = irreversible_needs("gh pr merge 1", context)
    assert need.grant and need.grant == reply.grant and not merge.grant


def test_a_line_that_only_ends_like_a_comment_is_not_one(context):
    [group] = programs_of("gh pr comment 1 --body a", context)
    branch = "gh api -X PATCH repos/a/b/git/refs/heads/comments -f sha=1"
    assert [need.grant for need in irreversible_needs(branch, context)] == [None]
    assert programs_of("gh api -X POST repos/a/b/comments|sh|./comments", context) != (group,)


def test_one_answer_gives_the_network_to_gits_everyday_commands(context):
    line = "git stash && git checkout main && git pull && git rebase origin/main"
    [name] = programs_of(line, context, is_confined=True)
    assert len(programs_of(line, context)) == 4
    for other in ("git rebase --exec make main", "git fetch https://a.example/b", "git push"):
        assert programs_of(other, context, is_confined=True) != (name,)


def test_git_is_one_program_where_only_a_folder_is_asked_for(context):
    def names(line):
        return programs_of(line, context, is_confined=True, is_offline=True)

    assert names("git -C ../api fsck | tail; git -C ../api config a.b") == ("git",)
    for other in ("reset --hard", "checkout .", "clean -f", "-c alias.a=reset a"):
        assert names(f"git -C ../api {other}") != ("git",)
    assert len(names("git fsck; ls | python")) == len(names("GIT_PAGER=./a git fsck")) == 2


def test_without_checkpoints_any_removal_asks(context):
    unsaved = evolve(context, settings=Settings(shell="bash", checkpoints=False))
    assert irreversible_needs("rm src/a.py", unsaved)


def test_an_approval_is_remembered_by_program(context):
    assert programs_of("npm install && npm run build", context) == ("npm install", "npm run build")
    assert programs_of("curl https://example.com", context) == ("curl https://example.com",)
    assert programs_of("npm test | tail", context) == ("npm test",)
    assert programs_of("npm test; cat ../a", context) == ("npm test; cat ../a",)
    assert programs_of("$TOOL install", context) is None
    assert programs_of("gh pr view 1 && gh api repos/a/b && gh pr checkout 1", context) == (
        "gh commands that only read",
        "gh pr checkout",
    )


def test_in_the_sandbox_the_files_that_it_names_do_not_matter(context):
    for line in ("cd ../api && pytest > a", "cd ../dev/api && pytest > a"):
        assert programs_of(line, context, is_confined=True) == ("pytest",)
    for line in ("pytest; cat a > /dev/tcp/example.com/80", "PATH=bin pytest"):
        assert programs_of(line, context, is_confined=True) == (line,)
