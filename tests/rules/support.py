"""A user who keeps saying one thing, and the commands with which a model learns from them."""

import json
import subprocess
from datetime import timedelta

from tests.support.command_line import cli
from tests.support.transcripts import Chat

SAID = (
    "Good. Put that in the changelog too.",
    "Did you note this in CHANGELOG.md?",
    "you forgot the changelog",
)
LINE = "Add an entry to CHANGELOG.md with every change that users can see."
TASKS = ("Sort invoices by date.", "Add a print button.", "Round the totals.", "Hide archived suppliers.")


class Developer:
    def __init__(self, db, folder):
        self.db, self.folder, self.chats = db, folder, 0
        (folder / "projects").mkdir()
        self.env = {
            "DATABASE_URL": db.url,
            "RUMEN_SOURCES": f"claude-code:{folder / 'projects'}",
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self.shop = self.repository("shop")

    def repository(self, name):
        subprocess.run(["git", "init", "-q", self.folder / name], check=True)
        return self.folder / name

    def chat(self, where=None, days=9):
        self.chats += 1
        return Chat(where or self.shop, days - self.chats / 1000).user(
            f"{TASKS[self.chats % 4]} Part {self.chats}."
        )

    def write(self, chat):
        return chat.write(self.folder / "projects")

    def says(self, *messages, where=None, days=9):
        """One session for each."""
        return [self.write(self.chat(where, days).agent("Done.").user(text)) for text in messages]

    def call(self, *words, stdin="", **env):
        return cli(*words, env=self.env | env, cwd=self.shop, stdin=stdin)

    def json(self, *words, stdin="", **env):
        result = self.call(*words, "--json", stdin=stdin, **env)
        assert result.code == 0, result
        return result.json

    def run(self, **env):
        return self.json("run", "--once", "--lookback", "all", **env)

    def ids(self, word, *flags):
        return [item["id"] for item in self.json("digest", *flags)["items"] if word in item["text"].lower()]

    def propose(self, line, evidence, *flags, **more):
        answer = json.dumps({"rules": [{"line": line, "evidence": evidence, **more}]})
        return self.json("rules", "propose", *flags, stdin=answer)

    def rules(self, *flags):
        return self.json("rules", *flags)["rules"]

    def accept(self, rule, days_ago=0):
        self.json("rules", "accept", rule["id"])
        self.db.execute(
            "UPDATE rumen_questions SET rule = rule || jsonb_build_object('decided_at', now() - %s) "
            "WHERE id = %s",
            [timedelta(days=days_ago), rule["id"]],
        )

    def brief(self):
        return self.call("brief", "--format", "markdown").out
