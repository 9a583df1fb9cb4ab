"""How large PTX may be. Anything past a limit is refused before work or memory is spent on it."""

MAX_TEXT_SIZE = 1 << 28
MAX_NESTING = 64  # Of scopes, brackets, operators, array dimensions and inlined calls.
MAX_VARIABLE_SIZE = 1 << 40
MAX_ALIGNMENT = 1 << 20
MAX_INITIALISED_SIZE = 1 << 28  # Of all the variables of one file.
MAX_NUMBER_LENGTH = 400
