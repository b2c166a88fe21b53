"""Arguments in, text out."""

from foldwise.cli.app import main

__all__ = ["main"]
