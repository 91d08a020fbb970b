from tests.browser import album, browser, page

__all__ = ["album", "browser", "page"]
