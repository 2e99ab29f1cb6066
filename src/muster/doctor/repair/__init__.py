"""Carries out the remedies that a diagnosis names, and watches whether they hold."""
