"""Forks a real front door for each connection to a socket, and fails it at a chosen write.

Its arguments are the socket and the trigger, a small file that a test and its sidecar both map.
"""

import builtins
import errno
import gc
import io
import json
import mmap
import os
import secrets
import select
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path

from tests.support.forks import KILL, STAY_FULL, TRIGGER

FRONT_DOORS = ("thermos.rpc.server", "thermos.acp.server", "thermos.chat.driver")
SLOW_IMPORTS = ("anthropic", "openai", "httpx2", "genai_prices", "psutil", "json5")


def strike_if_due(trigger, where, write_share=lambda share: None):
    left, share, fate, _ = TRIGGER.unpack(trigger)
    if left == 0 or (fate != KILL and where in ("stdout", "start of a process")):
        return
    trigger[:] = TRIGGER.pack(max(left - 1, fate == STAY_FULL), share, fate, where.encode())
    if left == 1:
        write_share(share)
        if fate == KILL:
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class CountedFile:
    def __init__(self, file, trigger):
        self._file, self._trigger = file, trigger

    def __getattr__(self, name):
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()

    def write(self, data):
        def write_share(share):
            self._file.write(data[: round(len(data) * share)])
            self._file.flush()

        name = self._file.name
        if isinstance(name, int):
            name = "a temporary file" if self._file.seekable() else "stdout"
        strike_if_due(self._trigger, Path(name).name, write_share)
        return self._file.write(data)


def count_writes(trigger):
    plain_open = io.open

    def counted_open(file, mode="r", *args, **options):
        opened = plain_open(file, mode, *args, **options)
        return CountedFile(opened, trigger) if "b" in mode and set(mode) & set("wax") else opened

    def audit(event, arguments):
        if event == "os.rename":
            strike_if_due(trigger, f"rename to {Path(arguments[1]).name}")
        elif event == "subprocess.Popen":
            strike_if_due(trigger, "start of a process")

    io.open = builtins.open = counted_open
    sys.addaudithook(audit)


def become_thermos(connection, trigger):
    from thermos.__main__ import main
    from thermos.process import children

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    sys.argv[1:], environment, folder, terminal = json.loads(connection.makefile("rb").readline())
    os.environ.update(environment)
    os.chdir(folder)
    stream = os.open(terminal, os.O_RDWR | os.O_NOCTTY) if terminal else connection.fileno()
    for descriptor in (0, 1):
        os.dup2(stream, descriptor)
    connection.sendall(b"%d\n" % os.getpid())
    sys.stdin = os.fdopen(0, closefd=False)
    # Chosen at import. If forks shared it, one's reaper would end the next one's commands.
    children.MARK_VARIABLE = f"THERMOS_CHILD_{secrets.token_hex(6).upper()}"
    count_writes(trigger)
    main()


def preload():
    from thermos.prompt.frozen import FrozenPrompt
    from thermos.providers.clients import connect
    from thermos.providers.common.base import Endpoint
    from thermos.store.entries import Entry
    from thermos.store.ledger import Booking
    from thermos.store.tasks import TaskChoices
    from thermos_protocol.converter import converter
    from thermos_protocol.methods import NOTIFICATIONS, REQUESTS

    for name in (*FRONT_DOORS, "chardet", *SLOW_IMPORTS):
        import_module(name)
    import_module("genai_prices.data_snapshot").get_snapshot()
    for api in ("anthropic-messages", "openai-chat"):
        connect(api, "http://127.0.0.1", Endpoint(None, None), 1)
    sent = (*NOTIFICATIONS.values(), *(each.params for each in REQUESTS.values()))
    for cls in (FrozenPrompt, Entry, Booking, TaskChoices, *sent):
        converter.get_structure_hook(cls)
        converter.get_unstructure_hook(cls)
    gc.freeze()


def main():
    preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with Path(sys.argv[2]).open("r+b") as file:
        trigger = mmap.mmap(file.fileno(), 0)
    listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    print("ready", flush=True)
    # Its input ends when the tests do.
    while select.select([listener, sys.stdin], [], [])[0] == [listener]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                try:
                    become_thermos(connection, trigger)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main()
