"""Scrubbing, both ways: which made-up secrets get through, and what it takes out of real transcripts.

Usage: python -m bench.secrets_found [FOLDER_OF_TRANSCRIPTS] [--show]
"""

import argparse
import base64
import json
import random
import string
import time
from collections import Counter
from pathlib import Path

from bench import secrets_unseen as unseen
from rumen.privacy.scrub import REDACTED, plain, scrub
from tests.privacy.secret_forms import HARMLESS, cases, leaks


def made_up(show):
    leaked = {form for form, secret in cases() if leaks(form, secret)}
    print(f"Tuned forms that leak: {len(leaked)} of {len({form for form, _ in cases()})}")
    changed = [scrub(line) for line in HARMLESS if scrub(line) != line]
    print(f"Harmless lines changed: {len(changed)} of {len(HARMLESS)}")
    if show:
        print(*map(repr, [*sorted(leaked), *changed]), sep="\n")

    for name, forms, secrets in (
        ("a password", unseen.PASSWORD_FORMS, unseen.PASSWORDS),
        ("a plain word as the password", unseen.PASSWORD_FORMS, [unseen.PLAIN_WORD]),
        ("a key", unseen.KEY_FORMS, unseen.KEYS),
    ):
        leaked = [form for form in forms if any(leaks(form, secret) for secret in secrets)]
        print(f"Unseen forms that leak {name}: {len(leaked)} of {len(forms)}", *leaked * show, sep="\n  ")

    chance = random.Random(1)
    alphabets = {
        "24 letters and digits": lambda: "".join(chance.choices(string.ascii_letters + string.digits, k=24)),
        "40 letters and digits": lambda: "".join(chance.choices(string.ascii_letters + string.digits, k=40)),
        "32 bytes in base64": lambda: base64.b64encode(chance.randbytes(32)).decode(),
        "32 bytes in base64url": lambda: base64.urlsafe_b64encode(chance.randbytes(32)).decode(),
        "40 in lower case and digits": lambda: "".join(
            chance.choices(string.ascii_lowercase + string.digits, k=40)
        ),
    }
    for name, token in alphabets.items():
        leaked = sum(leaks("try § now", token()) for _ in range(2000))
        print(f"Unnamed tokens that leak, {name}: {leaked} of 2000")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        for key in ("message", "content", "text", "input", "command"):
            yield from strings(value.get(key))


def real(folder, show):
    """Messages, commands and their output in Claude Code's transcripts, each text once."""
    rows = (
        json.loads(line) for file in sorted(folder.rglob("*.jsonl")) for line in file.open() if line.strip()
    )
    texts = list(dict.fromkeys(plain(text) for row in rows for text in strings(row)))
    started = time.process_time()
    results = list(map(scrub, texts))
    seconds, size = time.process_time() - started, sum(map(len, texts)) / 1e6
    lines, changed = set(), Counter()
    for text, result in zip(texts, results, strict=True):
        lines.update(before := text.splitlines())
        changed.update(line for line in result.splitlines() if REDACTED in line and line not in before)
    print(f"{size:.1f} MB in {seconds:.2f} s of CPU. Lines changed: {len(changed):,} of {len(lines):,}")
    if show:
        for line in changed:
            at = line.index(REDACTED)
            print(line[max(at - 70, 0) : at + 40].strip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--show", action="store_true", help="print what leaks, and each changed line")
    arguments = parser.parse_args()
    made_up(arguments.show)
    if arguments.folder:
        real(arguments.folder, arguments.show)
