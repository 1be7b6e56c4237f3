"""A provider that judges insights by a script."""

import json
import re
from contextlib import contextmanager
from itertools import cycle

from tests.support.servers import endpoint


def pair_ids(prompt):
    return re.findall(r"(?m)^\[(p\w+)\]", prompt)


def prompts(server):
    return [body["messages"][-1]["content"] for _, body in server.requests]


@contextmanager
def judge(*entries, meanwhile=lambda: None):
    """It gives the pairs of a prompt these entries in turn."""

    def reply(server):
        meanwhile()
        answer = [entry | {"id": id_} for id_, entry in zip(pair_ids(prompts(server)[-1]), cycle(entries))]
        return {"choices": [{"message": {"content": json.dumps({"insights": answer})}}]}

    with endpoint() as server:
        server.__class__ = type("Judge", (type(server),), {"reply": property(reply)})
        server.settings = {"llm": "openai", "openai_base_url": server.url}
        yield server
