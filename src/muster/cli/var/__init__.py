"""Keep secrets and settings for jobs."""

EXAMPLE = "muster var put nomad/jobs/web user=app\nmuster var get nomad/jobs/web"
