"""Celery tasks that claim jobs from the site and judge them."""
