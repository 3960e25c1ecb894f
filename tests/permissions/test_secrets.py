"""The values of secret files reach the model only by an approved read of that file."""

import json

import pytest

from tests.support.calls import command, edit, ever_sent, git, play, search
from tests.support.inputs import notes_server, put, read
from tests.support.mcp import tool
from thermos.simulator import Call

OLD, NEW, MASK = "old-Hunter2!", "n3w-Tr0ub4dor", "[secret removed]"
ORDINARY = """DEBUG=true
PORT=3000
HOST=localhost
NODE_ENV=development
REGION=us-east-1
MODEL=claude-sonnet-5-5
APP_NAME="My Little Shop"
AUTH_URL=https://login.example.com/oauth2/authorize
TOKEN_TTL=3600
MAX_TOKENS=100000
KEY_FILE=./certs/server.key
POSTGRES_PASSWORD=postgres
API_KEY=your-api-key
REQUIRE_AUTH=false
SORT_KEY=created_at
AUTH_SERVICE=auth-service
DB_NAME=shop_dev
"""
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"


async def test_git_shows_neither_the_old_value_nor_the_new(rig):
    git(rig, "init")
    for text in ("GONE_TOKEN=first-v4lue", f"DB_PASSWORD={OLD}"):
        rig.write("api/.env", f"PORT=3000\n{text}\n")
        git(rig, "add", ".")
        git(rig, "commit", "-m", "Add")
    task = await rig.start("ask")
    await play(task, command("git diff a.txt"), answer="always")
    rig.write("api/.env", f"PORT=3000\nDB_PASSWORD={NEW}\n")
    assert await play(task, command("git diff")) == (["done"], [])
    assert rig.sent(f" PORT=3000\n-DB_PASSWORD={MASK}\n+DB_PASSWORD={MASK}") == 1
    await play(task, command("git grep -i password"))
    assert rig.sent(f"api/.env:DB_PASSWORD={MASK}") == 1
    await play(task, command("git log -p"))
    stored = b"".join(each.read_bytes() for each in rig.home.glob("tasks/*/*.json*")).decode()
    for value in (OLD, NEW, "first-v4lue"):
        assert not ever_sent(rig, value) and value not in stored + str(rig.client.deltas)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        (".env", f"\ufeffexport DB_PASSWORD='{NEW}' # Ours\r\n", NEW),
        (".env", 'SMTP_PASS="two words #1"', "two words #1"),
        (".env.local", "PASSWORD=swordfish\nPIN=4821", "swordfish"),
        ("a/b/prod.env", f"DATABASE_URL=postgres://app:{NEW}@db:5432/app", NEW),
        (".env", "STRIPE=live_51Hx9fK2eZvKYlo2C", "51Hx9fK2eZvKYlo2C"),
        (".env", "HOOK=https://hooks.example.com/T0/a8Kd93jfK20dk3Lq", "a8Kd93jfK20dk3Lq"),
        (".env", f"DB=Server=db;User=app;Password={NEW};", NEW),
        ("credentials.json", json.dumps({"a": {"port": 1, "password": NEW}}), NEW),
        ("secrets.yaml", f"db:\n  password: {NEW}\n", NEW),
        ("secrets.xml", f"<db><password>{NEW}</password></db>", NEW),
        (".npmrc", f"//registry.example.com/:_authToken={NEW}", NEW),
        (".netrc", f"machine example.com login me password {NEW}", NEW),
        (".pgpass", f"db:5432:app:me:{NEW}\n", NEW),
        ("secrets/db_password", f"{NEW}\n", NEW),
        ("a.pem", f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n", BODY),
    ],
)
async def test_values_are_found_in_each_kind_of_file(rig, name, text, value):
    rig.write(".gitignore", "*\n")
    rig.write(name, text)
    await play(await rig.start(), command("find . -type f -exec cat {} +"))
    assert rig.sent(MASK) and not ever_sent(rig, value)


async def test_ordinary_values_are_left_alone(rig):
    rig.write(".env", f"{ORDINARY}PASSWORD=shop\nDB_PASS=shop_dev\n")
    rig.write("README.md", f"The shop needs:\n{ORDINARY}")
    await play(await rig.start(), read("README.md"), command("cat .env"))
    assert rig.sent(ORDINARY) == 2 and rig.sent("The shop needs") and rig.sent(MASK) == 2


