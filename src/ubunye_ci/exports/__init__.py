"""Tasks as jobs for orchestrators: config -> one JobSpec -> one renderer per target."""
