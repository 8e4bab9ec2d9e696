"""Simulated bench instruments that speak SCPI on the loopback interface."""
