-- How many sessions have each number of events
SELECT events, count(*) AS sessions
FROM sessions
GROUP BY events
ORDER BY events
