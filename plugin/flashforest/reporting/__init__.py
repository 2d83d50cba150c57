"""Compares layouts and boards. `measure` makes a `Report`; `table` and `page` print one."""
