"""Routines that plant a job, work through it and certify it."""
