# Set HYADES_ADMIN_PASSWORD and HYADES_CLUSTER_SECRET, and run: docker compose -f deploy/compose.yaml up
# The nodes are then at localhost:7432, 7442 and 7452, and the console at https://localhost:7433/.
x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  environment:
    HYADES_ADMIN_PASSWORD: ${HYADES_ADMIN_PASSWORD:?}
    HYADES_CLUSTER_SECRET: ${HYADES_CLUSTER_SECRET:?}
    HYADES_MEMORY: 2GB

services:
  n1:
    <<: *node
    command: [serve, --name, n1, --advertise, n1]
    ports: ["127.0.0.1:7432-7433:7432-7433"]
    volumes: ["n1:/var/lib/hyades"]
  n2:
    <<: *node
    command: [serve, --name, n2, --advertise, n2, --join, "n1:7432"]
    ports: ["127.0.0.1:7442-7443:7432-7433"]
    volumes: ["n2:/var/lib/hyades"]
  n3:
    <<: *node
    command: [serve, --name, n3, --advertise, n3, --join, "n1:7432"]
    ports: ["127.0.0.1:7452-7453:7432-7433"]
    volumes: ["n3:/var/lib/hyades"]

volumes: {n1: {}, n2: {}, n3: {}}
