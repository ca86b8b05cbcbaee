"""The last pass, over one paragraph: links, emphasis, tags and entities become text with exact spans."""

import re
from functools import lru_cache, partial

from tasks.parse.wikitext.characters import ANCHOR, CLOSE, GAP, HOLE, LOSS, OPEN, decode_entities, superscript
from tasks.parse.wikitext.cleanup import clean_up
from tasks.parse.wikitext.page import Link, Page

_LINK_MARKS = OPEN + ANCHOR + CLOSE
_LOSS = re.compile(rf"{LOSS}(\d+)(?={HOLE})")
_URL = rf"//[^\s\[\]<>\"{_LINK_MARKS}{GAP}{HOLE}]*"
_EXTERNAL_LINK = re.compile(rf"\[(?:https?:|ftp:)?{_URL}+ *+([^\[\]]*+)\]")
_BARE_URL = re.compile(rf"\[?https?:{_URL}(?<![.,;:)])")
_SUPERSCRIPT = re.compile(r"<sup>([^<>]*+)</sup>")
_TAG = re.compile(
    r"</?(?ai:(br)|a|b|i|u|s|q|em|strong|small|big|sub|sup|span|font|code|tt|kbd|samp|var|abbr|cite|dfn|del|"
    r"ins|mark|strike|bdi|bdo|ruby|rb|rp|rt|time|data|wbr|div|p|center|blockquote|poem|ul|ol|li|dl|dd|dt|hr|"
    r"h[1-6]|table|caption|tr|td|th|ref|nowiki|noinclude|onlyinclude)"
    rf"(?:[\s/][^<>{_LINK_MARKS}]*+)?>"
)
_EMPHASIS = re.compile(r"''+")
_APOSTROPHE_AFTER_ITALICS = re.compile(rf"(?<=[\w{CLOSE}])'''(?=\w)")
_LEFTOVER = re.compile(r"\[\[+(?:[^\[\]|]{0,255}\|)?|\]\]+|\{\{+|\}\}+")
_VARIANTS = re.compile(r"-\{(?:[A-Za-z]\|)?(?:zh[-a-z]*:([^{};]*+)[^{}]*+|([^{}]*+))\}-")
_MARKED_LINK = re.compile(rf"{OPEN}(\d+){ANCHOR}([^{_LINK_MARKS}]*){CLOSE}")
_LINK_OR_STRAY_MARK = re.compile(rf"{_MARKED_LINK.pattern}|{OPEN}\d*|[{ANCHOR}{CLOSE}]")
_PADDED_LINK = re.compile(rf"{OPEN}(\d+){ANCHOR}( *+)([^{_LINK_MARKS}]*){CLOSE}")
_PIPE_TRICK = re.compile(r" \([^()]*\)$|, .*")


def render(text: str, page: Page) -> tuple[str, list[Link]]:
    """Return a paragraph's plain text and its links."""
    if LOSS in text:
        for number in _LOSS.findall(text):
            page.count(page.losses[int(number)])
        text = _LOSS.sub("", text).replace(LOSS, "")
    if "-{" in text:
        text = _VARIANTS.sub(lambda variants: variants[1] or variants[2] or "", text)
    targets: list[str] = []
    if "[[" in text:
        text = _link_pattern(page.site.link_trail).sub(partial(_mark_link, targets, page), text)
    if "//" in text:
        text = _BARE_URL.sub(HOLE, _EXTERNAL_LINK.sub(lambda link: link[1] or GAP, text))
    if "[[" in text or "]]" in text or "{{" in text or "}}" in text:
        page.count("unclosed link" if "[[" in text else "stray brackets")
        text = _LEFTOVER.sub(GAP, text)
    if "''" in text:
        text = _strip_emphasis(text)
    if "<" in text:
        text = _SUPERSCRIPT.sub(lambda raised: superscript(raised[1]), text)
        text = _TAG.sub(lambda tag: f" {GAP}" if tag[1] else GAP, text)
    text = " ".join(decode_entities(text).split())
    if GAP in text or HOLE in text:
        text = clean_up(text)
    return _extract_links(text, targets) if targets else (text, [])


@lru_cache
def _link_pattern(trail: str) -> re.Pattern[str]:
    # A label may hold single brackets. It ends at the next `[[`, which keeps the search linear.
    return re.compile(rf"\[\[([^\[\]|]*+)(?:\|([^\[\]]*+(?:\[[^\[\]]*+\][^\[\]]*+)*))?\]\]({trail})")


def _mark_link(targets: list[str], page: Page, link: re.Match[str]) -> str:
    target, label, trail = link.groups()
    if ":" in target and page.site.is_hidden_link(target):
        return GAP + trail
    if not label:
        shown = target.strip().removeprefix(":").replace("_", " ")
        label = shown.lstrip("#") if label is None else _PIPE_TRICK.sub("", shown[:255])
    title = page.site.article_title(target)
    if title is None:
        return label + trail
    targets.append(title)
    return f"{OPEN}{len(targets) - 1}{ANCHOR}{label}{trail}{CLOSE}"


def _strip_emphasis(text: str) -> str:
    runs = [len(run) for run in _EMPHASIS.findall(text)]
    # As MediaWiki reads it: ''Titanic'''s is italics and an apostrophe, when neither kind would close.
    if (runs.count(2) + runs.count(5)) % 2 and (runs.count(3) + runs.count(4) + runs.count(5)) % 2:
        text = _APOSTROPHE_AFTER_ITALICS.sub("&#39;", text, count=1)
    return _EMPHASIS.sub(lambda run: "&#39;" if len(run[0]) in (4, 6) else "", text)


def _extract_links(text: str, targets: list[str]) -> tuple[str, list[Link]]:
    if f"{ANCHOR} " in text or f" {CLOSE}" in text or ANCHOR + CLOSE in text:
        text = " ".join(_PADDED_LINK.sub(_trim_link, text).split())
    parts = _MARKED_LINK.split(text)
    if text.count(OPEN) + text.count(CLOSE) != len(parts) // 3 * 2:
        # A removal cut a link in two; what is left of it is plain text.
        text = _LINK_OR_STRAY_MARK.sub(lambda found: found[0] if found[1] else "", text)
        parts = _MARKED_LINK.split(" ".join(text.split()))
    links = []
    position = len(parts[0])
    for index in range(1, len(parts), 3):
        stop = position + len(parts[index + 1])
        links.append((position, stop, targets[int(parts[index])]))
        position = stop + len(parts[index + 2])
    del parts[1::3]
    return "".join(parts), links


def _trim_link(link: re.Match[str]) -> str:
    number, before, anchor = link.groups()
    trimmed = anchor.rstrip()
    return f"{before}{OPEN}{number}{ANCHOR}{trimmed}{CLOSE}{anchor[len(trimmed) :]}" if trimmed else before
