"""The status page in headless Chromium, and `redotap status` beside it.

With SCREENSHOTS set to a folder, the tests save what they see there.
"""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright
from services import get

MARKUP = "<img src=x onerror=alert(1)>"
PRIVATE = ["Jane Doe", "4111111111111111", "row value", "in a comment"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            args=["--disable-gpu", "--disable-quic", "--no-proxy-server"],
        )


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
        assert not faults


def look(page, name: str):
    """In each setting, nothing is wider than the screen, and the text stands out from what is behind it."""
    brightness = "style => style.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 3, 0)"
    for scheme, width in [("light", 1100), ("dark", 1100), ("dark", 360), ("light", 360)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(
            "[...document.querySelectorAll('html, section > div')].every(e => e.scrollWidth <= e.clientWidth)"
        )
        text, ground = page.evaluate(
            f"(({{color, backgroundColor}}) => [color, backgroundColor].map({brightness}))(getComputedStyle(document.body))"
        )
        assert (text - ground if scheme == "dark" else ground - text) > 150
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}-{width}.png", full_page=True)


def test_it_follows_a_running_connector_and_keeps_names_and_ddl_as_text(page, oracle, start):
    connector, requests = start(), []
    page.on("request", lambda request: requests.append(request.url))
    connector.wait_for_state("streaming")
    page.goto(connector.url)
    expect(page.get_by_role("status")).to_have_text("streaming")

    table = f'"{MARKUP}"'
    oracle.session("APP").execute(
        f"CREATE TABLE {table} (id NUMBER(10) PRIMARY KEY, \"</script><b>\" VARCHAR2(40) DEFAULT 'Jane Doe')",
        f"ALTER TABLE {table} /* in a comment */ ADD (card NUMBER DEFAULT 4111111111111111)",
        f"INSERT INTO {table} VALUES (1, 'row value', 1)",
        "COMMIT",
    )
    pending = oracle.session("APP").execute(f"INSERT INTO {table} VALUES (2, 'row value', 2)")
    row = page.locator("#tables tr", has_text=MARKUP)
    expect(row.locator("td")).to_have_text([f"APP.{MARKUP}", "0", "1", "0", "0", "0"])
    expect(page.locator("#ddl")).to_contain_text('(ID NUMBER(10) PRIMARY KEY, "</script><b>" VARCHAR2(40) DEFAULT ?)')
    expect(page.locator("#transactions tbody tr").first).to_contain_text("APP")
    expect(page.locator(".line")).to_have_attribute("d", re.compile(r"^M([\d.]+,[\d.]+ ?){3,}$"))
    assert page.locator("main img, main b").count() == 0
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    assert all(url.startswith((connector.url, "data:")) for url in requests)
    look(page, "streaming")

    printed = connector.command("status")
    assert printed.returncode == 0 and "streaming" in printed.stdout and f"APP.{MARKUP}" in printed.stdout
    assert json.loads(connector.command("status", "--json").stdout).keys() == connector.status().keys()
    shown = [page.content(), printed.stdout, connector.log.read_text()]
    shown += [get(connector.url + path).text for path in ("/status", "/offsets", "/metrics")]
    assert not [secret for secret in PRIVATE for text in shown if secret.lower() in text.lower()]

    pending.execute("COMMIT")
    expect(row.locator("td").nth(2)).to_have_text("2")
    connector.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    assert connector.command("status").returncode == 1


def test_a_stopped_connector_shows_cause_and_remedy(page, start):
    connector = start(oracle_password="not the password").wait_for_state("stopped")
    status = connector.status()
    assert "ORA-01017" in status["cause"] and status["remedy"]
    page.goto(connector.url)
    expect(page.get_by_role("status")).to_have_text("stopped")
    expect(page.locator("#notice p")).to_have_text([status["cause"], status["remedy"].replace("`", "")])
    look(page, "stopped")

    printed, metrics = connector.command("status"), get(f"{connector.url}/metrics").text
    assert printed.returncode == 1 and status["cause"] in printed.stdout and status["remedy"] in printed.stdout
    assert 'redotap_state{state="stopped"} 1' in metrics and 'code="ORA-01017"' in metrics
    assert "not the password" not in page.content() + printed.stdout + metrics + connector.log.read_text()
