"""An MCP server on stdio with as many tools as its argument says."""

import json
import sys
from typing import Any


def _result(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "many", "version": "1"},
        }
    if method == "tools/list":
        field = {"type": "string", "description": "One of the record's fields, by its name."}
        schema = {"type": "object", "properties": {f"field_{n}": field for n in range(6)}}
        tools = [
            {
                "name": f"tool_{n}",
                "description": f"Looks up record {n}. " * 8,
                "inputSchema": schema,
            }
            for n in range(int(sys.argv[1]))
        ]
        return {"tools": tools}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": f"{params['name']} ran"}]}
    return None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = _result(message["method"], message.get("params", {}))
            unknown = {"error": {"code": -32601, "message": "Unknown method"}}
            answer = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)
