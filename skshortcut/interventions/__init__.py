"""Paired edits of images, each with its control."""
