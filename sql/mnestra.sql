-- A local Mnestra that follows the v0.1 contract: two tables and one search.
-- Tested on Postgres 17 and 18 with pgvector 0.8. It creates everything or nothing.
BEGIN;

DO $$
DECLARE
    existing text;
BEGIN
    SELECT string_agg(name, ', ' ORDER BY name) INTO existing FROM (
        SELECT oid::regclass::text FROM pg_class WHERE relname IN ('memory_items', 'memory_sessions')
        UNION SELECT proname::text FROM pg_proc WHERE proname = 'memory_hybrid_search'
    ) found (name);
    IF existing IS NOT NULL THEN
        RAISE EXCEPTION 'This database already holds a Mnestra (%). Nothing was changed.', existing
            USING HINT = 'Rumen reads that one as it is. Load mnestra.sql only into a new database.';
    END IF;
END $$;

CREATE EXTENSION IF NOT EXISTS vector;

-- The stems that say what a text is about. Punctuation goes first, or the parser would keep a path
-- whole and drop whatever stands between angle brackets. The listed words describe working rather than
-- the work; a young store has too few rows to learn that from their frequency.
CREATE FUNCTION memory_words(body text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ts_delete(
    to_tsvector('english', regexp_replace(left(body, 100000), '[^[:alnum:]]+', ' ', 'g')),
    tsvector_to_array(to_tsvector('english', '
        session messages user assistant checkpoint ok okay yes yeah sure thanks thank please great good
        let ll ve re d m go ahead look looks see check try need want make made get got use also still
        next first done finished work continue run ran running rerun test tests suite pass passed green
        lint linter format commit push pull request pr branch main merge rebase review approved ready
        change update add fix file code everything anything else would could one two 0 1 2 3 4 5 6 7 8 9'))
);

CREATE FUNCTION memory_is_transcript(source_type text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN source_type IN ('session_summary', 'pre_compact_snapshot');

CREATE TABLE memory_sessions (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project text,
    summary text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON memory_sessions (created_at);

CREATE TABLE memory_items (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    content text NOT NULL,
    source_type text NOT NULL DEFAULT 'fact',
    project text,
    created_at timestamptz NOT NULL DEFAULT now(),
    session_id uuid REFERENCES memory_sessions ON DELETE SET NULL,
    embedding vector(1536),
    words tsvector GENERATED ALWAYS AS (strip(memory_words(content))) STORED
);
CREATE INDEX ON memory_items (created_at);
CREATE INDEX ON memory_items (session_id);
CREATE INDEX ON memory_items (source_type);
-- No pending list: a search probes this index once for each word, and would read that list each time.
CREATE INDEX memory_items_words ON memory_items USING gin (words) WITH (fastupdate = off);
CREATE INDEX memory_items_embedding ON memory_items USING hnsw (embedding vector_cosine_ops);

-- `similarity` is the share of rare words that two texts have in common, stretched so that a quarter
-- scores 0.7: two accounts of one problem seldom share more. With an embedding, it is the greater of
-- that and the cosine. The work is bounded: 400 words of the query, and 500 memories for each word.
CREATE FUNCTION memory_hybrid_search(
    query_text text, query_embedding vector(1536), limit_count int, project_filter text
) RETURNS TABLE (
    id uuid, content text, source_type text, project text, created_at timestamptz, similarity numeric
) LANGUAGE sql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off  -- under a LIMIT the planner bets on a scan, and loses on every rare word
SET jit = off
SET hnsw.ef_search = 200
AS $$
    WITH store AS MATERIALIZED (
        -- The extra 100 keep a word from looking common because two memories of three hold it.
        SELECT count(*) + 100.0::float8 AS size,
               count(*) FILTER (WHERE memory_is_transcript(source_type)) + 100.0::float8 AS transcripts
        FROM (SELECT source_type FROM memory_items LIMIT 100000) counted
    ), asked AS MATERIALIZED (
        -- A word weighs 1 when it is unique and falls towards 0 as it gets common, in the whole store
        -- or among transcripts alone: that is how an agent's stock phrases give themselves away.
        SELECT word.lexeme, holders.ids, least(
                   1 - ln(greatest(holders.total, 1)) / ln(store.size),
                   1 - ln(greatest(holders.transcripts, 1)) / ln(store.transcripts)) ^ 2 AS weight
        FROM store, (
            SELECT lexeme FROM unnest(memory_words(query_text))
            ORDER BY cardinality(positions) DESC, length(lexeme) DESC, lexeme LIMIT 400
        ) word, LATERAL (
            SELECT array_agg(id) AS ids, count(*) AS total,
                   count(*) FILTER (WHERE memory_is_transcript(source_type)) AS transcripts
            FROM (SELECT m.id, m.source_type FROM memory_items m
                  WHERE m.words @@ quote_literal(word.lexeme)::tsquery LIMIT 500) holder
        ) holders
    ), whole AS MATERIALIZED (
        -- A memory's own words are not weighed one by one: each counts as a usual word of the query.
        SELECT sum(weight) AS weight, greatest(avg(weight), 0.25) AS usual,
               jsonb_object_agg(lexeme, weight) AS weights
        FROM asked
    ), candidates AS (
        (SELECT holder AS id FROM asked, unnest(ids) holder
         WHERE project_filter IS NULL
            OR (SELECT m.project FROM memory_items m WHERE m.id = holder) = project_filter
         GROUP BY holder ORDER BY sum(weight) DESC, holder LIMIT least(greatest(limit_count, 200), 1000))
        UNION
        (SELECT m.id FROM memory_items m
         WHERE query_embedding IS NOT NULL AND m.embedding IS NOT NULL
           AND (project_filter IS NULL OR m.project = project_filter)
         ORDER BY m.embedding <=> query_embedding LIMIT 200)
    ), measured AS MATERIALIZED (
        -- The shorter text counts for more, so a transcript is not marked down for all else that it
        -- covers. It counts as nine words at least, so that a word or two in common prove little.
        SELECT m.id, least(1, coalesce(
                   (SELECT sum((whole.weights -> lexeme)::float8) FROM unnest(m.words)) / whole.usual, 0)
                   / greatest(least(whole.weight / whole.usual, length(m.words)), 9) ^ 0.7
                   / greatest(whole.weight / whole.usual, length(m.words), 9) ^ 0.3) AS overlap,
               1 - nullif(m.embedding <=> query_embedding, 'NaN') AS cosine  -- NaN: a vector of zeros
        FROM candidates JOIN memory_items m USING (id), whole
    ), scored AS (
        -- An S-curve through (0, 0), (0.24, 0.7) and (1, 1).
        SELECT id, round(greatest(overlap ^ 2 / (overlap ^ 2 + 0.042 * (1 - overlap) ^ 2), cosine)::numeric, 4)
                   AS similarity
        FROM measured
    )
    SELECT m.id, m.content, m.source_type, m.project, m.created_at, scored.similarity
    FROM scored JOIN memory_items m USING (id)
    WHERE scored.similarity > 0
    ORDER BY scored.similarity DESC, m.id
    LIMIT limit_count
$$;

COMMIT;
