"""Helpers that tests in several areas share."""
