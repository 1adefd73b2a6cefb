"""The screens of `prefixscope learn`."""
