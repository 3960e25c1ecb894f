"""A bad frame gets a JSON-RPC error, and the sidecar answers the next."""

import asyncio
import json

from tests.support.frames import frame

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602


def request(**members):
    message = {"jsonrpc": "2.0", "id": 7, "method": "thermos/listProfiles"} | members
    return json.dumps(message).encode()


BAD = [
    (frame(b"not json"), None, PARSE_ERROR),
    (frame(b""), None, PARSE_ERROR),
    (frame(request()[:-5]), 7, PARSE_ERROR),
    (frame(request(params="X").replace(b"X", b"\xff")), 7, PARSE_ERROR),
    (frame(request(params="X").replace(b'"X"', b"[" * 100_000)), 7, PARSE_ERROR),
    (frame(b"null"), None, INVALID_REQUEST),
    (frame(b"[%b]" % request()), None, INVALID_REQUEST),
    (frame(request(jsonrpc="1.0")), 7, INVALID_REQUEST),
    (frame(request(id=[7])), None, INVALID_REQUEST),
    (frame(request(id="seven", method=5)), "seven", INVALID_REQUEST),
    (frame(request(extra=1)), 7, INVALID_REQUEST),
    (frame(b'{"jsonrpc": "2.0", "method": "$/cancelRequest"}'), None, INVALID_REQUEST),
    (frame(request(method="thermos/nothing")), 7, NO_METHOD),
    (frame(request(method="thermos/send", params=[1])), 7, INVALID_PARAMS),
    (request() + b"\n", 7, PARSE_ERROR),
    (b"Content-Length: -5\r\n\r\n{}", None, PARSE_ERROR),
    (b"Content-Length: 3\r\n\r\n" + request(), None, PARSE_ERROR),
    (b"x" * 200_000, None, PARSE_ERROR),
]


async def test_a_bad_frame_costs_one_error(forked):
    task = await forked.start()
    client = forked.client
    for data, request_id, code in BAD:
        client.writer.write(data)
        async with asyncio.timeout(30):
            assert (await task.call("getTask"))["status"] == "idle"
            response = await client.unasked.get()
        assert (response["id"], response["error"]["code"]) == (request_id, code), data[:80]
    assert (await task.send())["status"] == "idle"
    assert client.unasked.empty()


async def test_loose_headers_and_params_that_look_like_a_message_are_read(forked):
    await forked.connect()
    body = request(method="thermos/setKeys", params={"keys": {"jsonrpc": "dummy"}})
    headers = b"content-type: application/json\ncontent-length:%d\n\n" % len(body)
    forked.client.writer.write(headers + body + b"\r\n")
    assert (await forked.client.unasked.get())["result"] == {}


async def test_input_that_ends_inside_a_frame_ends_the_sidecar(forked):
    await forked.start()
    forked.client.writer.write(frame(request())[:-5])
    await forked.client.close()
    assert forked.client.unasked.empty()
