module github.com/deliver-logs/deliver/test/sdk

go 1.26.8

require github.com/deliver-logs/deliver v0.0.0

replace github.com/deliver-logs/deliver => ../..
