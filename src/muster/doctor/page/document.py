"""A page is built as a tree and never as a string, so no text in it can become markup."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from xml.etree.ElementTree import Element, tostring

Content = Element | str | None


def tag(selector: str, /, *content: Content, **attributes: str) -> Element:
    """`selector` is as in "span.badge.bad". Content that is empty is left out."""
    name, *classes = selector.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    element.attrib |= {key.replace("_", "-"): value for key, value in attributes.items()}
    for each in content:
        if isinstance(each, Element):
            element.append(each)
        elif each and len(element):
            element[-1].tail = (element[-1].tail or "") + each
        elif each:
            element.text = (element.text or "") + each
    return element


def document(title: str, style: str, content: Iterable[Content], clean: Callable[[str], str]) -> bytes:
    """All of the content's text passes through `clean`."""
    body = tag("body", tag("main.page", *content))
    for each in body.iter():
        each.text, each.tail = each.text and clean(each.text), each.tail and clean(each.tail)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{page}\n".encode()
