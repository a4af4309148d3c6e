"""Strict stand-ins for the vendors, written from their contracts. They never import `bridge`."""
