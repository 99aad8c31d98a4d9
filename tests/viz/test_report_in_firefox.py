"""The report in the system's Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import asyncio
import json
import shutil
import subprocess

import aiohttp
import pytest

import dialoggraph as dg
from tests.browsing import MARKUP
from tests.samples import untrained, write_json

pytestmark = pytest.mark.browser

ARROW_RIGHT = "\ue014"
VIEW = """JSON.stringify([
    location.hash,
    document.querySelector("#asked p").textContent,
    document.querySelector("#only-pronouns").checked,
    document.querySelectorAll(".edge.affects").length,
])"""


@pytest.fixture
def firefox(tmp_path):
    """The address of a headless Firefox."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("firefox is not on PATH")
    command = [program, "--headless", "--offline", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if "BiDi listening on" in line)
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.logged = []

    async def send(self, method, **params):
        await self.socket.send_json({"id": 0, "method": method, "params": params})
        while (message := await self.socket.receive_json(timeout=120))["type"] == "event":
            self.logged.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    async def open(self):
        await self.send("session.new", capabilities={})
        self.context = (await self.send("browsingContext.create", type="tab"))["context"]
        await self.send("session.subscribe", events=["log.entryAdded"], contexts=[self.context])

    async def do(self, method, **params):
        return await self.send(method, context=self.context, **params)

    async def press(self, keys):
        strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        await self.do("input.performActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    async def view(self):
        target = {"context": self.context}
        answer = await self.send("script.evaluate", expression=VIEW, target=target, awaitPromise=False)
        return json.loads(answer["result"]["value"])


def test_the_report_is_stepped_through_searched_filtered_and_reloaded(firefox, tmp_path):
    records = [
        {
            "image_id": image_id,
            "caption": "a desk",
            "dialog": [{"question": text, "answer": "no"} for text in questions],
        }
        for image_id, questions in enumerate([["any cat", MARKUP], ["any man", "any okapi", "is it big"]])
    ]
    for record in records:
        record["dialog"][0]["answer"] = "yes"
    out = tmp_path / "report.html"
    dg.explain(untrained(images=False), write_json(tmp_path / "d.json", records), out=out)

    async def browse():
        async with aiohttp.ClientSession() as client, client.ws_connect(f"{firefox}/session") as socket:
            tab = Tab(socket)
            await tab.open()
            await tab.do("browsingContext.navigate", url=out.as_uri(), wait="complete")
            await tab.press(ARROW_RIGHT)
            assert await tab.view() == ["#dialog=1&round=2", MARKUP, False, 2]
            await tab.press("/okapi")
            assert await tab.view() == ["#dialog=2&round=2&find=okapi", "any okapi", False, 2]
            await tab.press("\ue004\ue004 ")  # Tab, Tab, and Space on the second filter
            expected = ["#dialog=2&round=3&find=okapi&pronouns=1", "is it big", True, 3]
            assert await tab.view() == expected
            await tab.do("browsingContext.reload", wait="complete")
            assert await tab.view() == expected
            assert tab.logged == []

    asyncio.run(browse())
