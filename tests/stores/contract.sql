-- A store that follows the frozen v0.1 contract to the letter.
-- Its similarity is deliberately plain, so a check can predict it: the share of the query's
-- distinct lexemes that the memory contains.
CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE memory_sessions (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project text,
    summary text,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE memory_items (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    content text NOT NULL,
    source_type text NOT NULL DEFAULT 'fact',
    project text,
    created_at timestamptz NOT NULL DEFAULT now(),
    session_id uuid REFERENCES memory_sessions,
    embedding vector(1536),
    lexemes text[] GENERATED ALWAYS AS (tsvector_to_array(to_tsvector('english', content))) STORED
);

CREATE FUNCTION memory_hybrid_search(
    query_text text, query_embedding vector(1536), limit_count int, project_filter text
) RETURNS TABLE (
    id uuid, content text, source_type text, project text, created_at timestamptz, similarity numeric
) LANGUAGE sql STABLE AS $$
    WITH asked AS MATERIALIZED (SELECT tsvector_to_array(to_tsvector('english', query_text)) AS words)
    SELECT m.id, m.content, m.source_type, m.project, m.created_at,
           round(shared.n::numeric / cardinality(asked.words), 4)
    FROM memory_items m, asked,
         LATERAL (SELECT count(*) AS n FROM unnest(m.lexemes) word WHERE word = ANY (asked.words)) shared
    WHERE shared.n > 0 AND m.project IS NOT DISTINCT FROM coalesce(project_filter, m.project)
    ORDER BY 6 DESC, m.id
    LIMIT limit_count
$$;
