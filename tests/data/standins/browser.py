"""Headless Chromium that keeps to this machine, and a preview server on a thread."""

import shutil
import threading
from contextlib import contextmanager

from synthgait_data.preview import PreviewServer

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --no-proxy-server"
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        arguments = [*_QUIET.split(), only_loopback]
        with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments) as browser:
            yield browser


@contextmanager
def previewing(dataset):
    with PreviewServer(dataset) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
