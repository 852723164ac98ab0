"""The team room in real Chromium."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import expect, sync_playwright

from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.operations.team.sign_in import offer_link

PATIENCE_MS = 90_000
# Chromium resolves no name but ours, so it can reach nothing else.
FLAGS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@cache
def chromium_program():
    if program := shutil.which("chromium"):
        return program
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


@contextmanager
def chromium():
    """A browser that is ended whole.

    Do not close one of its pages or contexts instead. Chromium drops that request if the page is just then
    navigating, as a live page may at any time, and Playwright waits for ever. It kills a browser that will not end.
    """
    program = chromium_program()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


def link_for(installation, identity):
    store = Store(Home(installation.home))
    with store.write() as tx:
        link = offer_link(tx, identity)
    store.engine.dispose()
    return link


def open_room(browser, link, **options):
    """A browser of the person's own, signed in. Its `faults` are what scripts threw or the policy blocked."""
    page = browser.new_context(base_url=link.partition("enter#")[0], **options).new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and page.faults.append(line.text))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else page.faults.append("alert"))
    page.goto(link)
    page.wait_for_selector("#places")
    page.wait_for_load_state()
    return page
