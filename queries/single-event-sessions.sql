-- Each session that has exactly one event, and what that event is
SELECT e.source, e.session_id, e.event_type, e.subtype
FROM events e
JOIN sessions s ON e.source = s.source AND e.session_id = s.session_id
WHERE s.events = 1
ORDER BY e.source, e.session_id
