"""Turn kernels into native code, with no C compiler and no linker. An installed fit never does.

    Python --translate--> LLVM IR --(+ entry, support.ll)--> object file --linker--> library

`build` does that for many kernels at once, and `checkout` asks it to when the source has changed.
"""
