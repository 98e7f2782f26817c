import base64
import re
import shutil
import signal
import subprocess
import sys

import httpx2
import numpy as np
import pytest

from synthgait_data import SynthGaitError, handles, load_dataset
from synthgait_data.preview import save_preview
from synthgait_data.video import VideoReader, encode_video
from tests.data.standins.browser import chromium, previewing
from tests.data.standins.samples import flip_bit, make_sample, write_dataset, write_skeletons

MARKUP = "</script><img src=x onerror='document.title=1'>{{ 7 * 7 }}"
PLAYING = "n => [...document.querySelectorAll('video')].filter(video => video.currentTime > 0).length == n"
INK = """canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height - 17).data]
    .flatMap((value, i) => i % 4 == 3 && value ? [(i >> 2) % canvas.width / canvas.width] : [])"""


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page(viewport={"width": 1600, "height": 1100}) as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def until(page, script, argument=None):
    """Playwright's own waiting evaluates text in the page, which the page's policy forbids."""
    for _ in range(600):
        if page.evaluate(script, argument):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"never true: {script}")


def keys(page):
    return page.locator("summary").all_text_contents()


def test_filters_and_pages_read_only_the_clips_that_are_shown(page, release, server):
    rows, asked = load_dataset(server.url, split="all"), []
    page.on("request", lambda request: asked.append(request.url))
    indexed = server.bytes_sent
    with previewing(rows) as preview:
        page.goto(preview.url)
        until(page, PLAYING, 12)
        assert page.inner_text("#count") == "47 of 47 rows" and keys(page) == rows["key"][:12]
        assert 12 * 100_000 < server.bytes_sent - indexed < 13 * 100_000
        page.click("#next")
        assert keys(page) == rows["key"][12:24]
        page.select_option("[name=view]", label="side")
        page.select_option("[name=split]", label="train")
        page.get_by_label("cadence (steps/min) from").fill("100")
        until(page, "document.getElementById('count').textContent == '3 of 47 rows'")
        assert keys(page) == release.keys("train", "saggital")[9:]
        until(page, PLAYING, 3)
        shares = (
            page.locator("fieldset")
            .first.locator(".bars span")
            .evaluate_all("bars => bars.map(b => b.style.height)")
        )
        assert shares.count("0%") == len(shares) - 3
        page.click("#reset")
        page.locator(".bars div").first.click()
        assert page.inner_text("#count") == "3 of 47 rows" and keys(page) == rows["key"][:3]
    assert all(url.startswith((preview.url, "blob:")) for url in asked)


def test_a_saved_page_plays_alone_draws_joints_and_keeps_markup_as_text(page, tmp_path, synthgait):
    samples = [
        make_sample(i, subject=f"{MARKUP}{i}", metadata={"prompt": MARKUP, MARKUP: i / 2}) for i in range(3)
    ]
    out = write_dataset(tmp_path / "walks", samples, name=MARKUP, terms=MARKUP)
    assert synthgait("preview", out, "--out", tmp_path / "page.html", "--limit", 2)[1].startswith(
        "Wrote 2 of 3"
    )
    shutil.rmtree(out)
    page.goto((tmp_path / "page.html").as_uri())
    until(page, PLAYING, 2)
    assert keys(page) == ["walk000", "walk002"] and not page.locator("img").count()
    assert page.title() == page.inner_text("h1") == page.inner_text("article > p:last-child") == MARKUP

    # In its last frame the figure spans 26 to 42 of 96 pixels, and the picture fills 15/16 of the tile.
    page.eval_on_selector("video", "video => { video.pause(); video.currentTime = 1.51; }")
    until(page, f"Math.max(...({INK})(document.querySelector('canvas'))) > 0.43")
    ink = np.array(page.eval_on_selector("canvas", INK))
    assert [ink.min(), ink.max()] == pytest.approx(1 / 32 + np.array([26, 42]) / 96 * 15 / 16, abs=0.01)
    strike = (
        "c => [...c.getContext('2d').getImageData(8 + (c.width - 16) * 0.7 / 1.5, c.height - 7, 1, 1).data]"
    )
    assert page.eval_on_selector("canvas", strike) == [0xFF, 0x8A, 0x2B, 255]
    page.uncheck("#overlay")
    until(page, f"!({INK})(document.querySelector('canvas')).length")


def test_skeletons_move_and_a_damaged_row_says_so(page, tmp_path):
    rows = load_dataset(write_skeletons(tmp_path), split="train")
    member = rows[3]["joints"].member
    flip_bit(tmp_path / member.shard, member.offset + 200)
    with previewing(rows) as preview:
        page.goto(preview.url)
        page.select_option("[name=gait]", label="limping")
        assert "walk3.joints.npy" in page.inner_text("[role=alert]")
        until(page, "document.querySelectorAll('canvas').length == 2")
        picture = "document.querySelector('canvas').toDataURL()"
        until(page, f"({INK})(document.querySelector('canvas')).length > 500")
        until(page, f"before => {picture} != before", page.evaluate(picture))


def test_a_row_shows_itself_in_a_notebook(page, tmp_path):
    odd = encode_video(np.zeros((25, 64, 96, 3), np.uint8), fps=16, pixel_format="yuv444p")
    samples = [make_sample(0, metadata={"prompt": MARKUP}), make_sample(1, video=odd)]
    plain, converted = load_dataset(write_dataset(tmp_path / "walks", samples), split="train")
    shown = [
        base64.b64decode(re.search('base64,(.*?)"', row["video"]._repr_html_())[1])
        for row in (plain, converted)
    ]
    assert shown[0] == samples[0].video and shown[1] != odd
    with VideoReader(shown[1]) as reader:
        np.testing.assert_allclose(reader.times, np.arange(25) / 16, atol=0.021)

    skeleton = load_dataset(write_skeletons(tmp_path / "skeletons"), split="train")[0]
    page.set_content("".join(map(handles._row_html, (plain, converted, skeleton))))
    until(page, PLAYING, 2)
    assert MARKUP in page.inner_text("table") and not page.locator("img").count()
    page.frame_locator("iframe").locator("canvas").wait_for()
    assert handles._row_html({"video": "any other dict"}) is None


def test_the_command_serves_only_its_secret_address_until_interrupted(walks):
    command = [
        sys.executable,
        "-c",
        # A test run that was started in the background hands down an order to ignore the signal.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from synthgait_data.cli import main; main()",
        "preview",
        walks,
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            statuses = [
                httpx2.get(u).status_code
                for u in (url, f"{url}rows/22", f"{url}rows/23", url.rsplit("/", 2)[0])
            ]
            assert statuses == [200, 200, 404, 404]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_saving_replaces_only_an_earlier_preview(walks, tmp_path):
    rows, out = load_dataset(walks, split="validation"), tmp_path / "page.html"
    assert [save_preview(rows, out, limit=limit) for limit in (1, 9)] == [1, 5]
    out.write_text("my notes")
    with pytest.raises(SynthGaitError, match="not a preview"):
        save_preview(rows, out)
    assert out.read_text() == "my notes"
