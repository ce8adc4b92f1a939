"""Measurements that change nothing in training."""
