# An admin that keeps its disk, and workers that keep nothing. See docs/containers.md.
name: fleet

x-agent: &agent
  build:
    context: ../..
    dockerfile: examples/containers/Dockerfile
  restart: unless-stopped

services:
  admin:
    <<: *agent
    # On an empty volume, `status` fails where `serve` would found another fleet.
    command: [sh, -c, "crdt-memory status && exec crdt-memory serve 0.0.0.0:7400 --advertise admin:7400"]
    volumes:
      - admin:/data

  worker:
    <<: *agent
    depends_on: [admin]
    environment:
      CRDT_MEMORY_INVITE: ${CRDT_MEMORY_INVITE:-}
    tmpfs:
      - /data:uid=1000,mode=700
    stop_grace_period: 30s
    deploy:
      replicas: 3

volumes:
  admin:
