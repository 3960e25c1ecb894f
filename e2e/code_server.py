"""A private code-server with the packaged extension installed."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

Settings = dict[str, object]

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / ".tools" / "conda"
ENTRY = PREFIX / "share/code-server/out/node/entry.js"
VSIX = ROOT / "dist" / "thermos.vsix"
QUIET: Settings = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": "Default Dark Modern",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "files.autoSave": "off",
    "security.workspace.trust.enabled": False,
    "remote.autoForwardPorts": False,
}


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class CodeServer:
    def __init__(
        self,
        folder: Path,
        home: Path | None = None,
        environ: Mapping[str, str] = os.environ,
        vsix: Path = VSIX,
    ) -> None:
        self.home = home or folder / "thermos-home"
        self.home.mkdir(exist_ok=True)
        self.data = folder / "data"
        self.storage = self.data / "User/globalStorage/thermos.thermos"
        hidden = ("ANTHROPIC_", "OPENAI_", "VSCODE_", "THERMOS_", "PYTHON", "VIRTUAL_ENV")
        env = {name: value for name, value in environ.items() if not name.startswith(hidden)}
        env |= {"EXTENSIONS_GALLERY": "{}", "THERMOS_HOME": str(self.home)}
        env |= {"CLAUDE_CONFIG_DIR": str(folder / "claude"), "CODEX_HOME": str(folder / "codex")}
        # The developer's own rules and MCP servers stay out. pip keeps its settings and its cache.
        env.setdefault("XDG_CONFIG_HOME", str(Path.home() / ".config"))
        env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        env.setdefault("UV_PYTHON_DOWNLOADS", "never")
        (user := folder / "user").mkdir(exist_ok=True)
        env["HOME"] = str(user)
        places = env["PATH"].split(os.pathsep)
        env["PATH"] = os.pathsep.join(p for p in places if not Path(p).is_relative_to(ROOT))
        # The bundled Node: the launcher script would take any that is on PATH.
        command: list[str | Path] = [PREFIX / "bin/node", ENTRY, "--config", folder / "config.yaml"]
        command += ["--user-data-dir", self.data, "--extensions-dir", folder / "extensions"]
        install = [*command, "--install-extension", vsix]
        subprocess.run(install, env=env, check=True, stdout=subprocess.DEVNULL)
        command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"]
        command += ["--disable-update-check", "--disable-proxy"]
        self._log = folder / "server.log"
        with self._log.open("wb") as log:
            self._process = psutil.Popen(command, env=env, cwd=folder, stdout=log, stderr=log)

    def url(self) -> str:
        while not (found := re.search(r"listening on (http://\S+)", self._log.read_text())):
            assert self._process.poll() is None, self._log.read_text()
            time.sleep(0.1)
        return found[1]

    def configure(self, user: Settings | None = None, machine: Settings | None = None) -> None:
        for scope, settings in (("User", QUIET | (user or {})), ("Machine", machine or {})):
            (self.data / scope).mkdir(parents=True, exist_ok=True)
            (self.data / scope / "settings.json").write_text(json.dumps(settings))

    def _descendants(self, argument: str) -> Iterator[psutil.Process]:
        for process in self._process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if argument in process.cmdline():
                    yield process

    def sidecars(self) -> list[psutil.Process]:
        return list(self._descendants("serve"))

    def extension_log(self) -> str:
        return "".join(log.read_text() for log in sorted(self.data.glob("logs/**/Thermos*.log")))

    def end_windows(self) -> None:
        """Extension hosts outlive their browser, waiting for it to reconnect."""
        for host in list(self._descendants("--type=extensionHost")):
            with suppress(psutil.NoSuchProcess):
                _kill([host, *host.children(recursive=True)])

    def close(self) -> None:
        _kill([self._process, *self._process.children(recursive=True)])
        self._process.wait()
