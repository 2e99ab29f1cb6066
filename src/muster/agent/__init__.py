"""An agent's configuration and wiring."""
