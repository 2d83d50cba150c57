"""Exact rewrites that the layouts share. They know no board and no C."""
