"""Code that gdb can step through.

It runs one thread at a time, so that a thread's local memory is linear, and every source variable has a home there.
Lowering adds these effects, which carry lines and values through the passes:

op      arguments      detail    result
line    frame          Position  begins a source line; `frame` is the local address of the routine's frame
enter                  number    comes before a call
back                   number    and after it, so that a step can pass the call at full speed
spill   value, address           copies a value to the thread's local memory, where gdb reads it
reload  value, address           what is there now: `value`, unless the user has changed it
host                   space     the host address of address 0 in the local, shared or param space
"""
