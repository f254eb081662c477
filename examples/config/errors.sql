SELECT time, path, status
FROM app_logs
WHERE status >= 500
