# The width of the id columns in Temporal's Postgres schema.
limit.maxIDLength:
  - value: 255
# A delivery's first workflow task goes straight to the worker that started it.
system.enableEagerWorkflowStart:
  - value: true
frontend.enableServerVersionCheck:
  - value: false
