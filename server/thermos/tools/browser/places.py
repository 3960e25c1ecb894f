"""The site or file that a browser's URL belongs to."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from attrs import frozen

from thermos.tools.core.base import ApprovalRequirement, ToolContext, ToolError
from thermos.tools.core.paths import check_path
from thermos.tools.core.sites import check_site, parse_url, require_site_allowed


@frozen
class Place:
    """A site or a file, and what the user is asked before the model may see it."""

    url: str
    covers: Callable[[str], bool]
    needs: tuple[ApprovalRequirement, ...] = ()
    paths: tuple[Path, ...] = ()


async def check_place(url: str, context: ToolContext) -> Place:
    if url.strip().lower().startswith("file:"):
        parts = urlsplit(url.strip())
        file = check_path(file_path(url.strip()), context)

        def is_that_file(other: str) -> bool:
            with suppress(ToolError):
                return check_path(file_path(other), context).path == file.path
            return False

        rest = urlsplit(file.path.as_uri())._replace(query=parts.query, fragment=parts.fragment)
        return Place(rest.geturl(), is_that_file, file.needs, (file.path,))
    await asyncio.to_thread(require_site_allowed, url, context.denials)
    site = await check_site(url)

    def is_that_site(other: str) -> bool:
        with suppress(ToolError):
            return site.covers(parse_url(other))
        return False

    return Place(str(site.url), is_that_site, (site.need(remember_loopback=True),))


def file_path(url: str) -> str:
    from urllib.request import url2pathname

    parts = urlsplit(url)
    if parts.scheme == "file" and parts.netloc in ("", "localhost") and parts.path[:2] != "//":
        with suppress(OSError):  # Before Python 3.14, Windows refuses a second colon.
            return url2pathname(parts.path)
    raise ToolError("A file URL must name a file on this computer, as file:///path does.")


def is_free(url: str, context: ToolContext) -> bool:
    """Whether the file at this URL may be read without asking."""
    with suppress(ToolError):
        return not check_path(file_path(url), context).needs
    return False
