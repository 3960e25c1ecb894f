"""What a client of the sidecar sees, however it is connected."""

import asyncio
from collections import defaultdict


class RequestError(Exception):
    pass


def _camel(name):
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


async def until(condition, seconds=60, poll=0.005):
    """Waits for something that happens on real timers, such as a file watch."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(poll)
    return value


class Client:
    def __init__(self):
        self.states = defaultdict(list)
        self.deltas = defaultdict(list)
        self.catalog_changes = 0
        self.progress = []
        self.warnings = []

    async def request(self, method, params):
        raise NotImplementedError

    async def call(self, name, /, **params):
        return await self.request(f"thermos/{name}", {_camel(k): v for k, v in params.items()})

    def notified(self, method, params):
        if method == "thermos/taskChanged":
            self.states[params["taskId"]].append(params)
        elif method == "thermos/chatChanged":
            self.deltas[params["taskId"]].append(params)
        elif method == "thermos/compareProgress":
            self.progress.append(params)
        else:
            self.catalog_changes += 1


class TaskHandle:
    """One task, through whichever client `connection.client` is at the moment."""

    def __init__(self, connection, task_id):
        self.connection = connection
        self.id = task_id

    @property
    def pushed(self):
        """The last state that the sidecar pushed."""
        return self.connection.client.states[self.id][-1]

    async def call(self, name, **params):
        return await self.connection.client.call(name, task_id=self.id, **params)

    async def send(self, text="Go on.", **params):
        return await self.call("send", text=text, **params)

    def begin(self, text="Go on."):
        return asyncio.ensure_future(self.send(text))

    async def chat(self, kind=None):
        items = (await self.call("getChat", limit=100_000))["items"]
        return [item for item in items if kind in (None, item["kind"])]

    async def pending(self):
        return await until(lambda: self.pushed["pending"] and self.pushed["pending"][0])

    async def pending_or(self, turn):
        """Whether something waits for an answer before the turn ends."""
        await until(lambda: self.pushed["pending"] or turn.done())
        return not turn.done()

    async def answer(self, decision, **params):
        approval = await self.pending()
        await self.call("answer", approval_id=approval["id"], decision=decision, **params)
        return approval

    async def becomes(self, freshness):
        await until(lambda: self.pushed["freshness"]["status"] == freshness)
        return [change["summary"] for change in self.pushed["freshness"]["changes"]]

    async def shows(self, summary):
        await until(lambda: summary in [c["summary"] for c in self.pushed["freshness"]["changes"]])
