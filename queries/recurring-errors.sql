-- Errors that came more than once, with their time and the cost of the request that followed each
WITH numbered AS (
  SELECT
    source,
    session_id,
    error_signature,
    tool,
    duration_ms,
    coalesce(cost_usd, estimated_cost_usd) AS dollars,
    status,
    sum(CASE WHEN input_tokens > 0 THEN 1 ELSE 0 END) OVER (PARTITION BY source, session_id ORDER BY seq) AS request
  FROM events
  WHERE error_signature IS NOT NULL OR input_tokens > 0 OR output_tokens > 0
),
requests AS (
  SELECT source, session_id, request - 1 AS request, sum(dollars) AS dollars
  FROM numbered
  WHERE dollars IS NOT NULL AND coalesce(status, '') <> 'total'
  GROUP BY source, session_id, request
),
errors AS (
  SELECT error_signature, source, session_id, request, count(*) AS times, min(tool) AS tool, sum(duration_ms) AS millis,
    count(duration_ms) AS timed
  FROM numbered
  WHERE error_signature IS NOT NULL
  GROUP BY error_signature, source, session_id, request
)
SELECT * FROM (
  SELECT
    error_signature AS error,
    min(tool) AS tool,
    sum(times) AS times,
    count(DISTINCT session_id) AS sessions,
    CASE WHEN sum(timed) > 0 THEN round(CAST(sum(millis) AS DOUBLE) / 1000, 1) END AS seconds,
    CASE WHEN count(dollars) > 0 THEN round(sum(dollars), 4) END AS cost_usd,
    min(session_id) AS example
  FROM errors LEFT JOIN requests USING (source, session_id, request)
  GROUP BY error_signature
) AS totals
WHERE times > 1
ORDER BY times DESC, error
