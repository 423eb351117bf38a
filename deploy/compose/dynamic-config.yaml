# The length of PostgreSQL's ID columns.
limit.maxIDLength:
  - value: 255
# The worker registers search attributes as it starts, and uses them at once.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
