"""Acting on the page as a user does."""

from playwright.sync_api import expect

# It resolves once the page has had the event, and the frames in which to draw what came into view.
SCROLL = """async (pane, distance) => {
  pane.scrollTo(0, distance);
  for (const _ of "123") await new Promise(requestAnimationFrame);
}"""
# It gives the text of the first line near the top of a pane, and how far down that stands.
FIRST_IN_VIEW = """([pane, selector]) => {
  const topOf = (element) => Math.round(element.getBoundingClientRect().top);
  const top = topOf(document.querySelector(pane)) + 40;
  const first = [...document.querySelectorAll(`${pane} ${selector}`)].find(
    (one) => topOf(one) >= top && topOf(one) < top + 200);
  return first && [first.textContent, topOf(first)];
}"""


def write(work, files, **options):
    for name, content in files.items():
        path = work.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return work.save(**options)


def row(page, checkpoint):
    return page.locator(f'.row[data-ref="{checkpoint}"]')


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    press(page.locator("dialog footer"), verb)
    expect(page.locator("dialog form")).to_have_count(0)


def take_back(page, text=""):
    """The newest action with that text that can still be taken back."""
    if not page.locator(".done").count():
        page.locator("#done").click()
    page.locator(".done .item", has_text=text).get_by_role("button", name="Undo").first.click()


def card(page, text):
    return page.locator(".card", has_text=text)


def file_card(page, path):
    return page.locator(f'[data-path="{path}"]')


def shown_files(page):
    return page.locator("#view .file > summary .path")


def read_at(page, pane, selector, distance):
    """Scrolls, and returns a function that checks that the same line is still in its place."""
    page.locator(pane).evaluate(SCROLL, distance)
    place = page.wait_for_function(FIRST_IN_VIEW, arg=[pane, selector]).json_value()

    def check():
        assert page.evaluate(FIRST_IN_VIEW, [pane, selector]) == place

    return check
