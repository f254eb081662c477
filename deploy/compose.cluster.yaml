# Three servers on one Kafka broker and PostgreSQL, all on this machine. See docs/deploy.md.
name: deliver-cluster

services:
  deliver:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    scale: 3
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    entrypoint: [deliver]
    command:
      - serve
      - --data=/var/lib/deliver/data
      - --file-root=/srv/deliver/out
      - --listen=:8080
      - --log-format=json
    environment:
      DELIVER_TOKEN: ${DELIVER_TOKEN:?set it to the admin token, such as the output of openssl rand -hex 32}
      DELIVER_STORE_KEY: ${DELIVER_STORE_KEY:?set it to the output of openssl rand -hex 32, and keep it}
      DELIVER_KAFKA: kafka://kafka:9092
      DELIVER_DATABASE: postgres://deliver:${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 32}@postgres/deliver
      DELIVER_BUCKET: /srv/deliver/bucket
    env_file:
      - path: deliver.env
        required: false
    ports: ["${DELIVER_PUBLISH_RANGE:-127.0.0.1:8080-8089}:8080"]
    volumes:
      # Each server's own scratch space.
      - /var/lib/deliver
      - shared:/srv/deliver
    tmpfs: [/tmp]
    mem_limit: 4g
    healthcheck:
      test: [CMD, curl, --silent, --fail, --noproxy, "*", "http://127.0.0.1:8080/readyz"]
      interval: 10s
      start_period: 1m
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
    stop_grace_period: 40s

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no second broker, only the disk keeps an acknowledged record through a power failure.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 30s
      start_period: 1m

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: deliver
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, deliver]
      interval: 5s

volumes:
  shared:
  kafka:
  postgres:
