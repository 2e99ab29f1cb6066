"""Why a service is or is not listed, as a function of the state."""
