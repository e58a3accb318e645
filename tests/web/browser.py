"""A running `ckptfs ui`, and the machine's own Chromium."""

import contextlib
import os
import shutil
import subprocess

from playwright.sync_api import sync_playwright

from tests.support import BIN, clean_environment

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
NEEDLESS_FEATURES = [
    # Each window would load the address bar's pop-ups in a process of their own.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
    # This list replaces Playwright's own, of which the tests need these.
    "AimEnabled",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "ThirdPartyStoragePartitioning",
]


@contextlib.contextmanager
def serving(folder, *options, **environment):
    """Yields the address that the command prints."""
    with subprocess.Popen(
        [f"{BIN}/ckptfs", "ui", *(options or ["--no-open", "--port", "0"])],
        cwd=folder.root,
        env=clean_environment(**environment),
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
            try:
                assert server.wait(30) == 0
            finally:
                server.kill()


@contextlib.contextmanager
def chromium(home, *, light=False):
    """With `light`, it is the build without windows if there is one, which opens pages sooner."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    program = next(filter(None, map(shutil.which, names if light else names[1:])), None)
    assert program, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program,
            args=[*OFFLINE, f"--disable-features={','.join(NEEDLESS_FEATURES)}"],
            env={"HOME": str(home), "PATH": os.environ["PATH"]},
        )
        yield browser
        browser.close()
