"""The kinds of picture. Each function draws one name into one panel."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("pictures need Matplotlib: pip install matplotlib") from missing
