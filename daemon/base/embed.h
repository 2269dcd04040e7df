/* Files of the source, as a string in the program. */
#pragma once

#define EMBEDDED_FILE(path) ".incbin \"" path "\"\n"

/* `files` is one EMBEDDED_FILE() or several in a row. */
#define EMBED(symbol, files)                                                                                 \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files ".byte 0\n.popsection")
