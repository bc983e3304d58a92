"""A real JupyterLab on loopback, and a notebook in it that a browser drives."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT, require

PATIENCE = 90_000
"""Milliseconds. Only a failing test waits this long."""

_USER_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_KERNEL_IS_READY = """() => {
  const context = jupyterapp.shell.currentWidget?.sessionContext;
  return context?.isReady && context.session?.kernel?.connectionStatus === "connected";
}"""


@dataclass(frozen=True)
class Lab:
    url: str
    token: str
    folder: Path

    def configure(self, plugin, settings):
        """Takes effect in pages that are loaded afterwards."""
        file = self.folder.parent / "JUPYTERLAB_SETTINGS_DIR" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))

    def api(self, method, path):
        address = f"{self.url}/api/{path}"
        return httpx.request(
            method, address, params={"token": self.token}, trust_env=False, timeout=60
        )


@contextmanager
def running_lab(home):
    """Serve `home/work`, with settings and state of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lab = Lab(f"http://127.0.0.1:{port}", secrets.token_hex(16), home / "work")
    lab.folder.mkdir(parents=True)
    for name, settings in _USER_SETTINGS.items():
        lab.configure(f"@jupyterlab/{name}", settings)
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "RELNB_HOME"]
    environment = os.environ | {name: str(home / name) for name in folders}
    environment |= {"JUPYTER_TOKEN": lab.token, "PYTHONPATH": str(ROOT)}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=",
        "--LanguageServerManager.autodetect=False",
    ]
    with (home / "lab.log").open("w") as log:
        server = subprocess.Popen(command, cwd=lab.folder, env=environment, stdout=log, stderr=log)
    try:
        _await_server(lab, server, home / "lab.log")
        yield lab
    finally:
        server.terminate()
        server.wait(60)


def _await_server(lab, server, log):
    deadline = time.monotonic() + PATIENCE / 1000
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return lab.api("GET", "status")
        except httpx.TransportError:
            time.sleep(0.1)
    raise AssertionError(f"JupyterLab did not start:\n{log.read_text()}")


@contextmanager
def running_browser():
    chromium = require(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Notebook:
    """A notebook of code cells in a folder of its own, which is the kernel's working folder."""

    def __init__(self, lab, browser, cells, width=1400, *, save_state=False):
        """With `save_state`, the saved notebook holds the state of every widget."""
        lab.configure("@jupyter-widgets/jupyterlab-manager/plugin", {"saveState": save_state})
        self.lab = lab
        self.folder = lab.folder / secrets.token_hex(4)
        self.folder.mkdir()
        self.path = self.folder / "test.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        code = [nbformat.v4.new_code_cell(cell) for cell in cells]
        nbformat.write(
            nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), self.path
        )
        context = browser.new_context(
            viewport={"width": width, "height": 1700},
            permissions=["clipboard-read", "clipboard-write"],
        )
        context.set_default_timeout(PATIENCE)
        self.page = context.new_page()
        self.outside_requests = []
        self.page.on("request", self._note_request)
        self.open()

    def open(self):
        """Load the page, or load it again."""
        name = self.folder.name
        self.page.goto(
            f"{self.lab.url}/lab/workspaces/{name}/tree/{name}/test.ipynb?token={self.lab.token}"
        )
        expect(self.cell(0)).to_be_visible()
        self.page.evaluate("async () => { await jupyterapp.restored }")
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def run(self, index):
        """Run a cell to its end, and return its output area."""
        self.page.wait_for_function(_KERNEL_IS_READY)
        self.page.evaluate(
            "i => { jupyterapp.shell.currentWidget.content.activeCellIndex = i }", index
        )
        self.command("notebook:run-cell")
        output = self.cell(index).locator(".jp-Cell-outputArea")
        errors = output.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        assert not errors.count(), errors.all_inner_texts()
        return output

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def command(self, name, **arguments):
        script = "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }"
        self.page.evaluate(script, [name, arguments])

    def click(self, description):
        self.page.locator(".relnb-app").get_by_role("button", name=description).first.click()

    def tab(self, title):
        self.page.locator(".relnb-app").get_by_role("tab", name=title, exact=True).first.click()

    def download(self, description):
        """Click a button, and return the file that the browser saves."""
        with self.page.expect_download() as download:
            self.click(description)
        path = self.folder / f"downloaded-{download.value.suggested_filename}"
        download.value.save_as(path)
        return path

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def set_theme(self, theme):
        """`Light` or `Dark`."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {theme}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def save(self):
        """Save, and return the file's text."""
        self.page.evaluate("async () => { await jupyterapp.shell.currentWidget.context.save() }")
        return self.path.read_text(encoding="utf-8")

    def stop_kernel(self):
        for session in self.lab.api("GET", "sessions").json():
            if session["path"].startswith(self.folder.name):
                self.lab.api("DELETE", f"sessions/{session['id']}")

    def reopen_without_kernel(self):
        """Leave the page first, or it would answer the kernel's end with a dialog."""
        self.page.goto("about:blank")
        self.stop_kernel()
        self.open()

    def close(self):
        self.page.context.close()
        self.stop_kernel()

    def _note_request(self, request):
        if not request.url.startswith((self.lab.url, "blob:", "data:")):
            self.outside_requests.append(request.url)
