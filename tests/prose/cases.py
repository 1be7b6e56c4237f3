"""A new user's store and sessions, written and labelled by a model."""

# ruff: noqa: E501 (a sample text reads best on one line)

import itertools
import random
import uuid
from datetime import UTC, datetime, timedelta

from rumen.model.sessions import Memory
from rumen.privacy.own_text import clean
from rumen.prose.index import Index
from rumen.prose.occasions import Occasions
from rumen.prose.scorer import Scorer

NOW = datetime(2030, 6, 1, tzinfo=UTC)

NOTES = {
    "pooler": "PgBouncer in transaction mode breaks prepared statements, so set prepare_threshold=None.",
    "cors": "The CORS preflight failed because nginx dropped the Access-Control-Allow-Origin header on 401.",
    "webhook": "Stripe webhook signature verification needs the raw request body, not the parsed JSON.",
    "heap": "The webpack build ran out of heap memory in CI until we raised --max-old-space-size.",
    "cron": "The nightly cron job fired twice when daylight saving time ended, so schedule it in UTC.",
    "alpine": "The sharp package segfaults on Alpine images because of musl, so use the Debian slim image.",
    "deadlock": "Two workers deadlocked updating invoices in different order; lock the rows sorted by id.",
    "cookie": "Safari drops the session cookie inside an iframe unless it has SameSite=None and Secure.",
    "hydration": "React hydration mismatch came from formatting dates in the server's locale.",
    "redis": "Redis evicted queue keys under memory pressure until maxmemory-policy was set to noeviction.",
    "bom": "Excel shows garbled umlauts in the CSV export unless the file starts with a UTF-8 BOM.",
    "lock": "A cancelled pipeline left the Terraform state locked, and force-unlock released it.",
    "probe": "The Kubernetes liveness probe killed the pod during slow startup, so we added a startup probe.",
    "skew": "JWT validation rejected fresh tokens because of clock skew, so allow thirty seconds of leeway.",
    "presigned": "S3 presigned uploads return SignatureDoesNotMatch when the Content-Type header differs.",
    "inotify": "The file watcher crashed with ENOSPC until fs.inotify.max_user_watches was raised.",
    "queries": "The orders page ran one query per customer until we used select_related.",
    "float": "Money is stored as integer cents because floats rounded totals wrongly.",
    "crlf": "Shell scripts failed with bad interpreter in the container because of CRLF line endings.",
    "spam": "Password reset emails landed in spam until the DKIM and SPF records were published.",
    "sqlite": "SQLite raised database is locked under concurrent writers until WAL mode was enabled.",
    "pnpm": "We use pnpm workspaces for the monorepo.",
    "tabs": "Prefers small pull requests with one commit each.",
    "staging": "The staging database is reset every Sunday night.",
    "logo": "The logo and brand colours live in the design folder.",
    "python": "The API service targets Python 3.12 and is formatted with ruff.",
    "flags": "Feature flags are read once at startup from the environment.",
    "tests": "Run the tests and the linter before you commit and push.",
    "oncall": "Alerts go to the on-call channel between nine and five.",
    "search": "Product search uses trigram indexes rather than Elasticsearch.",
}

# The same problems, met again in other words.
AGAIN = {
    "pooler": "After moving behind PgBouncer the worker fails with: prepared statement _pg3_0 already exists. "
    "It only happens with the pool in transaction mode.",
    "cors": "The browser blocks our API calls: the preflight response has no Access-Control-Allow-Origin header.",
    "webhook": "Every Stripe webhook is rejected with an invalid signature since we added the JSON body parser.",
    "heap": "CI dies during the webpack step with JavaScript heap out of memory.",
    "cron": "Customers got the digest twice on the night that daylight saving ended. It is sent by a cron job.",
    "alpine": "Thumbnail generation with sharp ends in a segfault, but only in the Alpine Docker image.",
    "cookie": "Login does not stick in Safari when the widget is embedded in an iframe: the cookie is never sent.",
    "hydration": "React warns about a hydration mismatch on the page that shows dates.",
    "bom": "A customer opened our CSV export in Excel and all the umlauts are garbled.",
    "lock": "Terraform cannot acquire the state lock after someone cancelled the pipeline.",
    "probe": "The pod restarts in a loop on Kubernetes: the liveness probe fails while the cache warms up.",
    "presigned": "Uploading from the browser to the presigned S3 URL gives 403 SignatureDoesNotMatch.",
    "inotify": "Vite stops with ENOSPC: System limit for number of file watchers reached.",
    "spam": "Our invitation emails go to the spam folder at Gmail, and the headers show that DKIM is missing.",
    "sqlite": "The importer gets OperationalError: database is locked from SQLite when two writers run.",
}

# Each shares a word or two with some note, and nothing else.
UNRELATED = [
    "Added a dark theme to the settings page and adjusted the header colours.",
    "Renamed the customer table's columns and wrote the migration for the staging database.",
    "The Android app crashes when the camera permission is denied.",
    "Wrote a React component for the date picker with keyboard navigation.",
    "Upgraded Redis on the laptop with Homebrew.",
    "Drafted the pricing page and linked it to Stripe checkout.",
    "The Rust parser panics on an empty input file; returned an error instead.",
    "Profiled the image resizer and cached its output on disk.",
    "Set up a Kubernetes dashboard for the marketing team.",
    "Translated the onboarding emails into French.",
    "The build failed because of a typo in the service name. Fixed the error and it works now.",
    "Ran the tests and the linter, then did the commit and push.",
]

_ASKS = ["ok, carry on", "yes please", "great, now", "hmm wait, can you", "thanks! next,", "sure, but first"]
_OFFERS = ["Let me", "Now I'll", "You're right, let me", "Perfect. Next I'll", "Okay, let's"]
_CHORES = [
    "run the whole test suite",
    "commit this and push the branch",
    "tidy the scratchpad",
    "squash the fixups",
    "check the diff",
    "refresh the burndown sheet",
    "update the todo list",
    "look at the linter output",
    "summarise the standup notes",
]


def chatter(rng, lines):
    voices = itertools.cycle([("user", _ASKS), ("assistant", _OFFERS)])
    return [
        f"[{who}] {rng.choice(openers)} {' and '.join(rng.sample(_CHORES, 2))}"
        for who, openers in itertools.islice(voices, lines)
    ]


def transcript(*subjects, seed=0):
    """As Mnestra's hook stores a session: each subject is one message among routine ones."""
    rng = random.Random(seed)
    lines = chatter(rng, 8)
    for subject in subjects:
        lines += [f"[user] {subject}", *chatter(rng, 5)]
    return "\n".join([f"Session with {len(lines)} messages.", "", *lines])


def memory(content, name=None, *, project="shop", days=90, source_type="bug_fix", session_key=None):
    id_ = uuid.uuid5(uuid.NAMESPACE_OID, name or f"{content}{project}{days}")
    return Memory(id_, content, source_type, project, NOW - timedelta(days=days), session_key)


class Store:
    """Named texts in an index."""

    def __init__(self, texts):
        memories = [memory(text, name, days=30 + at) for at, (name, text) in enumerate(texts.items())]
        self.names = {each.id: name for each, name in zip(memories, texts, strict=True)}
        self.index = Index(memories)
        self.scorer = Scorer(self.index, Occasions([]))

    def query(self, text, typed=False):
        return self.scorer.analyze(clean(text), typed=typed)

    def scored(self, text, typed=False):
        return self.scorer.score(self.query(text, typed), self.index.memories)

    def cited(self, text, typed=False):
        return [self.names[each.memory.id] for each in self.scored(text, typed) if each.similarity >= 0.7]
