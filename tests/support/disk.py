"""A disk that is slow when a test says so."""

import threading

from thermos.store import document


def hold_prompt_saves(monkeypatch):
    """Gives two events: one is set when a frozen prompt's save begins, the other lets it go on."""
    saving, may_save, save = threading.Event(), threading.Event(), document.save

    def held(path, value):
        if path.name == "context.json":
            saving.set()
            assert may_save.wait(10), "The sidecar stood still meanwhile."
        save(path, value)

    monkeypatch.setattr(document, "save", held)
    return saving, may_save
