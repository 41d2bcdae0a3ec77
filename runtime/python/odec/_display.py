"""Short lists and HTML tables, for a terminal and a notebook."""

from collections.abc import Iterable, Sequence
from html import escape


def shortened(items: Sequence[str], most: int = 8) -> str:
    more = f", … ({len(items)} in all)" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def html_table(caption: str, rows: Iterable[tuple[str, str]]) -> str:
    """Rows without a value are left out."""
    left = 'style="text-align: left"'
    cells = (
        f"<tr><th {left}>{escape(key)}</th><td {left}>{escape(value)}</td></tr>"
        for key, value in rows
        if value
    )
    return f"<p><b>{escape(caption)}</b></p><table>{''.join(cells)}</table>"
