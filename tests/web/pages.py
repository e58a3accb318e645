"""Acting on the page as a user does."""

from playwright.sync_api import expect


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
