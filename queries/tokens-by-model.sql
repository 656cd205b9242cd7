-- Tokens by source and model; input includes cached tokens
SELECT
  source,
  model,
  count(DISTINCT session_id) AS sessions,
  sum(input_tokens) AS input_tokens,
  sum(cache_read_tokens) AS cache_read_tokens,
  sum(output_tokens) AS output_tokens
FROM events
WHERE input_tokens > 0 OR output_tokens > 0
GROUP BY source, model
ORDER BY source, model NULLS LAST
