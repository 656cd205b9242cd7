-- Events, and the sessions that have any, by type and subtype
SELECT event_type, subtype, count(*) AS events, count(DISTINCT session_id) AS sessions
FROM events
GROUP BY event_type, subtype
ORDER BY events DESC, event_type, subtype NULLS LAST
