"""The local app: a JSON API over a `Workspace`, and the pages that use it."""

from attrilens.web.server import create_app, create_labelling_app, serve

__all__ = ["create_app", "create_labelling_app", "serve"]
