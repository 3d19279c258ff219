"""Certificates about networks. They hold no polynomial problem: the checker states it again."""
