-- The active filter's cascade, one row per rule, from the verdicts table
SELECT
  step,
  rule,
  sum(CASE WHEN entered THEN 1 ELSE 0 END) AS sessions_entered,
  sum(CASE WHEN entered AND NOT passed THEN 1 ELSE 0 END) AS dropped,
  sum(CASE WHEN entered AND passed THEN 1 ELSE 0 END) AS remaining
FROM verdicts
GROUP BY step, rule
ORDER BY step
