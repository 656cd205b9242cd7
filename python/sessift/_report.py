"""A command's JSON, which can also show itself as people read it."""

import html
from collections.abc import Callable
from typing import Any


class Report(dict[str, Any]):
    """The keys of `--format json`. It draws itself in a notebook, and `print` gives the command's table."""

    def __init__(self, content: dict[str, Any], render: Callable[[str], str]) -> None:
        super().__init__(content)
        self._render = render

    def html(self) -> str:
        """The page of `--format html`."""
        return self._render("html")

    def __str__(self) -> str:
        return self._render("table")

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and script cannot touch the notebook.
        style = "width: 100%; height: 640px; border: 0; resize: vertical"
        page = html.escape(self.html())
        return f'<iframe title="sessift" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict, since the corpus cannot go with it."""
        return dict, (dict(self),)
