# A host of workers for a site elsewhere: docker compose --file worker.yaml up --detach cuda
# Put SITE_URL and WORKER_TOKEN in .env. compose.yaml extends these services. See docs/installing.md.
name: hotlap-worker

x-worker: &worker
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  # The sandbox makes a user namespace and mounts a /proc in it. Each of Docker's three defaults forbids that.
  security_opt:
    - no-new-privileges=true
    - seccomp=./seccomp.json
    - apparmor=unconfined
    - systempaths=unconfined
  stop_grace_period: 330s
  logging:
    driver: local
  environment:
    HOTLAP_SITE_URL: ${SITE_URL:-}
    HOTLAP_WORKER_TOKEN: ${WORKER_TOKEN:-}
    HOTLAP_LOG_FORMAT: json
  env_file:
    - {path: worker.env, required: false}
  volumes:
    - cache:/var/lib/hotlap/cache

services:
  cpu:
    <<: *worker
    image: hotlap-worker-cpu
    pull_policy: never
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: worker-cpu

  cuda:
    <<: *worker
    image: hotlap-worker-cuda
    pull_policy: never
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: worker-cuda
      args:
        BASE: nvidia/cuda:13.0.1-devel-ubuntu24.04
    devices:
      - nvidia.com/gpu=all

volumes:
  cache:
