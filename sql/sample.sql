-- Five invented months of one developer, for the Mnestra of mnestra.sql. Times count back from now().
--
--   storefront   a Next.js shop           billing     its payments service, in Python
--   warehouse    the nightly data loads   fieldnotes  an offline-first mobile app
--   homelab      a small server at home
BEGIN;

DO $$
BEGIN
    IF EXISTS (SELECT FROM memory_items) OR EXISTS (SELECT FROM memory_sessions) THEN
        RAISE EXCEPTION 'This store already holds memories. No sample data was added.'
            USING HINT = 'Load sample.sql only into a new database, after mnestra.sql.';
    END IF;
END $$;

INSERT INTO memory_sessions (id, project, created_at, summary)
SELECT md5('sample session ' || name)::uuid, project, now() - age::interval, summary FROM (VALUES
-- The last 72 hours. First, a problem left open that another project has fixed.
('pooler', 'billing', '9 hours',
 'The invoice worker crashes with "prepared statement already exists" since we moved it behind PgBouncer '
 'in transaction mode. It only happens when several psycopg connections share the pooler. Restarting '
 'PgBouncer clears it for a few minutes. The cause is still unknown, so the problem is unresolved.'),
-- What Mnestra's hook stores in place of a summary: the last messages, chatter and all.
('image', 'fieldnotes', '20 hours', E'Session with 46 messages.\n\n'
 '[user] ok, what is next on the list?\n'
 '[assistant] The sync API deploy. Let me look at the logs of the last rollout.\n'
 '[user] The sync container exits at once on the server with "exec format error", but the same Docker image starts on my MacBook.\n'
 '[assistant] Let me check how the image was built and what the server runs on.\n'
 '[assistant] The Docker image was built on Apple Silicon, so its manifest lists only arm64, while the server is amd64.\n'
 '[user] makes sense. can you build it on the server for today?\n'
 '[assistant] Done. I built it there by hand and the container is up.\n'
 '[user] great, run the tests and push\n'
 '[assistant] All tests pass. Committed and pushed.'),
-- No summary: its items speak for it.
('receipts', 'storefront', '31 hours', NULL),
-- A problem that keeps coming back.
('dates', 'fieldnotes', '44 hours',
 'Notes written in the evening show up under the wrong day in the daily digest. The digest groups by the '
 'UTC date of the timestamp instead of the local timezone, so everything near midnight is off by one day.'),
-- These three rightly yield nothing: a new subject, only process talk, and familiar words on a new matter.
('watch', 'fieldnotes', '27 hours',
 'Sketched a watch companion that records a voice memo with one tap. Compared Opus and AAC for speech, and '
 'chose haptic feedback over a chime when the recording starts.'),
('chores', 'warehouse', '52 hours', E'Session with 8 messages.\n\n'
 '[user] run the tests please\n[assistant] All tests pass.\n[user] ok, commit and push\n'
 '[assistant] Committed and pushed to main. Anything else?\n[user] no, thanks'),
('labels', 'homelab', '60 hours',
 'Tidied the dashboard on the server: gave each Docker container an icon and a group label, and moved the '
 'weather widget to the top row.'),
-- Earlier sessions. No later one returns to the first.
('thumbnails', 'storefront', '12 days',
 'The thumbnail resizer leaks memory: its heap grows by 40 MB an hour until the kernel kills it. Heap '
 'snapshots point at sharp buffers that are never released. I could not find the cause, and the leak is '
 'still unresolved.'),
('statements', 'billing', '24 days',
 'Looked into why monthly statements disagreed with the payment provider, and corrected the day boundary.'),
('loader', 'warehouse', '67 days',
 'Moved the loaders onto the shared connection pool and got the nightly load running again.'),
('tidy', 'storefront', '38 days', E'Session with 6 messages.\n\n'
 '[user] run the tests\n[assistant] All tests pass.\n[user] commit and push please\n'
 '[assistant] Committed and pushed to main.')
) sessions (name, project, age, summary);

INSERT INTO memory_items (id, project, created_at, source_type, session_id, content)
SELECT md5('sample memory ' || content)::uuid, project, now() - age::interval, source_type,
       md5('sample session ' || session)::uuid, content FROM (VALUES
('storefront', '31 hours 20 minutes', 'debugging', 'receipts',
 'Some customers got two receipt emails for one order, because Stripe delivered the same webhook event twice.'),
('storefront', '31 hours 5 minutes', 'debugging', 'receipts',
 'Stripe retries the webhook when our handler takes too long to answer, and the duplicate event is processed again.'),

-- The prior art.
('warehouse', '67 days 10 minutes', 'bug_fix', 'loader',
 'Loaders failed with "prepared statement already exists" behind PgBouncer in transaction mode, where '
 'connections share server backends. Fixed by passing prepare_threshold=None to psycopg, so that it never '
 'prepares a statement through the pooler.'),
('homelab', '103 days', 'bug_fix', NULL,
 'A container died with "exec format error" because its Docker image was built on the Apple Silicon MacBook '
 'for arm64 and the server is amd64. Fixed by building with docker buildx build --platform '
 'linux/amd64,linux/arm64, which pushes one manifest for both.'),
('billing', '88 days', 'bug_fix', NULL,
 'Customers were credited twice when Stripe retried a slow webhook and delivered the same event again. '
 'Fixed by storing each Stripe event id under a unique constraint, so the handler skips a duplicate and '
 'answers 200 at once.'),

-- The same mistake in three projects.
('storefront', '121 days', 'debugging', NULL,
 'Orders placed in the evening appear under the wrong day in the daily sales report. It groups by the UTC '
 'date of the timestamp, not the local timezone, so orders near midnight are off by one day.'),
('warehouse', '79 days', 'bug_fix', NULL,
 'The daily rollup put evening events on the wrong day: it grouped by the UTC date, off by one near '
 'midnight. Fixed by converting each timestamp to the local timezone with AT TIME ZONE before taking its date.'),
('billing', '24 days 15 minutes', 'debugging', 'statements',
 'Evening payments land on the wrong day in the daily totals, off by one around midnight, because the query '
 'groups by the UTC date of the timestamp and ignores the local timezone.'),

-- Everything else that a few months leave behind.
('storefront', '148 days', 'architecture', NULL, 'Product pages are rendered statically and revalidated every ten minutes. Cart and checkout are always rendered on the server.'),
('storefront', '140 days', 'decision', NULL, 'Chose Stripe Checkout over a card form of our own, to keep card numbers off our servers.'),
('storefront', '131 days', 'bug_fix', NULL, 'A hydration mismatch in the price badge came from formatting currency with the browser locale. Fixed by passing the locale down from the server.'),
('storefront', '112 days', 'convention', NULL, 'Components take design tokens from theme.css. No hex colours in JSX.'),
('storefront', '96 days', 'bug_fix', NULL, 'Safari dropped the cart cookie after the payment redirect. Fixed by setting SameSite=Lax instead of Strict.'),
('storefront', '74 days', 'fact', NULL, 'Catalogue search uses a trigram index on the product title, and synonyms live in a table that marketing edits.'),
('storefront', '55 days', 'bug_fix', NULL, 'The hero banner shifted the layout while fonts loaded. Fixed by preloading the font and reserving the height.'),
('storefront', '33 days', 'decision', NULL, 'Discount codes do not stack. When two apply, the customer gets the larger one.'),
('storefront', '17 days', 'fact', NULL, 'The sitemap is split into chunks of 10,000 URLs and regenerated after each catalogue import.'),
('billing', '144 days', 'decision', NULL, 'Money is stored as integer cents beside an ISO currency. Floats are never allowed in the ledger.'),
('billing', '127 days', 'architecture', NULL, 'The ledger is append-only. A refund is a new entry that points at the charge it reverses.'),
('billing', '108 days', 'bug_fix', NULL, 'VAT totals were a cent short on long invoices. Fixed by rounding once for each tax rate rather than on every line.'),
('billing', '93 days', 'fact', NULL, 'Invoice numbers must have no gaps, so they come from a locked counter row and not from a sequence.'),
('billing', '61 days', 'bug_fix', NULL, 'PDF invoices showed boxes in place of Polish letters. Fixed by embedding Noto Sans in the template.'),
('billing', '46 days', 'decision', NULL, 'Dunning sends reminders after 3, 7 and 14 days, then pauses the subscription without deleting anything.'),
('billing', '29 days', 'preference', NULL, 'Prefer plain SQL in named queries to the ORM for anything that an accountant may have to read.'),
('billing', '6 days', 'decision', NULL, 'The invoice worker now runs as four replicas, which take their jobs with SKIP LOCKED.'),
('warehouse', '137 days', 'architecture', NULL, 'Raw exports land as Parquet in object storage, and dbt builds the staging and mart layers from them.'),
('warehouse', '118 days', 'bug_fix', NULL, 'The supplier CSV began with a byte order mark, which hid the first column. Fixed by reading it as utf-8-sig.'),
('warehouse', '99 days', 'convention', NULL, 'Every mart declares its grain in the model description, with a uniqueness check on that key.'),
('warehouse', '84 days', 'bug_fix', NULL, 'The backfill ran out of disk while sorting. Fixed by loading one monthly partition at a time.'),
('warehouse', '50 days', 'decision', NULL, 'Late rows are accepted for seven days. After that a partition is frozen and corrections go to an adjustments table.'),
('warehouse', '35 days', 'fact', NULL, 'The carrier API allows 120 calls a minute, and its cursor expires after an hour.'),
('warehouse', '15 days', 'bug_fix', NULL, 'A join to the address history fanned out and inflated revenue. Fixed by joining on the validity range too.'),
('fieldnotes', '125 days', 'architecture', NULL, 'Notes live in SQLite on the phone and sync through an operation log, so the app works with no signal.'),
('fieldnotes', '110 days', 'decision', NULL, 'Conflicting edits keep both versions side by side. Losing a sentence is worse than seeing it twice.'),
('fieldnotes', '90 days', 'bug_fix', NULL, 'The keyboard covered the editor on Android. Fixed by setting the soft input mode to adjustResize.'),
('fieldnotes', '71 days', 'bug_fix', NULL, 'Photos were uploaded sideways. Fixed by applying the EXIF orientation before compressing them.'),
('fieldnotes', '58 days', 'fact', NULL, 'iOS gives a background refresh about thirty seconds, so uploads resume in chunks of 512 kB.'),
('fieldnotes', '41 days', 'preference', NULL, 'Keep gestures optional: every swipe action also needs a visible button, for screen readers.'),
('fieldnotes', '19 days', 'bug_fix', NULL, 'Scrolling stuttered beyond 2,000 notes. Fixed by giving the list a fixed row height and memoising the rows.'),
('homelab', '150 days', 'architecture', NULL, 'Every service is a Docker Compose stack behind Caddy, reachable only over WireGuard.'),
('homelab', '134 days', 'decision', NULL, 'Backups go to two places with restic, and a restore is rehearsed on the first Sunday of the month.'),
('homelab', '115 days', 'bug_fix', NULL, 'Certificates stopped renewing when the DNS token expired. Fixed by issuing a token without expiry, scoped to one zone.'),
('homelab', '77 days', 'bug_fix', NULL, 'Large transfers over WireGuard stalled on the mobile network. Fixed by lowering the MTU to 1280.'),
('homelab', '48 days', 'fact', NULL, 'The ZFS pool is scrubbed monthly. The second disk has eight reallocated sectors and is worth watching.'),
('homelab', '22 days', 'bug_fix', NULL, 'The root disk filled up with container logs. Fixed by setting max-size and max-file in daemon.json.')
) items (project, age, source_type, session, content);

-- Like Mnestra's hook, keep each transcript as a memory too.
INSERT INTO memory_items (id, project, created_at, source_type, session_id, content)
SELECT md5('sample transcript ' || id)::uuid, project, created_at - interval '1 second', 'session_summary', id, summary
FROM memory_sessions WHERE summary LIKE 'Session with %';

COMMIT;
