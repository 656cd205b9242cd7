-- Calls, results, errors and the error rate of each tool
SELECT
  source,
  tool,
  calls,
  results,
  errors,
  CASE WHEN results > 0 THEN round(CAST(errors AS DOUBLE) * 100 / results, 1) END AS error_percent
FROM (
  SELECT
    source,
    tool,
    sum(CASE WHEN subtype = 'tool_call' THEN 1 ELSE 0 END) AS calls,
    sum(CASE WHEN subtype = 'tool_result' THEN 1 ELSE 0 END) AS results,
    sum(CASE WHEN subtype = 'tool_result' AND status = 'error' THEN 1 ELSE 0 END) AS errors
  FROM events
  WHERE event_type = 'TOOL'
  GROUP BY source, tool
) AS tools
ORDER BY calls DESC, source, tool NULLS LAST
