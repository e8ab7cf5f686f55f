"""The pages in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from idrl import Pipeline
from idrl.bins.scheme import Bin, Scheme
from idrl.io.feedback import FeedbackStore

KEY, REVIEW_KEY, MARKUP = "api-key", "a-long-review-key", "<img src=x> wrapper"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("size", [(360, 740), (1280, 800)], ids=["phone", "desktop"])
def test_a_resident_sorts_and_corrects_and_staff_review(
    browser, serving, pipeline, street_jpeg, tmp_path, size
):
    bins = {"Blue": Bin(colour="#1565c0", photos=pipeline.manifest.labels, items=["can"])}
    bins |= {"Grey": Bin(items=[MARKUP]), "Depot": Bin(items=["battery"])}
    sorting = Pipeline(pipeline.manifest, pipeline.networks, scheme=Scheme(bins, "Grey"))
    store, problems = FeedbackStore(tmp_path / "a.db"), []
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.on("pageerror", lambda error: problems.append(error))
    expect.set_options(timeout=60_000)
    with serving(sorting, keys=[KEY], feedback=store.path, review_key=REVIEW_KEY) as client:
        home = str(client.base_url)
        page.on("request", lambda r: r.url.startswith((home, "data:")) or problems.append(r.url))
        page.goto(home)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.locator("#words-only")).to_contain_text("goes in: Depot")

        upload = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": street_jpeg}
        page.get_by_label("Choose a photo").set_input_files(upload)
        page.locator("#mask-1 path").click()
        expect(second := page.locator("#objects li").nth(1)).to_be_focused()
        expect(second.locator(".bin")).to_be_visible()
        for key in "Tab", "Tab", "Enter":  # to "That's wrong"
            page.keyboard.press(key)
        page.get_by_role("button", name="not waste").press("Enter")
        expect(second).to_contain_text("Thank you.")

        page.get_by_label("Item", exact=True).fill("wrapper")
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_contain_text(f"{MARKUP}: Grey")
        page.get_by_role("button", name="Start the quiz").press("Enter")
        for number in "123":
            expect(page.get_by_text(f"{number} of 3:")).to_be_focused()
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
        expect(page.locator("#question")).to_have_text("You got 1 of 3.")
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]

        page.goto(f"{home}/review")
        page.get_by_label("Review key").fill(REVIEW_KEY)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Accept").click()
        expect(page.get_by_role("status")).to_have_text("Nothing waits.")
        page.close()
    assert [each.label for each in store.read("accepted").values()] == ["not waste"]
    assert not problems
