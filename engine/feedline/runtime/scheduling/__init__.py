"""Threads, processes, queues and memory."""
