"""Prefect: the flow, its server and the two UIs."""
