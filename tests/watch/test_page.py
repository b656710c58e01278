"""`watch`: the page in Chromium, and what the server refuses."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from support.commands import run

import causaldsl as cd

MODEL = "z -> x, y; w -> x, y; x -> m -> y\nquery P(y | do(x))\n"
SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(1)>'"


@contextmanager
def watching(*arguments):
    """The page's address. A signal must end the server, and it must have had nothing to say."""
    command = [sys.executable, "-m", "causaldsl", "watch", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as own:
        try:
            yield own.stdout.readline().split()[-1]
            own.send_signal(signal.SIGTERM)
            assert own.communicate(timeout=30)[1] == ""
        finally:
            own.kill()


@pytest.fixture
def model(tmp_path):
    (file := tmp_path / "model.scm").write_text(MODEL)
    return file


def save(file, text):
    """As editors do."""
    file.with_suffix(".new").write_text(text, "utf-8")
    file.with_suffix(".new").replace(file)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        faults = []
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent))
        yield page
        assert not faults


def shown(page, where, text):
    page.locator(where, has_text=text).wait_for()


def test_only_the_page_is_served_and_only_to_itself(model):
    with watching(model) as address:
        url = urlsplit(address)

        def status(path, method="GET", **headers):
            connection = HTTPConnection(url.netloc, timeout=60)
            connection.request(method, path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        assert status(url.path) == status(url.path + "state/0") == 200
        assert {status(p) for p in ("/", "/model.scm", url.path + "../model.scm")} == {404}
        assert status(url.path, Host=f"example.org:{url.port}") == 403
        assert status(url.path + "state/0", Origin="http://example.org") == 403
        assert status(url.path + "board", "POST") == 400
        assert status(url.path, "PUT") == 405
        assert "leave out --port" in run("watch", model, "--port", url.port).stderr
    assert (model.read_text(), [*model.parent.iterdir()]) == (MODEL, [model])


@pytest.mark.parametrize(
    ("name", "message"), [("-", "standard input"), ("none.scm", "no such file")]
)
def test_refusals(name, message):
    assert message in run("watch", name).stderr


@pytest.mark.slow
def test_clicking_tries_an_adjustment_set(model, page):
    with watching(model) as address:
        page.goto(address)
        shown(page, "#verdict", "{} is no adjustment set")
        assert page.locator("#paths li").all_inner_texts() == ["x <- w -> y", "x <- z -> y"]
        label = page.locator("#board svg text", has_text="z").bounding_box()
        page.mouse.click(label["x"] + label["width"] / 2, label["y"] + label["height"] / 2)
        shown(page, "#verdict", "{z} is no adjustment set")
        assert page.locator("#paths li").all_inner_texts() == ["x <- w -> y"]
        page.get_by_role("button", name="w", exact=True).click()
        shown(page, "#verdict", "{w, z} is a valid")
        save(model, MODEL + "x <-> y")
        shown(page, "#paths", "x <-> y")
        page.get_by_role("button", name="m", exact=True).click()
        shown(page, "#verdict", "m is a mediator")
    shown(page, "#status", "Stopped")


@pytest.mark.slow
def test_a_save_keeps_the_place_and_an_error_keeps_the_diagram(model, page):
    page.set_viewport_size({"width": 360, "height": 500})
    with watching(model) as address:
        page.goto(address)
        heading = page.locator("#report h2", has_text="Assumptions")
        heading.evaluate("own => own.scrollIntoView()")
        save(model, MODEL + "a -> (\nquery P(yy)")
        shown(page, "#error", "no variable 'yy'")
        assert "never closed" in page.inner_text("#error")
        assert page.locator("#board svg").count() == 1
        assert heading.bounding_box()["y"] == pytest.approx(0, abs=2)
        assert page.locator("#error").bounding_box()["y"] == pytest.approx(0, abs=2)
        save(model, MODEL + f'y -> "{SCRIPT}"')
        shown(page, "#report", SCRIPT)
        assert page.inner_text("#error") == ""
        assert heading.bounding_box()["y"] == pytest.approx(0, abs=2)
        page.get_by_role("button", name=SCRIPT).click()
        shown(page, "#verdict", SCRIPT)
        assert page.locator("main script, main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_the_data_are_followed_too(model, page):
    truth = cd.parse("x ~ Bernoulli(0.5); y := 2*x + Normal(0, 1)")
    save(model, "x -> y; query E[y | do(x = 1)] - E[y | do(x = 0)]")
    with watching(model, table := model.with_name("rows.csv")) as address:
        page.goto(address)
        shown(page, "#report", "Summary")
        assert "rows.csv" in page.inner_text("main")
        save(table, cd.simulate(truth, 321).to_csv(index=False))
        shown(page, "#report", "uses 321 rows")
