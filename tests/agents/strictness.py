"""What the real providers are known to refuse with status 400. Each function yields their reasons."""

import json
import re


def blocks(content):
    return [{"text": content}] if isinstance(content, str) else content or []


def _tool_names(names, pattern):
    yield from (
        f"The tool name {name!r} does not match {pattern}"
        for name in names
        if not re.fullmatch(pattern, name)
    )
    if len(set(names)) < len(names):
        yield "Tool names must be unique"


def anthropic(body):
    if not (body.get("model") and body.get("max_tokens") and body.get("messages")):
        yield "model, max_tokens and messages are required"
    tools, calls = body.get("tools", []), set()
    yield from _tool_names([tool["name"] for tool in tools], r"[a-zA-Z0-9_-]{1,128}")
    if any({"oneOf", "allOf", "anyOf"} & tool.get("input_schema", {}).keys() for tool in tools):
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    for message in body.get("messages", []):
        content = blocks(message["content"])
        if any(not block["text"].strip() for block in content if "text" in block):
            yield "text content blocks must be non-empty"
        if {block["tool_use_id"] for block in content if "tool_use_id" in block} != calls:
            yield "Each tool_use block must have a corresponding tool_result block in the next message"
        calls = {block["id"] for block in content if block.get("type") == "tool_use"}
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeError:
        yield "The request body is not valid JSON: no low surrogate in string"


def openai(body):
    functions = [tool["name"] for tool in body.get("tools") or [] if tool["type"] == "function"]
    yield from _tool_names(functions, r"[a-zA-Z0-9_-]{1,64}")
    calls, outputs = (
        {item["call_id"] for item in body["input"] if "call_id" in item and item["type"].endswith(ending)}
        for ending in ("_call", "_output")
    )
    yield from (f"No tool output found for function call {call}" for call in calls - outputs)
    yield from (
        f"No tool call found for function call output with call_id {call}" for call in outputs - calls
    )


def gemini(body):
    tools, calls = body.get("tools", []), 0
    if any(not tool or tool.get("functionDeclarations") == [] for tool in tools):
        yield "tools[0].tool_type: required one_of 'tool_type' must have one initialized field"
    names = [function["name"] for tool in tools for function in tool.get("functionDeclarations", [])]
    yield from _tool_names(names, r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
    for turn in body["contents"]:
        if not (turn.get("parts") and all(turn["parts"])):
            yield "contents.parts must not be empty"
        elif sum("functionResponse" in part for part in turn["parts"]) != calls:
            yield "The number of function response parts must equal the number of function call parts"
        calls = sum("functionCall" in part for part in turn.get("parts", []))
