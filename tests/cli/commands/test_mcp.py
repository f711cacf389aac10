"""`pagemill mcp`, as the official client starts and uses it."""

import asyncio
import os
import re
import sys

from mcp import Client, StdioServerParameters

from pagemill_cli.mcp_server.excerpts import MOST_CHARACTERS
from tests.support.documents import PROSE
from tests.support.numbered_pages import number_of, numbered_document


def chapter(request):
    number = number_of(request)
    prose = " ".join(f"{word}{n % 97}" for n in range(8) for word in PROSE.split()[n : n + 30])
    note = "\n\nThe warranty lasts nine years." * (number == 17)
    return f"# Chapter {'abcdefghijklmnopqrstuvwxyz'[number]}\n\n{prose}{note}"


def test_an_agent_converts_a_file_and_reads_it_a_little_at_a_time(tenant, model, tmp_path):
    model.script = chapter
    (folder := tmp_path / "shared").mkdir()
    (folder / "manual.tif").write_bytes(numbered_document(20))
    for secret in (tmp_path / "outside.txt", folder / ".env"):
        secret.write_text("password")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "pagemill_cli", "mcp", str(folder), "--verify", "off"],
        env=os.environ | {"PAGEMILL_URL": tenant.url, "PAGEMILL_API_KEY": tenant.key},
    )

    async def talk():
        async with Client(server) as agent:

            async def call(tool, is_error=False, **arguments):
                result = await agent.call_tool(tool, arguments)
                assert result.is_error == is_error, result
                text = result.content[0].text
                assert len(text) < MOST_CHARACTERS + 200
                return text

            tools = (await agent.list_tools()).tools
            assert {tool.name for tool in tools} == {"convert", "outline", "read_pages", "search"}
            summary = await call("convert", source="manual.tif")
            job_id = re.search(r"job_\w{24}", summary)[0]
            assert "# Chapter r (page 17)" in await call("outline", job_id=job_id, first_page=17)
            assert "mill" not in summary
            found = await call("search", job_id=job_id, query="WARRANTY years", limit=1)
            assert "[Page 17. Chapter r]" in found
            assert "The warranty lasts nine years." in found

            read, place = [], {"first_page": 1, "last_page": 20}
            while place:
                read.append(await call("read_pages", job_id=job_id, **place))
                place = {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", read[-1])}
            assert re.findall(r"\[Page (\d+)", "".join(read)) == [str(n) for n in range(1, 21)]
            assert len(read) > 1

            for source in ("../outside.txt", ".env", "link.txt"):
                assert "Only files under" in await call("convert", True, source=source)
            assert "no such job" in await call("search", True, job_id="job_0", query="a")

    asyncio.run(talk())
