"""From a snapshot's records to a cluster that schedules again: replace, adopt, review, confirm."""
