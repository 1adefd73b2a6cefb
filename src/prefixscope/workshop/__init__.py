"""The lessons of `prefixscope learn`: their files, goals and arithmetic."""
