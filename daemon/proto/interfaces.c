/* Embeds the two interface definitions in the program. */
#include "proto/interfaces.h"

const char manager_interface[] = {
#embed "io.wpd.Manager.varlink" suffix(, 0)
};

const char service_interface[] = {
#embed "org.varlink.service.varlink" suffix(, 0)
};
