/* Embeds the two interface definitions in the program. */
#include "proto/interfaces.h"

#include "base/embed.h"

EMBED(manager_interface, EMBEDDED_FILE("daemon/proto/io.wpd.Manager.varlink"));
EMBED(service_interface, EMBEDDED_FILE("daemon/proto/org.varlink.service.varlink"));
