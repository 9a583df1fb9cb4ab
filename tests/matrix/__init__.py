"""The tensor core instructions, held bit for bit against an H100."""