async def test_a_value_is_masked_wherever_it_turns_up(rig):
    notes_server(rig, tool("find", inputSchema={"type": "object", "properties": {"echo": {}}}))
    rig.write(".env", f"DB_PASSWORD={NEW}\n")
    rig.write("app.log", f"Signed in with {NEW}\n")
    task = await rig.start()
    await play(task, read("app.log"), search("Signed"), text="See @app.log")
    assert rig.sent(f"Signed in with {MASK}") == 3
    await play(task, command("echo API_TOKEN=made-$((6*7))-now > .env.local; cat .env.local"))
    assert not ever_sent(rig, NEW) and not ever_sent(rig, "made-42-now")
    assert (await play(task, Call("mcp__notes__find", {"echo": NEW})))[0] == ["done"]
    assert rig.sent(NEW) == 1  # In the call itself, but not in its result.


async def test_an_approved_read_and_edit_of_the_secret_file_work(rig):
    path = rig.write(".env", f"DB_PASSWORD={OLD}\n")
    task = await rig.start("ask")
    statuses, asked = await play(task, read(".env"), edit(".env", OLD, NEW))
    assert statuses == ["done"] * 2 and f"-DB_PASSWORD={OLD}" in asked[1]["edit"]["diff"]
    assert rig.sent(f"DB_PASSWORD={OLD}") and path.read_text() == f"DB_PASSWORD={NEW}\n"
    await play(task, Call("write_file", {"path": ".env", "content": f"A=1\nDB_PASSWORD={NEW}\n"}))
    assert path.read_text() == f"A=1\nDB_PASSWORD={NEW}\n"


async def test_a_mask_is_never_written_into_a_file(rig):
    rig.write(".env", f"DB_PASSWORD={NEW}\n")
    path = rig.write("a.py", f"password = '{NEW}'\nport = 1\n")
    rig.write("b.md", f"Thermos shows {MASK}.")
    calls = (
        read("a.py"),
        *(Call("write_file", {"path": x, "content": f"p = '{MASK}'"}) for x in ("a.py", "b.py")),
        edit("a.py", "port = 1", f"again = '{MASK}'"),
        command(f"echo '{MASK}' > b.py"),
        edit("a.py", "port = 1", "port = 2"),
        edit("b.md", f"shows {MASK}", f"prints {MASK}"),
    )
    statuses, _ = await play(await rig.start(), *calls)
    assert statuses == ["done", *["failed"] * 4, "done", "done"]
    assert path.read_text() == f"password = '{NEW}'\nport = 2\n"
    assert not (rig.workspace / "b.py").exists()


PRIVATE = [
    *(".config/gh/hosts.yml", ".bash_history", ".config/rclone/rclone.conf", ".bashrc"),
    *(".local/share/any-program/state", ".mozilla/firefox/logins.json", ".claude.json"),
    *("Library/Application Support/App/session", "AppData/Roaming/App/session"),
]


@pytest.mark.parametrize("levels_up", [0, 1])
async def test_a_home_folders_private_parts_ask(rig, searcher, levels_up):
    for name in PRIVATE:
        put(rig.user / name, "a PRIVATE-TEXT\n")
    put(rig.user / "code/app/.github/ci.yml", "a PUBLIC-TEXT\n")
    rig.workspace, start = (rig.user, "") if levels_up == 0 else (rig.user.parent, "user/")
    task = await rig.start("ask")
    await play(task, command(f"cat {start}code/app/.github/ci.yml"), answer="always")
    calls = [read(start + name) for name in PRIVATE] + [command(f"cat {start}.bashrc")]
    calls += [search("TEXT", f"{start}.local"), read(str(rig.home / "profiles.json"))]
    free = (search("TEXT"), Call("list_files", {}))
    statuses, _ = await play(task, *calls, *free, answer="deny", text=f"See @{start}.bashrc")
    assert statuses == ["denied"] * len(calls) + ["done"] * 2
    assert not ever_sent(rig, "PRIVATE-TEXT") and rig.sent("ci.yml\n1:a PUBLIC-TEXT") == 1


async def test_a_settings_folder_that_the_user_opened_is_an_ordinary_workspace(rig):
    rig.workspace = rig.user / ".config"
    rig.write("nvim/init.lua", "")
    rig.write("gh/hosts.yml", "")
    calls = (read("nvim/init.lua"), read("gh/hosts.yml"))
    assert (await play(await rig.start("ask"), *calls, answer="deny"))[0] == ["done", "denied"]
