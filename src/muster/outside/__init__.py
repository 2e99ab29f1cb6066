"""The services and checks that outside programs register with an agent, which owns them."""
