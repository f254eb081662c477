SELECT * FROM http_requests WHERE BotScore = 1
