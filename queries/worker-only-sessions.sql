-- Sessions with no coordinating decision: the ones that --exclude-worker-only drops
SELECT source, session_id, session_type, events
FROM sessions
WHERE coordinator_decisions = 0
ORDER BY source, session_id
