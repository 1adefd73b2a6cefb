"""Read exports back."""

from xml.etree import ElementTree

from prefixscope.reports.export import export

SVG = "{http://www.w3.org/2000/svg}"


def texts(markup):
    return ["".join(element.itertext()) for element in ElementTree.fromstring(markup).iter(f"{SVG}text")]


def exported(analysis, folder, suffix, **options):
    """The text of each file of an export."""
    files = export(analysis, folder / f"out{suffix}", replace=True, **options)
    return [file.read_text(encoding="utf-8") for file in files]


def card_words(analysis, folder, **options):
    return "\n".join(texts(exported(analysis, folder, ".svg", **options)[0]))


def with_usage(record, total, read):
    usage = {"input_tokens": 5, "cache_read_input_tokens": read, "cache_creation_input_tokens": total - read - 5}
    return record | {"response": {"usage": usage}}
