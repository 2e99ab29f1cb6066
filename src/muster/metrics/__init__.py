"""What /v1/metrics gives. All but the timings is worked out from the present state, when somebody asks."""
