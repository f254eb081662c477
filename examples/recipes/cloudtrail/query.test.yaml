sql_file: query.sql
datasets: [dataset.yaml]
timestamp_format: rfc3339
cases:
  - name: drops a routine read, and keeps a role's use, a denial and a failed sign-in
    input_file: sample.json
    output: |
      {"time": "2026-03-01T10:00:00Z", "id": "e1", "account": "111122223333", "region": "eu-west-1", "action": "sts:AssumeRole",
       "actor": "ecs-tasks.amazonaws.com", "actor_type": "AWSService", "source": "ecs-tasks.amazonaws.com",
       "user_agent": "ecs-tasks.amazonaws.com", "target": {"roleArn": "arn:aws:iam::111122223333:role/web"}, "error": null}
      {"time": "2026-03-01T10:00:02Z", "id": "e3", "account": "111122223333", "region": "eu-west-1", "action": "s3:GetBucketPolicy",
       "actor": "arn:aws:iam::111122223333:user/ci", "actor_type": "IAMUser", "source": "203.0.113.9",
       "user_agent": "aws-cli/2", "target": {"bucketName": "payroll"}, "error": "AccessDenied"}
      {"time": "2026-03-01T10:00:03Z", "id": "e4", "account": "111122223333", "region": "us-east-1", "action": "signin:ConsoleLogin",
       "actor": "arn:aws:iam::111122223333:root", "actor_type": "Root", "source": "2001:db8::5",
       "user_agent": "Mozilla/5.0", "target": null, "error": "ConsoleLoginFailure"}
