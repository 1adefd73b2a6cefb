"""The model: blocks, tokens, sections, requests and usage."""
