# Opens the servers to further GPU hosts, on one address of a private network. See `up --share`.
services:
  postgres:
    ports: ["${PRIVATE_ADDRESS:?run deploy/compose/configure --share ADDRESS}:5432:5432"]
  redis:
    ports: ["${PRIVATE_ADDRESS}:6379:6379"]
  garage:
    ports: ["${PRIVATE_ADDRESS}:3900:3900"]
