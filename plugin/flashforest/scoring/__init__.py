"""How good a model's answers are, and which rows may tell. It needs only numpy."""
