-- Sessions and their events by source and session type
SELECT source, session_type, count(*) AS sessions, sum(events) AS total_events
FROM sessions
GROUP BY source, session_type
ORDER BY source, session_type
