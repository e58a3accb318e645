"""The page in Chromium, as one more front end: it reads what is drawn, and presses the buttons."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.trials.views.shown import Lines, ends_of, is_in_git
from tests.web.pages import press

# A diff is drawn only near the screen, so the screen is made to hold them all.
SCREEN = {"width": 1200, "height": 12000}
_IS_DRAWN = """(boxes) => [...document.querySelectorAll(boxes)].every((box) => (box.open = true)
  && box.children.length > 1 && !box.querySelector(".pending, .loading, .block:empty"))"""
_READ = """(boxes) => boxes.map((box) => {
  const [path, old_path] = box.querySelector(".path").textContent.split(" → ").reverse();
  const lines = (side, column) => [...box.querySelectorAll(`.code.${side}`)].map(
    (code) => [Number(code.parentNode.children[column].dataset.number), code.textContent]);
  const failure = box.querySelector("[role=alert]")?.textContent;
  const { change } = box.querySelector(".change").dataset;
  const isFolder = box.querySelector(".remark")?.textContent === "A folder.";
  return { path, old_path, change, failure, isFolder, lines: [lines("old", 0), lines("new", 1)] };
})"""


class Browser:
    name = "the page in a browser"

    def __init__(self, page, url, server):
        self._page, self._url, self._server = page, url, server
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)

    def _go(self, view, **parameters):
        self._page.goto("about:blank")
        self._page.goto(f"{self._url}#/{view}?{urlencode(parameters)}")
        self._page.locator("#view:not([aria-busy]) > *").first.wait_for()

    def _read(self, boxes):
        self._page.wait_for_function(_IS_DRAWN, arg=boxes)
        found = {}
        for file in self._page.locator(boxes).evaluate_all(_READ):
            assert not file["failure"], file
            if not (file["isFolder"] or is_in_git(file["path"])):
                found[ends_of(file)] = Lines(*map(dict, file["lines"]))
        return found

    def opened(self, row, expected):
        self._go("work", **row["selection"])
        return self._read("#view .file")

    def previewed(self, control):
        page, (view, parameters, inside, label) = self._page, control.button
        self._go(view, **parameters)
        press(page.locator(f"#view {inside}").first, label)
        for way, option in (("skip", "skip_conflicts"), ("markers", "markers")):
            if control.options.get(option):
                page.get_by_label("Where later edits clash").select_option(way)
        page.locator("dialog .preview > :not(.loading)").first.wait_for()
        verb = page.locator("dialog footer .primary")
        if verb.is_disabled():
            return None

        def confirm():
            verb.click()
            expect(page.locator(".toast")).to_be_visible()
            return self._server.ask("timeline", limit=1)["rows"][0]["id"]

        return self._read("dialog .planned"), confirm
