# Any other C99 target: portable C, with nothing assumed of its core or memories.
has_fpu: false
