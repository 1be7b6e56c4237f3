"""Problems that one project fixed and another meets, and unrelated memories to stand among."""

from typing import NamedTuple


class Case(NamedTuple):
    memory: str
    session: str
    fix: str  # a phrase of the memory alone


POOL = Case(
    "The webhook worker ran out of database connections with QueuePool limit overflow errors during retry "
    "storms. Fixed by closing the SQLAlchemy session in a finally block.",
    "The webhook worker runs out of database connections: "
    "QueuePool limit overflow errors during retry storms.",
    "finally block",
)
IMAGE = Case(
    "The Docker container exited with exec format error on the arm64 server, because the image was built for "
    "amd64. Fixed by publishing a multi-platform manifest through buildx.",
    "Our Docker container exits with exec format error on the arm64 server; the image was built for amd64.",
    "multi-platform manifest",
)
CERTIFICATE = Case(
    "Certbot renewal failed with an ACME challenge 404, since nginx redirected the well-known path to https. "
    "Fixed by serving that location before the redirect.",
    "Certbot renewal fails with an ACME challenge 404: nginx redirects the well-known path to https.",
    "serving that location",
)
CASES = [POOL, IMAGE, CERTIFICATE]
LEFT_OPEN = " No fix found yet, it is still failing."
STRANGER = (
    "Sketched a watercolour palette for the allotment newsletter, with ochre headings and a serif masthead."
)

BACKGROUND = [
    "Invoices are numbered per tenant, and a cancelled invoice keeps its number.",
    "The mobile app caches avatars for a day and falls back on initials.",
    "Feature flags live in a YAML file that is read once at start-up.",
    "Search suggestions come from a trigram table that is rebuilt every Sunday.",
    "The audit trail is append-only, partitioned by month.",
    "Password reset links expire after thirty minutes.",
    "Shipping labels are printed as ZPL through the warehouse kiosk.",
    "Translations are pulled from gettext catalogues during the build.",
    "The pricing page rounds up to whole euros for annual plans.",
    "Uploads above fifty megabytes go straight to object storage.",
    "The onboarding checklist hides itself once four steps are complete.",
    "Coupons cannot be combined with the referral credit.",
]


def furnish(db):
    for number, content in enumerate(BACKGROUND):
        db.memory(content, ("shop", "blog", "ops")[number % 3], days=200 + 9 * number, source_type="fact")
    return db


def plant(db, case=POOL, **session):
    """The case's old memory and a recent session. Returns both ids."""
    memory = db.memory(case.memory, days=90 + 7 * CASES.index(case))
    return memory, db.session(case.session, **session)


def numbered_sessions(db, count, **columns):
    return [
        db.session(f"Tidied module alpha{n} and renamed helper beta{n}.", f"p{n}", 2 + n / 100, **columns)
        for n in range(count)
    ]


def replace_search(db, statement):
    """Make the contract store's search run a PL/pgSQL statement first."""
    db.execute(f"""
        ALTER FUNCTION memory_hybrid_search RENAME TO plain_search;
        CREATE FUNCTION memory_hybrid_search(
            query_text text, query_embedding vector(1536), limit_count int, project_filter text
        ) RETURNS TABLE (
            id uuid, content text, source_type text, project text, created_at timestamptz, similarity numeric
        ) LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
            {statement};
            RETURN QUERY SELECT * FROM plain_search(query_text, query_embedding, limit_count, project_filter);
        END $$""")


def restore_search(db):
    db.execute(
        "DROP FUNCTION memory_hybrid_search; ALTER FUNCTION plain_search RENAME TO memory_hybrid_search"
    )
