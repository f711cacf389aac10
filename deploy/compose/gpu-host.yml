# A further host runs only workers and their sidecar, on the servers of MAIN_HOST. See `up --join`.
services:
  worker:
    depends_on: !override
      sidecar: {condition: service_started}
  api: !reset null
  coordinator: !reset null
  migrate: !reset null
  bucket: !reset null
  backup: !reset null
  postgres: !reset null
  redis: !reset null
  garage: !reset null
