-- Every bad or doubtful record, with its file and line
SELECT file, line, record_key, kind, message
FROM problems
ORDER BY file, line NULLS LAST, record_key NULLS LAST, kind
