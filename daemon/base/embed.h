/* Embeds files from the source tree in the program as a NUL-terminated string, using the assembler's
 * .incbin. */
#pragma once

#define EMBEDDED_FILE(path) ".incbin \"" path "\"\n"

/* `files` is one EMBEDDED_FILE() or several in a row. */
#define EMBED(symbol, files)                                                                                 \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files ".byte 0\n.popsection")
