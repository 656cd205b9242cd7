-- The default filter's cascade (full-cycle), written out over the sessions table
SELECT
  count(*) AS sessions,
  sum(CASE WHEN events >= 3 THEN 1 ELSE 0 END) AS after_min_events,
  sum(CASE WHEN events >= 3 AND worker_spawns >= 1 THEN 1 ELSE 0 END) AS after_worker_spawn,
  sum(CASE WHEN events >= 3 AND worker_spawns >= 1 AND reviews >= 1 THEN 1 ELSE 0 END) AS after_review
FROM sessions
