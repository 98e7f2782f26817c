"""Builders: each turns one raw download into shards."""
