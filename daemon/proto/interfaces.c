#include "proto/interfaces.h"

#define EMBED(symbol, path)                                                                                  \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ": .incbin \"" path                        \
            "\"\n.byte 0\n.popsection")

EMBED(manager_interface, "daemon/proto/io.wpd.Manager.varlink");
EMBED(service_interface, "daemon/proto/org.varlink.service.varlink");
