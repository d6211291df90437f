"""Sends submissions to a whole site while its parts fail, and audits the results. See docs/capacity.md."""
