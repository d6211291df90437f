"""The site: pages, API and database."""
