# deliver, with its engines in a second container. See docs/deploy.md.
name: deliver

x-confined: &confined
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  deliver:
    <<: *confined
    entrypoint: [deliver]
    command:
      - serve
      - --data=/var/lib/deliver/data
      - --file-root=/srv/deliver
      - --listen=:8080
      - --engine-host=/run/deliver/host.sock
      - --log-format=json
    environment:
      DELIVER_TOKEN: ${DELIVER_TOKEN:?set it to the admin token, such as the output of openssl rand -hex 32}
    env_file:
      - path: deliver.env
        required: false
    ports: ["${DELIVER_PUBLISH:-127.0.0.1:8080}:8080"]
    volumes:
      - data:/var/lib/deliver
      - out:/srv/deliver
      - sockets:/run/deliver
    tmpfs: [/tmp]
    mem_limit: 1g
    healthcheck:
      test: [CMD, curl, --silent, --fail, --noproxy, "*", "http://127.0.0.1:8080/readyz"]
      interval: 10s
      start_period: 5m
    # This makes the engines stop last, so that jobs can drain.
    depends_on: [engine]
    stop_grace_period: 40s

  engine:
    <<: *confined
    entrypoint: [engine-host]
    command: [--socket=/run/deliver/host.sock]
    network_mode: none
    volumes:
      - sockets:/run/deliver
    mem_limit: 3g
    healthcheck:
      test: [CMD, engine-host, ping, --socket=/run/deliver/host.sock]
      interval: 10s

volumes:
  data:
  out:
  sockets:
